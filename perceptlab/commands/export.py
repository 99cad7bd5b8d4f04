"""Write a model as safetensors and checked ONNX, with its preprocessing, labels and card.

perceptlab export checkpoints/first --out shipped
"""

from collections.abc import Sequence

from perceptlab.commands.arguments import command_parser, parse_command, path


def main(argv: Sequence[str]) -> None:
    """Run the command."""
    parser = command_parser("export", __doc__)
    parser.add_argument("source", nargs="?", metavar="RUN|CHECKPOINT|RECIPE")
    parser.add_argument("--out", type=path, metavar="DIR", help="a new or empty folder")
    args, overrides = parse_command(parser, argv)
    if not (args.help or args.print_config or args.out):
        parser.error("name a folder for the model with --out")

    from perceptlab.export.files import export
    from perceptlab.training import sources

    config, checkpoint = sources.model_config(args.source, args.trust)
    export(sources.resolve(config, args, overrides), checkpoint, args.out)
