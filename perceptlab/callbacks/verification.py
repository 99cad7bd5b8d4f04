"""The protocols that score face `embedding`s: FVC, SVM identification and LFW's pairs."""

from typing import Any, ClassVar

import numpy as np

from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.callbacks.verification_plots import error_plots
from perceptlab.console import say
from perceptlab.data.tables import word_key
from perceptlab.metrics.identification import likeness_to_own_person, svm_hits
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.intervals import mean_with_interval, with_interval
from perceptlab.metrics.verification import Comparisons, ErrorCurve, cross_validated_hits, unit

FARS = (0.1, 0.01, 0.001, 0.0001)
FEW_PAIRS = 100


def pairs_behind(key: str, curve: ErrorCurve, report: Report, prefix: str = "") -> dict[str, int]:
    """Count the pairs that an error rate rests on, and say so if a test has few of them."""
    genuine, impostor = len(curve.genuine), len(curve.impostor)
    if report.split == "test" and report.complete and min(genuine, impostor) < FEW_PAIRS:
        say(f"Note: test/{key} rests on only {genuine} genuine and {impostor} impostor pairs.")
    return {f"{prefix}genuine_pairs": genuine, f"{prefix}impostor_pairs": impostor}


class EmbeddingScorer(Scorer):
    """A scorer of the step's `embedding`, before it is scaled to length 1."""

    def measure(self, outputs: Rows) -> Rows:
        return {"embedding": outputs["embedding"].float()}


class Verification(EmbeddingScorer):
    """Error rates by the FVC protocol. Validation has more impostor pairs, as calibration does."""

    metrics: ClassVar = {
        "eer": MetricInfo("equal error rate of verification", "min", headline=True),
        "d_prime": MetricInfo("separation of genuine and impostor scores", "max"),
        "auc": MetricInfo("area under the ROC curve of verification", "max"),
    }
    pictures = ("errors",)

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        features, people = rows["embedding"].numpy(), np.array([s.label for s in report.samples])
        count, testing = len(set(people)), report.split == "test"
        if not 2 <= count < len(people):
            say("The error rates are left out: they need two people, and two photos of one.")
            return {}
        comparisons = (Comparisons.of if testing else Comparisons.steady)(unit(features), people)
        curve = comparisons.curve
        eer, threshold = curve.equal_error()
        scores = with_interval("eer", eer, comparisons.resampled_eers())
        scores |= {"eer_threshold": threshold, "d_prime": curve.d_prime(), "auc": curve.auc()}
        scores |= pairs_behind("eer", curve, report)
        for far in FARS:
            if far * len(curve.impostor) >= 1:
                scores[f"tar_at_far_{far:g}"] = curve.tar_at(far)
        if not testing:
            return scores

        if (calibrated := self.model.threshold) is not None:
            fmr, fnmr = curve.rates(np.array(calibrated))
            scores |= {"threshold": calibrated, "fmr": float(fmr), "fnmr": float(fnmr)}
        report.plot("errors", error_plots(curve))
        likeness = likeness_to_own_person(features, people)
        report.per_sample("faces", {"person": people.tolist(), "likeness": likeness.tolist()})
        return scores | {"people": count, "people_trained_on": self._count_known(set(people))}

    def _count_known(self, people: set[str]) -> int:
        trained_on = set(map(word_key, self.model.hparams["people"]))
        known = sorted(name for name in people if word_key(name) in trained_on)
        if known:
            say(
                f"Warning: the model was trained on {len(known)} of these {len(people)} people "
                f"({', '.join(known[:3])}), so the scores flatter it."
            )
        return len(known)


class SvmIdentification(EmbeddingScorer):
    """How often an SVM names the person in a held-out photo.

    Args:
        people: The most people to tell apart, since an SVM's cost grows with their square.
    """

    metrics: ClassVar = {"svm_accuracy": MetricInfo("how often an SVM names the person", "max")}
    splits = ("test",)

    def __init__(self, people: int = 200) -> None:
        super().__init__()
        self.people = people

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        people = np.array([sample.label for sample in report.samples])
        tried, hits = svm_hits(rows["embedding"].numpy(), people, self.people)
        if not hits:
            return {}
        columns = {"sample": [report.samples[i].name for i in tried]}
        report.table(
            "svm", columns | {k: v.astype(int).tolist() for k, v in hits.items()}, private=True
        )
        scores = mean_with_interval("svm_accuracy", hits["svm_accuracy"], people[tried])
        scores |= {name: float(hit.mean()) for name, hit in hits.items()}
        return scores | {"svm_people": len(set(people[tried]))}


class PairsAccuracy(EmbeddingScorer):
    """LFW's accuracy on the data module's `pairs`, with each threshold from the other folds."""

    metrics: ClassVar = {
        "pairs_accuracy": MetricInfo("accuracy on a list of pairs", "max", depends=["data.pairs"])
    }
    splits = ("test",)

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        data: Any = report.data
        if not (report.complete and len(pairs := data.listed_pairs())):
            return {}
        (first, second, folds), vectors = pairs.T, unit(rows["embedding"].numpy())
        cosines = np.einsum("ij,ij->i", vectors[first], vectors[second])
        people = np.array([word_key(sample.label) for sample in report.samples])
        same = people[first] == people[second]
        hits = cross_validated_hits(cosines, same, folds)
        names = np.array([sample.name for sample in report.samples])
        columns = {
            "first": names[first],
            "second": names[second],
            "same": same,
            "cosine": cosines,
            "right": hits,
        }
        report.table("pairs", {k: v.tolist() for k, v in columns.items()}, private=True)
        return mean_with_interval("pairs_accuracy", hits, people[first])
