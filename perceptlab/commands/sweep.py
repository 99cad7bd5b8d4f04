"""Run a W&B sweep file on this machine, without an account, and compare its runs.

  perceptlab sweep sweeps/tagger.yaml --seeds 0-2 --data.root esc50

Other options go to every run. After an interruption, the same command goes on where it stopped.
"""

from collections.abc import Sequence

from perceptlab.commands.arguments import parse_with_overrides, path, plain_parser
from perceptlab.errors import UserError, bullets


def main(argv: Sequence[str]) -> None:
    """Run the command."""
    parser = plain_parser("sweep", __doc__)
    add = parser.add_argument
    add("file", type=path, metavar="FILE", help="a grid or random sweep")
    add("--out", type=path, metavar="DIR", help="default: checkpoints/sweep-NAME")
    add("--seeds", help="repeat each trial with these seeds, such as 0-2 or 0,7")
    add("--folds", help="and with each of these as --data.fold, such as 1-5")
    add("--count", type=int, metavar="N", help="the most trials, in place of the file's run_cap")
    add("--trust", action="store_true", help="resume runs that name classes of your own")
    args, overrides = parse_with_overrides(parser, argv)

    from perceptlab.comparison.report import compare
    from perceptlab.ranges import numbers
    from perceptlab.sweeps.files import read_sweep
    from perceptlab.sweeps.trials import run_trials

    sweep = read_sweep(args.file, args.count)
    out, trials = args.out or path(f"checkpoints/sweep-{args.file.stem}"), sweep.trials
    for name, given in {"data.fold": args.folds, "seed_everything": args.seeds}.items():
        if given:  # all trials get one seed before any gets another
            trials = [
                trial | {name: n} for n in numbers(given, "seeds and folds") for trial in trials
            ]
    finished = run_trials([*sweep.arguments, *overrides], trials, out, args.trust)
    if done := [folder for folder in finished if finished[folder]]:
        compare(done, out, rank_by=sweep.metric)
    if failed := [folder for folder in finished if not finished[folder]]:
        raise UserError(f"These trials failed, for the reasons above:{bullets(failed)}")
