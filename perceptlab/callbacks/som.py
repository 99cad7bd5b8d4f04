"""The SOM study on a test split."""

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import torch

from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.console import show_table, track
from perceptlab.errors import UserError
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.som import Maps, Trial, project, som_trial
from perceptlab.networks.features import Dinov2Features

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAP_TITLES = {
    "real": "Real targets",
    "fake": "Fakes",
    "input": "Inputs",
    "fake_on_real": "Fakes on the real map",
    "combined_real": "Combined map: real",
    "combined_fake": "Combined map: fakes",
}
COMPARISONS = {
    "real, fake": "",
    "input, fake": "input_",
    "real, real": "real_vs_real_",
    "shuffled": "shuffled_",
}


class SomStudy(Scorer):
    """Compares how self-organising maps group the inputs, the targets and the outputs.

    Args:
        size: Nodes along each side of a map.
        sigma: The radius of a node's neighbourhood at the start.
        rate: The learning rate at the start.
        iterations: Updates of a map. By default, as many as it has pictures.
        seeds: How often the study is repeated.
        features: What the maps see of a picture.
        samples: The most samples to use, from the start of the split.
    """

    metrics: ClassVar = {
        "som_same_node_on_real": MetricInfo("share of outputs on their target's node", None)
    }
    pictures = ("som_maps",)
    splits = ("test",)

    def __init__(
        self,
        size: int = 5,
        sigma: float = 0.5,
        rate: float = 0.5,
        iterations: int | None = None,
        seeds: int = 20,
        features: Literal["pixels", "dinov2"] = "pixels",
        samples: int = 500,
    ) -> None:
        super().__init__()
        if min(size, sigma, rate, seeds, samples, 1 if iterations is None else iterations) <= 0:
            raise UserError("The settings of the SOM study must be greater than 0.")
        self.maps, self.seeds, self.most = Maps(size, sigma, rate, iterations), seeds, samples
        self._features = Dinov2Features() if features == "dinov2" else torch.nn.Identity()

    def measure(self, outputs: Rows) -> Rows:
        return {name: self._features(outputs[name]) for name in ("input", "target", "output")}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        inputs = project(rows["input"])
        pictures = project(torch.cat([rows["target"], rows["output"]]))
        seeds = track(range(self.seeds), "Fitting maps")
        trials = [som_trial(inputs, pictures, self.maps, seed) for seed in seeds]
        columns = {name: [t.statistics[name] for t in trials] for name in trials[0].statistics}
        report.table("som_seeds", {"seed": range(self.seeds), **columns})
        report.per_sample("som", {name: row.tolist() for name, row in trials[0].winners.items()})
        report.plot("som_maps", _frequency_maps(trials[0], self.maps.size))

        spreads = {}
        for name, values in columns.items():
            if defined := [value for value in values if not np.isnan(value)]:
                spreads[name] = float(np.mean(defined)), float(np.std(defined))
        _show(spreads, f"SOM, {self.seeds} seeds")
        scores: dict[str, float] = {"som_n": len(rows["id"])}
        for name, (mean, sd) in spreads.items():
            scores |= {f"som_{name}": mean, f"som_{name}_sd": sd}
        return scores


def _show(spreads: dict[str, tuple[float, float]], title: str) -> None:
    cells = {name: f"{mean:.2f} ±{sd:.2f}" for name, (mean, sd) in spreads.items()}
    compared = [name for name in cells if f"shuffled_{name}" in cells]
    rows = [
        [name, *(cells.pop(key + name, "") for key in COMPARISONS.values())] for name in compared
    ]
    show_table([title, *COMPARISONS], rows + [list(cell) for cell in cells.items()])


def _frequency_maps(trial: Trial, size: int) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 6.4), layout="constrained")
    figure.suptitle("Pictures won by each node (seed 0)")
    wins = {name: np.bincount(trial.winners[name], minlength=size**2) for name in MAP_TITLES}
    most = max(counts.max() for counts in wins.values())
    for axes, (name, title) in zip(figure.subplots(2, 3).flat, MAP_TITLES.items(), strict=True):
        counts = wins[name].reshape(size, size)
        axes.imshow(counts, cmap="Blues", vmin=0, vmax=most)
        axes.set(title=title, xticks=[], yticks=[])
        for row, column in np.argwhere(counts):
            colour = "white" if counts[row, column] > most / 2 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    return figure
