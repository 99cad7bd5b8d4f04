"""Scoring the sound tagger's `logits`, and showing where it fails."""

from typing import Any, ClassVar

import numpy as np

from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.console import say
from perceptlab.data.tables import word_key
from perceptlab.errors import UserError
from perceptlab.media.audio import Sound
from perceptlab.media.spectrograms import coloured
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.intervals import mean_with_interval
from perceptlab.metrics.tagging import average_precision, f1, precisions

SHOWN_SECONDS = 15


class TagScores(Scorer):
    """lwlrap, mAP and F1.

    Args:
        worst: How many of the worst test clips are kept, with their sound and spectrogram.
    """

    metrics: ClassVar = {
        "lwlrap": MetricInfo(
            "label-weighted label-ranking average precision", "max", headline=True
        ),
        "map": MetricInfo("mean average precision over the classes", "max"),
        "f1": MetricInfo("F1 of all tags, at the thresholds from validation", "max"),
        "loss": MetricInfo("binary cross-entropy of the tags", "min"),
    }

    def __init__(self, worst: int = 12) -> None:
        super().__init__()
        self.worst = worst

    def measure(self, outputs: Rows) -> Rows:
        return {"logits": outputs["logits"].float()}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        labels, clips = self.model.labels, report.samples
        logits, truth = rows["logits"].numpy(), self.model.truth(clips)
        known = set(map(word_key, labels))
        if unknown := sorted({t for clip in clips for t in clip.tags if word_key(t) not in known}):
            listed = ", ".join(unknown[:10])
            if report.complete and not truth.any():
                raise UserError(f"The model knows none of these labels: {listed}.")
            say(f"The model does not know these labels, so they are not scored: {listed}")
        if not truth.any():
            return {}
        precision, counts = precisions(logits, truth), truth.sum(1)
        by_clip = precision.sum(1) / counts.clip(min=1)
        present = np.flatnonzero(truth.any(0))
        by_class = {
            "label": [labels[i] for i in present],
            "clips": truth.sum(0)[present].tolist(),
            "lwlrap": (precision.sum(0)[present] / truth.sum(0)[present]).tolist(),
            "average_precision": [average_precision(logits[:, i], truth[:, i]) for i in present],
        }
        groups = [clip.group for clip in clips]
        scores = mean_with_interval("lwlrap", by_clip, groups, weights=counts)
        scores["map"] = float(np.mean(by_class["average_precision"]))
        scores["loss"] = float(np.logaddexp(0, np.where(truth, -logits, logits)).mean())
        if report.split == "val":
            return scores

        thresholds = np.array(self.model.thresholds)
        report.table("classes", by_class | {"threshold": thresholds[present].tolist()})
        columns = {
            "truth": [clip.label for clip in clips],
            "top": [",".join(labels[i] for i in np.argsort(-row)[:3]) for row in logits],
            "lwlrap": by_clip.tolist(),
        }
        report.per_sample(
            "tags",
            columns | {f"logit_{k}": v for k, v in zip(labels, logits.T.tolist(), strict=True)},
        )
        weakest = np.where(truth, logits, np.inf).min(1)
        worst = [i for i in np.lexsort((weakest, by_clip)) if counts[i]][: self.worst]
        self._show(
            report,
            [clips[i] for i in worst],
            {k: [v[i] for i in worst] for k, v in columns.items()},
        )
        each = {
            f"lwlrap/{label}": value
            for label, value in zip(by_class["label"], by_class["lwlrap"], strict=True)
        }
        return scores | {"f1": f1(logits >= thresholds, truth)} | each

    def _show(self, report: Report, clips: list[Any], columns: dict[str, list[object]]) -> None:
        mel = self.model.mel
        heard = [
            self.model.data.decoder("test").sound(clip)[: SHOWN_SECONDS * mel.rate]
            for clip in clips
        ]
        media: dict[str, list[object]] = {
            "sound": [Sound(samples, mel.rate) for samples in heard],
            "spectrogram": [coloured(mel(samples)) for samples in heard],
        }
        report.table("worst", {"sample": [c.name for c in clips], **columns, **media}, private=True)
