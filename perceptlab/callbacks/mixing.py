"""The style-mixing study: how far each condition moves a face, by each measure."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
import torch

from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.callbacks.style_mixing.mixer import CELL
from perceptlab.media.sheets import sheet, thumbnails
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.intervals import effect_size, mean_with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEASURES = ("pixel_mad", "inception_rms", "identity_l2")
PCA_PIXELS = 24  # the side of the thumbnails that stand for pixel space


class MixingStudy(Scorer):
    """Means, spreads, effect sizes against the first condition, histograms and PCA plots."""

    metrics: ClassVar = {
        "identity_l2_low": MetricInfo("change of identity by a donor's colouring", None),
        "identity_l2_high": MetricInfo("change of identity by a donor's features", None),
        "identity_l2_flip": MetricInfo("change of identity by mirroring", None),
    }
    pictures = ("histograms", "pca")
    splits = ("test",)

    def measure(self, outputs: Rows) -> Rows:
        kept = {name: outputs[name] for name in (*MEASURES, "embeddings") if name in outputs}
        return {**kept, "thumbnails": thumbnails(outputs["pictures"], PCA_PIXELS).flatten(2)}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        names = self.model.mixer.names[1:]
        measured = {
            measure: dict(zip(names, rows[measure][:, 1:].T.numpy(), strict=True))
            for measure in MEASURES
            if measure in rows
        }
        scores: dict[str, float] = {}
        columns = {"sample": [sample.name for sample in report.samples]}
        for measure, by_condition in measured.items():
            for name, values in by_condition.items():
                key = f"{measure}_{name}"
                columns[key] = values.tolist()
                scores |= mean_with_interval(key, values)
                if len(values) > 1:
                    scores[f"{key}_sd"] = float(values.std(ddof=1))
            for name in names[1:] if len(report.samples) > 2 else []:
                key = f"{measure}_d_{name}_vs_{names[0]}"
                scores |= effect_size(key, by_condition[name], by_condition[names[0]])
        report.table("mixing", columns)
        report.plot("histograms", histograms(measured))
        spaces = {"pixel": rows["thumbnails"].float(), "identity": rows.get("embeddings")}
        if len(report.samples) > 2:
            report.plot(
                "pca", _pca_plots({k: v for k, v in spaces.items() if v is not None}, names)
            )
        return scores


class MixingPictures(Scorer):
    """The first faces under every condition, and a source by donor grid for some of the mixes.

    Args:
        faces: How many.
        grids: The conditions that get a grid.
        side: The sources of each grid, and its donors.
    """

    pictures = ("conditions", "grid_low", "grid_high")
    splits = ("test",)

    def __init__(
        self, faces: int = 8, grids: tuple[str, ...] = ("low", "high"), side: int = 4
    ) -> None:
        super().__init__()
        self.most, self.grids, self.side = faces, grids, side

    def measure(self, outputs: Rows) -> Rows:
        return {"cells": thumbnails(outputs["pictures"], CELL), "seeds": outputs["seeds"]}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        mixer = self.model.mixer
        report.picture("conditions", sheet(rows["cells"], mixer.names), private=False)
        seeds, donors = rows["seeds"][: self.side].T.tolist()
        for condition in mixer.conditions:
            if condition.name in self.grids and condition.rows:
                grid = mixer.grid(mixer.generator.latents(seeds), donors, condition)
                report.picture(f"grid_{condition.name}", grid, private=False)
        return {}


def histograms(measured: dict[str, dict[str, np.ndarray]]) -> "Figure":
    """A panel for each measure, with a histogram for each condition."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5 * len(measured), 3.5), layout="constrained")
    panels = figure.subplots(1, len(measured), squeeze=False)[0]
    for axes, (measure, by_condition) in zip(panels, measured.items(), strict=True):
        every = np.concatenate(list(by_condition.values()), dtype=float)  # may all be nearly equal
        edges = np.histogram_bin_edges(every[np.isfinite(every)].round(9), 40)
        for name, values in by_condition.items():
            axes.hist(values, edges, alpha=0.55, label=name)
        axes.set(xlabel=measure, ylabel="faces")
    panels[0].legend()
    return figure


def _pca_plots(spaces: dict[str, torch.Tensor], names: list[str]) -> "Figure":
    """Each change as seen from its own original, on the three main axes of all changes."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6 * len(spaces), 5.5), layout="constrained")
    for i, (space, points) in enumerate(spaces.items(), 1):
        moves = (points[:, 1:] - points[:, :1]).double()
        flat = moves.flatten(0, 1)
        variances, directions = torch.linalg.eigh(flat.T @ flat)
        axes = figure.add_subplot(1, len(spaces), i, projection="3d")
        for name, cloud in zip(names, (moves @ directions[:, -3:].flip(1)).unbind(1), strict=True):
            axes.scatter(*cloud.T.numpy(), s=9, label=name)
        axes.scatter(0, 0, 0, c="black", marker="x", label="original")
        share = float(variances[-3:].sum() / variances.sum())
        axes.set(
            title=f"Changes in {space} space ({share:.0%} shown)",
            xlabel="PC 1",
            ylabel="PC 2",
            zlabel="PC 3",
        )
    figure.axes[0].legend()
    return figure
