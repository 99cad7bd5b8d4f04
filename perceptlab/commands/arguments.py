"""The arguments that all commands on a recipe, run or checkpoint share."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path


def command_parser(name: str, description: str | None) -> ArgumentParser:
    """A parser with the shared flags. It imports nothing heavy, so that `--help` is instant."""
    parser = ArgumentParser(
        f"perceptlab {name}",
        description=description,
        formatter_class=RawDescriptionHelpFormatter,
        add_help=False,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-h", "--help", action="store_true", help="show this; after a recipe, all its options too")
    add(
        "-c", "--config", action="append", default=[], metavar="FILE", help="lay a YAML file on top"
    )
    add("--print_config", action="store_true", help="print the resolved settings, and stop")
    add("--trust", action="store_true", help="let a stored run import classes that are not ours")
    return parser


def parse_command(parser: ArgumentParser, argv: Sequence[str]) -> tuple[Namespace, list[str]]:
    """Parse the command's own arguments, and return the rest: options such as `--model.lr 0.1`."""
    own, overrides = [], []
    words = iter(argv)
    for word in words:
        if word.startswith("--") and word.split("=")[0] not in parser._option_string_actions:
            overrides += [word] if "=" in word else [word, next(words, "")]
        else:
            own.append(word)
    args = parser.parse_intermixed_args(own)
    has_source = args.source or getattr(args, "resume", None)
    if args.help or not has_source:
        parser.print_help()
    if not has_source:
        raise SystemExit(0 if args.help else 2)
    return args, overrides


def path(text: str) -> Path:
    """A path as typed, with `~` expanded."""
    return Path(text).expanduser()
