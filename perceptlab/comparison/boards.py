"""Ranking the variants that were scored on the same data, and no others."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from perceptlab.comparison.results import Run
from perceptlab.comparison.variants import Difference, Variant, group_variants
from perceptlab.errors import UserError
from perceptlab.metrics.info import MetricInfo

MOST_METRICS = 6


class Board:
    """The variants of one task on one test set, or on one set of folds.

    Attributes:
        variants: From the best to the worst by `ranked_by`, if its direction is known.
        baseline: The variant of the chosen run, or else the first that was named.
        settings: The options in which the variants differ.
        keys: The main test metrics, from the headline on.
    """

    def __init__(self, variants: list[Variant], baseline: Run | None, rank_by: str | None) -> None:
        self.runs = [run for variant in variants for run in variant.runs]
        self.task, self.test_sets = self.runs[0].task, list(variants[0].by_test_set)
        self.baseline = next((v for v in variants if baseline in v.runs), variants[0])
        names = dict.fromkeys(name for run in self.runs for name in run.settings)
        self.settings = [n for n in names if len({setting(v, n) for v in variants}) > 1]
        self._known = {name: about for run in self.runs for name, about in run.known.items()}
        reported = dict.fromkeys(key for run in self.runs for key in run.scores)
        main = [key for name in self._known if (key := f"test/{name}") in reported]
        main += [key for key in reported if f"{key}_lo" in reported and key not in main]
        if rank_by in reported and (headline := f"test/{rank_by.partition('/')[2]}") in reported:
            main = list(dict.fromkeys([headline, *main]))
        self.keys = main[:MOST_METRICS] or ["test/n"]
        self.ranked_by = rank_by if rank_by and rank_by in reported else self.keys[0]
        for variant in variants:
            variant.name = self._name(variant)
        self.variants = sorted(variants, key=self._merit, reverse=True)

    @property
    def title(self) -> str:
        """The task and its test data."""
        if len(self.test_sets) > 1:
            folds = sorted({str(run.fold) for run in self.runs})
            return f"{self.task}, folds {', '.join(folds)} of {self.data_name}"
        return f"{self.task} on {self.data_name} ({', '.join(self.test_sets[0])})"

    @property
    def data_name(self) -> str:
        """What the user knows the data by."""
        settings = self.baseline.runs[0].settings
        default = "generated data" if settings.get("data.demo") else settings.get("data.dataset")
        return Path(str(settings.get("data.root") or default or "its data")).name

    def metric(self, key: str) -> MetricInfo | None:
        """What is known of a metric."""
        return self._known.get(key.partition("/")[2])

    def difference(self, variant: Variant, key: str) -> Difference | None:
        """A variant, or one of its runs, against the baseline on the same test sets."""
        if variant.runs[0] in self.baseline.runs:
            return None
        theirs = [run for run in self.baseline.runs if run.test_set in variant.by_test_set]
        return variant.against(Variant(theirs), key, self.metric(key))

    def _merit(self, variant: Variant) -> float:
        metric, score = self.metric(self.ranked_by), variant.score(self.ranked_by)
        return metric.merit(score.value) if metric and score else -float("inf")

    def _name(self, variant: Variant) -> str:
        if len(variant.runs) == 1:
            return variant.runs[0].name
        if 0 < len(self.settings) <= 3:
            return ", ".join(f"{n.split('.')[-1]} {setting(variant, n)}" for n in self.settings)
        return f"{variant.runs[0].name} and {len(variant.runs) - 1} more"


def setting(variant: Variant, name: str) -> str:
    """An option's value as it would be typed."""
    value = variant.runs[0].settings.get(name)
    return {"None": "null", "True": "true", "False": "false"}.get(str(value), str(value))


def make_boards(runs: Sequence[Run], baseline: Run | None, rank_by: str | None) -> list[Board]:
    """A board for each task and test data that the finished runs have."""
    finished = [run for run in runs if run.scores]
    if not finished:
        raise UserError("None of these runs has finished. Continue them with train --resume.")
    if rank_by and not any(rank_by in run.scores for run in finished):
        raise UserError(f"No run reports {rank_by}. Name a key such as test/l1 or val/l1.")
    alike = defaultdict(list)
    for variant in group_variants(finished):
        alike[variant.runs[0].task, *variant.by_test_set].append(variant)
    return [Board(variants, baseline, rank_by) for variants in alike.values()]


def reasons_apart(boards: Sequence[Board]) -> list[str]:
    """Why the runs of one task are not all ranked together."""
    reasons = []
    first: dict[str, Board] = {}
    for board in boards:
        if (other := first.setdefault(board.task, board)) is not board:
            ours, theirs = ({fact for s in b.test_sets for fact in s} for b in (board, other))
            facts = (", ".join(sorted(x)) or "less" for x in (ours - theirs, theirs - ours))
            reasons.append(
                f"{board.variants[0].name} is not ranked with {other.variants[0].name}, because "
                f"they were scored on different data ({' against '.join(facts)}). To compare "
                f"them, score both with: perceptlab evaluate RUN --on DATA"
            )
    if len(first) > 1:
        reasons.append("Different tasks have different data and metrics, so each stands alone.")
    return reasons
