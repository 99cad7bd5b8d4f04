"""Runs that differ only in seed or fold, and whether two such groups really differ."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perceptlab.comparison.results import Run
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.intervals import RESAMPLES


@dataclass
class Score:
    """A mean over runs, with its 95% interval and the standard deviation of the runs.

    Attributes:
        draws: What it might be with other test samples and, given several, with other seeds.
    """

    value: float
    interval: tuple[float, float] | None = None
    spread: float | None = None
    draws: np.ndarray | None = None


@dataclass
class Difference:
    """A score less the baseline's, with its 95% interval and a verdict."""

    value: float
    interval: tuple[float, float] | None
    verdict: str


@dataclass(eq=False)
class Variant:
    """One choice of settings, and its runs."""

    runs: list[Run]
    name: str = ""

    @property
    def by_test_set(self) -> dict[tuple[str, ...], list[Run]]:
        """Its runs on each fold."""
        found = defaultdict(list)
        for run in self.runs:
            found[run.test_set].append(run)
        return dict(sorted(found.items()))

    @property
    def repeated(self) -> bool:
        """Whether every fold has several seeds."""
        return all(len(runs) > 1 for runs in self.by_test_set.values())

    def score(self, key: str, noise: int = 0) -> Score | None:
        """The mean over folds of the mean over seeds, if every run has the metric.

        Test samples are resampled alike in all runs, so two variants' draws pair up. To each draw
        comes Student's t for the mean over seeds, from the random stream numbered `noise`.
        """
        if any(key not in run.scores for run in self.runs):
            return None
        folds = list(self.by_test_set.values())
        values = [[run.scores[key] for run in runs] for runs in folds]
        score = Score(float(np.mean(list(map(np.mean, values)))))
        if len(self.runs) > 1:
            score.spread = float(np.std(np.concatenate(values), ddof=1))
        if all(len(run.resamples.get(key, ())) == RESAMPLES for run in self.runs):
            rng, draws = np.random.default_rng(noise), []
            for runs, seeds in zip(folds, values, strict=True):
                draws.append(np.mean([run.resamples[key] for run in runs], axis=0))
                if len(seeds) > 1:
                    error = np.std(seeds, ddof=1) / len(seeds) ** 0.5
                    draws[-1] += error * rng.standard_t(len(seeds) - 1, RESAMPLES)
            score.draws = np.mean(draws, axis=0)
            score.interval = _central(score.draws)
        first = self.runs[0].scores
        if len(self.runs) == 1 and {f"{key}_lo", f"{key}_hi"} <= first.keys():
            score.interval = first[f"{key}_lo"], first[f"{key}_hi"]
        return score

    def against(
        self, baseline: "Variant", key: str, metric: MetricInfo | None
    ) -> Difference | None:
        """The paired bootstrap of a metric against a variant that was scored on the same data."""
        ours, theirs = self.score(key), baseline.score(key, noise=1)
        if not (ours and theirs):
            return None
        value = ours.value - theirs.value
        if ours.draws is None or theirs.draws is None:
            return Difference(value, None, "not tested")
        interval = gain = _central(ours.draws - theirs.draws)
        if metric:
            gain = _central(metric.merit(ours.draws) - metric.merit(theirs.draws))
        above, below = ("better", "worse") if metric else ("higher", "lower")
        if not gain or gain[0] <= 0 <= gain[1]:
            return Difference(value, interval, "no clear difference")
        return Difference(value, interval, above if gain[0] > 0 else below)


def group_variants(runs: Sequence[Run]) -> list[Variant]:
    """Group runs by their settings and data. A second run of one seed and fold stands apart."""
    groups = defaultdict(list)
    repeats: dict[str, int] = defaultdict(int)
    for run in runs:
        key = repr([sorted(run.settings.items()), run.test_set if run.fold is None else None])
        repeats[same := repr([key, run.seed, run.fold])] += 1
        groups[key, repeats[same]].append(run)
    return list(map(Variant, groups.values()))


def _central(draws: np.ndarray) -> tuple[float, float] | None:
    finite = draws[np.isfinite(draws)]
    return tuple(np.quantile(finite, [0.025, 0.975]).tolist()) if len(finite) else None
