"""Pixel scores of `output` against `target`."""

from typing import ClassVar

from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.intervals import mean_with_interval
from perceptlab.metrics.pixels import pixel_scores

TARGETS = ("data.dataset", "data.direction", "data.size")  # the options that change a target


class PixelScores(Scorer):
    """The mean L1, PSNR and SSIM over pictures."""

    metrics: ClassVar = {
        "l1": MetricInfo("mean absolute pixel error, of 1", "min", depends=TARGETS),
        "psnr": MetricInfo("peak signal-to-noise ratio in dB", "max", depends=TARGETS),
        "ssim": MetricInfo("structural similarity", "max", depends=TARGETS),
    }

    def measure(self, outputs: Rows) -> Rows:
        return pixel_scores(outputs["output"], outputs["target"])

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        columns = {name: rows[name].tolist() for name in ("l1", "psnr", "ssim")}
        report.per_sample("pixels", columns)
        scores: dict[str, float] = {}
        for name, values in columns.items():
            scores |= mean_with_interval(name, values)
        return scores
