"""Write generated faces and controlled changes of them, ready for an experiment.

  perceptlab stimuli --generator stylegan2-ffhq --seeds 0-99 --out faces
  perceptlab stimuli --config faces/recipe.yaml --out the-same-again

After an interruption, the same command goes on where it stopped.
"""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from perceptlab.callbacks.style_mixing.design import Design
from perceptlab.commands.arguments import path, plain_parser
from perceptlab.errors import UserError

FACES = ("seeds", "latents", "donors")


def main(argv: Sequence[str]) -> None:
    """Run the command."""
    parser = _parser()
    args = parser.parse_args(argv)

    import torch

    from perceptlab.callbacks.style_mixing.mixer import StyleMixer
    from perceptlab.config.recipes import read_yaml
    from perceptlab.networks.stylegan.files import generator_key
    from perceptlab.speed import Speed, best_device
    from perceptlab.stimuli.sets import Faces, write_set

    if args.config:
        recipe = read_yaml(args.config)
        known = recipe.pop("sha256", {}).get("generator")
        if args.seeds or args.latents:
            recipe |= {"seeds": None, "latents": None}
        args = parser.parse_args([*_as_options(recipe, args.config.parent), *argv])
        if (
            known
            and args.generator == recipe["generator"]
            and generator_key(args.generator) != known
        ):
            raise UserError(
                f"{args.generator} is not the generator that {args.config} was made with."
            )
    if not args.generator:
        parser.error("name a generator with --generator")
    if Path(args.generator).is_file():
        args.generator = str(Path(args.generator).absolute())
    design = Design(**{field.name: getattr(args, field.name) for field in fields(Design)})
    speed, device = Speed(args.speed == "auto"), best_device()
    speed.tune_allocator(device)
    with torch.no_grad():
        mixer = StyleMixer(design, speed, device)
        write_set(mixer, Faces(*(getattr(args, name) for name in FACES)), args.speed, args.out)


def _as_options(recipe: dict[str, object], folder: Path) -> list[str]:
    """A recipe as the options that it stands for, so that it is checked as they are."""
    words = []
    for name, value in recipe.items():
        if value and name in ("latents", "ratings"):
            value = folder / str(value)
        if name == "inception":
            name, value = "no_inception", not value
        if value is not None and value is not False:
            values = [] if value is True else value if isinstance(value, list) else [value]
            words += [f"--{name}", *map(str, values)]
    return words


def _parser() -> ArgumentParser:
    parser = plain_parser("stimuli", __doc__)
    add = parser.add_argument
    add("--generator", metavar="FILE|NAME", help="a StyleGAN, such as stylegan2-ffhq")
    add("--out", type=path, required=True, metavar="DIR", help="the set's folder")
    add("-c", "--config", type=path, metavar="FILE", help="the recipe.yaml of a set to make again")
    add("--speed", choices=["auto", "plain"], default="auto", help="plain is float32, unshared")

    faces = parser.add_argument_group("faces")
    either = faces.add_mutually_exclusive_group().add_argument
    either("--seeds", help="as in NVIDIA's scripts, such as 1,5,8-11 (default: 0-99)")
    either("--latents", metavar="Z.npy", help="one z in each row, instead of seeds")
    add = faces.add_argument
    add("--donors", metavar="SEEDS", help="whose rows are mixed in (default: the next seeds)")
    add("--truncation", type=float, metavar="PSI", help="1 is none (default: %(default)s)")
    add(
        "--screen",
        nargs="?",
        const=0.1,
        type=float,
        metavar="SHARE",
        help="leave out a face if one of its pictures is among the oddest (default: 0.1 of them)",
    )

    add = parser.add_argument_group("changes").add_argument
    add(
        "--conditions",
        nargs="+",
        metavar="NAME",
        help="low, high, pose, coarse, flip, rows such as 4-7, or a column of --ratings "
        "(default: low high flip)",
    )
    add("--strengths", nargs="+", type=float, metavar="S", help="the donor's shares (default: 1)")
    add("--distance", type=float, metavar="L2", help="search each mix for this identity distance")
    add("--ratings", metavar="CSV", help="the columns seed and, for example, smile and age")
    add("--steps", nargs="+", type=float, metavar="SD", help="along each (default: -2 -1 1 2)")
    add("--identity", metavar="WEIGHTS", help="a face embedder, or none (default: %(default)s)")
    add("--no_inception", dest="inception", action="store_false", help="leave out that measure")

    add = parser.add_argument_group("display").add_argument
    add("--grey", "--greyscale", "--grayscale", action="store_true", help="no colour")
    add("--oval", action="store_true", help="show only an oval, on grey")
    add(
        "--luminance",
        nargs="?",
        const=128.0,
        type=float,
        metavar="MEAN",
        help="of 255 (default: 128)",
    )
    add(
        "--contrast",
        nargs="?",
        const=45.0,
        type=float,
        metavar="SD",
        help="RMS, of 255 (default: 45)",
    )
    parser.set_defaults(**{field.name: field.default for field in fields(Design)[1:]})
    return parser
