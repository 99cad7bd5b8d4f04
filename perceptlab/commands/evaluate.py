"""Score a run or a checkpoint on its test split, or a recipe's pretrained weights.

perceptlab evaluate checkpoints/first
perceptlab evaluate checkpoints/first --on more-facades
perceptlab evaluate team/perceptlab/model-1a2b3c4d:best
perceptlab evaluate pix2pix/results --on results/images
"""

from collections.abc import Sequence

from perceptlab.commands.arguments import command_parser, parse_command, path


def main(argv: Sequence[str]) -> None:
    """Run the command."""
    parser = command_parser("evaluate", __doc__)
    parser.add_argument("source", nargs="?", metavar="RUN|CHECKPOINT|RECIPE")
    parser.add_argument("--on", type=path, metavar="PATH", help="score all of this data instead")
    parser.add_argument("--out", type=path, metavar="DIR", help="the folder for the results")
    args, overrides = parse_command(parser, argv)

    from perceptlab.training import evaluation, sources

    config, checkpoint = sources.model_config(args.source, args.trust)
    evaluation.evaluate(sources.resolve(config, args, overrides), checkpoint, args.on, args.out)
