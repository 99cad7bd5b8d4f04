"""Train a recipe, then score its best checkpoint on the test split.

  perceptlab train pix2pix/quick --data.root facades --out checkpoints/first
  perceptlab train --resume checkpoints/first

Any setting is an option: --model.lr 1e-3, --data.batch_size 8, --trainer.devices 4, --speed plain.
"""

from collections.abc import Sequence

from perceptlab.commands.arguments import command_parser, parse_command, path
from perceptlab.errors import UserError


def main(argv: Sequence[str]) -> None:
    """Run the command."""
    parser = command_parser("train", __doc__)
    parser.add_argument("source", nargs="?", metavar="RECIPE", help="a recipe's name or YAML file")
    parser.add_argument("--out", type=path, metavar="RUN", help="the new run's folder")
    parser.add_argument("--resume", type=path, metavar="RUN", help="continue a run")
    args, overrides = parse_command(parser, argv)
    if args.resume and (args.source or args.out):
        raise UserError("--resume takes no recipe and no --out: the run has its own.")

    from perceptlab.training import fitting, sources

    if args.resume:
        folder, config = sources.run_config(args.resume, args.trust)
        fitting.resume(folder, sources.resolve(config, args, overrides), config["run"]["id"])
    else:
        config = sources.recipe_config(args.source, args.trust)
        fitting.start(sources.resolve(config, args, overrides), args.out)
