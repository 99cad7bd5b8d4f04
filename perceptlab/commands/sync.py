"""Upload offline runs to Weights & Biases, also from a folder that was copied or moved.

perceptlab sync checkpoints/first checkpoints/sweep-tagger
"""

from collections.abc import Sequence

from perceptlab.commands.arguments import path, plain_parser
from perceptlab.errors import UserError, bullets


def main(argv: Sequence[str]) -> None:
    """Run the command."""
    parser = plain_parser("sync", __doc__)
    parser.add_argument("runs", nargs="+", type=path, metavar="RUN", help="or a folder of runs")
    parser.add_argument("--online", action="store_true", help="also runs that lost their server")
    args = parser.parse_args(argv)

    from perceptlab.tracking.syncing import sync

    pattern = f"wandb/{'*' if args.online else 'offline-'}run-*/*.wandb"
    logs = [log for run in args.runs for log in run.rglob(pattern)]
    if not logs:
        raise UserError(f"There is no offline run in {', '.join(map(str, args.runs))}.")
    if failed := sync(logs):
        raise UserError(f"These runs were not synced. The same command retries.{bullets(failed)}")
