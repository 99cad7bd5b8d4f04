"""Scoring the makeup critics."""

from typing import cast

import numpy as np

from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.callbacks.verification import pairs_behind
from perceptlab.data.makeup_photos import Photo
from perceptlab.metrics.intervals import mean_with_interval
from perceptlab.metrics.makeup import critic_curves


def photo_facts(report: Report) -> tuple[np.ndarray, np.ndarray]:
    """The person in each scored photo, and whether it is bare."""
    photos = cast(list[Photo], report.samples)
    return np.array([p.label for p in photos]), np.array([not p.made_up for p in photos])


class CriticScores(Scorer):
    """Each critic's errors, and how often the first is right at its threshold."""

    scores = ("accuracy", "bare_auc", "valid_auc", "same_auc")

    def measure(self, outputs: Rows) -> Rows:
        return outputs

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        people, bare = photo_facts(report)
        logits, scores = rows["bare"].numpy(), {}
        for name, curve in critic_curves(rows, people, bare).items():
            scores |= {f"{name}_eer": curve.equal_error()[0], f"{name}_auc": curve.auc()}
            if name in self.model.thresholds:
                scores[f"{name}_threshold"] = self.model.thresholds[name]
            if name == "same":
                scores |= pairs_behind("same_eer", curve, report, "same_")
        right = (logits >= scores.get("bare_threshold", 0)) == bare
        report.per_sample("critics", {"bare": bare.tolist(), "logit": logits.tolist()})
        return scores | mean_with_interval("accuracy", right, people)
