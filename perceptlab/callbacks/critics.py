"""Scoring the makeup critics."""

from typing import ClassVar

import numpy as np

from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.callbacks.verification import pairs_behind
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.intervals import mean_with_interval


def photo_facts(report: Report) -> tuple[np.ndarray, np.ndarray]:
    """The person in each scored photo, and whether it is bare."""
    photos = report.samples
    return np.array([p.label for p in photos]), np.array([not p.made_up for p in photos])


class CriticScores(Scorer):
    """Each critic's errors, and how often the first is right at its threshold."""

    metrics: ClassVar = {
        "accuracy": MetricInfo("share of samples that are classed rightly", "max", headline=True),
        "bare_auc": MetricInfo("area under the ROC curve of critic A", "max"),
        "valid_auc": MetricInfo("area under the ROC curve of critic B", "max"),
        "same_auc": MetricInfo("area under the ROC curve of critic C", "max"),
    }

    def measure(self, outputs: Rows) -> Rows:
        return outputs

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        people, bare = photo_facts(report)
        logits = rows["bare"].numpy()
        scores: dict[str, float] = {}
        for name, curve in self.model.error_curves(rows, report.samples).items():
            scores |= {f"{name}_eer": curve.equal_error()[0], f"{name}_auc": curve.auc()}
            if name in self.model.thresholds:
                scores[f"{name}_threshold"] = self.model.thresholds[name]
            if name == "same":
                scores |= pairs_behind("same_eer", curve, report, "same_")
        right = (logits >= scores.get("bare_threshold", 0)) == bare
        report.per_sample("critics", {"bare": bare.tolist(), "logit": logits.tolist()})
        return scores | mean_with_interval("accuracy", right, people)
