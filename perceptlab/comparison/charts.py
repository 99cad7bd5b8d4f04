"""The geometry of the page's charts, which its template draws as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perceptlab.comparison.boards import Board

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294", "#000000")
GREY = "#b8b8b8"
MOST_POINTS, MOST_LOSSES = 100, 4


class Axis:
    """A scale with round ticks, from the values' range to 0 ... 100."""

    def __init__(self, values: Sequence[float]) -> None:
        low, high = (max(-1e30, min(1e30, float(x))) for x in (min(values), max(values)))
        margin = 0.04 * (high - low) + 1e-4 * abs(high) or 1
        self._low, self._span = low - margin, high - low + 2 * margin
        unit = 10 ** math.floor(math.log10(self._span / 5))
        step = next(unit * size for size in (1, 2, 5, 10) if self._span / (unit * size) <= 6)
        marks = range(math.ceil(self._low / step), math.floor((high + margin) / step) + 1)
        self.ticks = [(self(mark * step), f"{mark * step:.6g}") for mark in marks]

    def __call__(self, value: float) -> float:
        return round(100 * (value - self._low) / self._span, 2)


@dataclass
class Curves:
    """One metric of every run: each line's name, colour and points."""

    key: str
    against: str
    x: Axis
    y: Axis
    lines: list[tuple[str, str, list[tuple[float, float]]]]


@dataclass
class Dots:
    """One metric of several things: each one's name, colour, value, range and single values."""

    key: str
    rows: list[tuple[str, str, float, tuple[float, float], list[float]]]

    def __post_init__(self) -> None:
        self.x = Axis(
            [x for *_, value, span, singles in self.rows for x in (value, *span, *singles)]
        )


def colour(rank: int) -> str:
    """The leading variants have colours that colour-blind readers can tell apart."""
    return COLOURS[rank] if rank < len(COLOURS) else GREY


def headline_dots(board: Board) -> Dots | None:
    """The variants' intervals on the headline metric, with a dot for each run."""
    key, rows = board.keys[0], []
    for rank, variant in enumerate(board.variants):
        if score := variant.score(key):
            span = score.interval or (score.value, score.value)
            singles = [run.scores[key] for run in variant.runs]
            rows.append((variant.name, colour(rank), score.value, span, singles))
    return Dots(key, rows) if len(rows) > 1 else None


def study_dots(boards: Sequence[Board]) -> list[Dots]:
    """Each figure of a study that is repeated over seeds, with its spread, on every data set."""
    rows: dict[str, list] = {}
    for number, board in enumerate(boards):
        for variant in board.variants[:3]:
            scores = variant.runs[0].scores
            for key in [
                key for key in scores if f"{key}_sd" in scores and f"{key}_lo" not in scores
            ]:
                mean, spread = variant.score(key), variant.score(f"{key}_sd")
                if mean and spread:
                    span = mean.value - spread.value, mean.value + spread.value
                    name = f"{board.data_name}: {variant.name}"
                    rows.setdefault(key, []).append((name, colour(number), mean.value, span, []))
    return [Dots(key, found) for key, found in rows.items()]


def curves(board: Board) -> list[Curves]:
    """The main validation metrics and the losses, against steps and against seconds."""
    logged = dict.fromkeys(key for run in board.runs for row in run.history for key in row)
    keys = [key for test in board.keys if (key := test.replace("test/", "val/", 1)) in logged][:2]
    losses = [key for key in logged if key.startswith("train/")]
    keys += [key for key in losses if key not in ("train/lr", "train/samples_per_second")]
    charts = []
    for key in keys[: 2 + MOST_LOSSES]:
        series = [
            (run.name, colour(rank), _thinned(points))
            for rank, variant in enumerate(board.variants)
            for run in variant.runs
            if (points := [(r["step"], r["seconds"], r[key]) for r in run.history if key in r])
        ][::-1]  # the leaders on top
        everything = np.concatenate([points for *_, points in series])
        y = Axis(everything[:, 2].tolist())
        for column, against in enumerate(("steps", "seconds")):
            x = Axis([0, *everything[:, column]])
            lines = [
                (name, tint, [(x(point[column]), y(point[2])) for point in points.tolist()])
                for name, tint, points in series
            ]
            charts.append(Curves(key, against, x, y, lines))
    return charts


def _thinned(points: list[tuple[float, float, float]]) -> np.ndarray:
    """The means of neighbouring points, so that a long run is no heavier than a short one."""
    starts = np.unique(np.arange(MOST_POINTS) * len(points) // MOST_POINTS)
    return (
        np.add.reduceat(np.array(points, float), starts) / np.diff([*starts, len(points)])[:, None]
    )
