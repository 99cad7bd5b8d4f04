"""Error rates of a verifier, from the scores of genuine and impostor pairs."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torchmetrics.utilities.compute import auc

from perceptlab.metrics.intervals import resampled_weights
from perceptlab.metrics.samples import Ids, SampleMetric

GALLERY = 2000  # about the most photos that a threshold's impostor pairs are drawn from


class ErrorCurve:
    """Both error rates at every threshold. A pair is accepted when its score reaches it.

    torchmetrics' `binary_roc` gives the same points, but in float32, and takes three times as long
    over millions of pairs. Its EER is that of the nearest point, not of the crossing.

    Attributes:
        thresholds: Every distinct score, rising, and one above them all.
        fmr: The share of impostor pairs accepted at each.
        fnmr: The share of genuine pairs rejected at each.
    """

    def __init__(self, genuine: np.ndarray, impostor: np.ndarray) -> None:
        self.genuine, self.impostor = np.sort(genuine), np.sort(impostor)
        scores = np.union1d(self.genuine, self.impostor)
        self.thresholds = np.append(scores, np.nextafter(scores[-1], scores.dtype.type(np.inf)))
        self.fmr, self.fnmr = self.rates(self.thresholds)

    def rates(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The false match and false non-match rates at some thresholds."""
        rejected = (np.searchsorted(x, thresholds) / len(x) for x in (self.impostor, self.genuine))
        return 1 - next(rejected), next(rejected)

    def equal_error(self) -> tuple[float, float]:
        """The rate and the threshold at which the two curves cross."""
        return _crossing(self.fmr, self.fnmr, self.thresholds)

    def auc(self) -> float:
        """The area under the ROC curve."""
        return float(auc(torch.from_numpy(self.fmr), torch.from_numpy(1 - self.fnmr)))

    def d_prime(self) -> float:
        """The distance between the two mean scores, in units of their pooled deviation."""
        gap = self.genuine.mean(dtype=float) - self.impostor.mean(dtype=float)
        variance = (self.genuine.var(dtype=float) + self.impostor.var(dtype=float)) / 2
        return float(gap / np.sqrt(variance)) if variance else np.nan

    def tar_at(self, far: float) -> float:
        """The largest share of genuine pairs accepted with at most `far` of the impostors."""
        return float(1 - self.fnmr[np.argmax(self.fmr <= far + 1e-12)])


@dataclass(frozen=True)
class Comparisons:
    """Cosine scores of pairs, kept by person.

    Attributes:
        genuine: For each person, the scores of their own pairs.
        impostor: For each person, the scores against everyone else. Each pair is in two of them.
        curve: The error rates over all pairs, each counted once.
    """

    genuine: list[np.ndarray]
    impostor: list[np.ndarray]
    curve: ErrorCurve

    @classmethod
    def of(
        cls, embeddings: np.ndarray, people: np.ndarray, impostor_photos: int = 1
    ) -> "Comparisons":
        """Pair unit vectors as the Fingerprint Verification Competition (FVC) does.

        Genuine pairs are all those within a person. Impostor pairs are those between different
        people's first photos: one each in the FVC protocol, or `impostor_photos`.
        """
        own = [embeddings[rows] for rows in rows_by_person(people)]
        genuine = [(x @ x.T)[np.triu_indices(len(x), 1)] for x in own]
        firsts = [x[:impostor_photos] for x in own]
        gallery, ends = np.concatenate(firsts), np.cumsum([len(x) for x in firsts])
        scores, impostor, once = gallery @ gallery.T, [], []
        for start, end in zip([0, *ends], ends, strict=False):
            once.append(scores[start:end, end:].ravel())
            impostor.append(np.concatenate([scores[start:end, :start].ravel(), once[-1]]))
        return cls(genuine, impostor, ErrorCurve(np.concatenate(genuine), np.concatenate(once)))

    @classmethod
    def steady(cls, embeddings: np.ndarray, people: np.ndarray) -> "Comparisons":
        """Pair more than the first photos as impostors, which steadies a threshold."""
        return cls.of(embeddings, people, max(1, GALLERY // len(set(people))))

    def resampled_eers(self) -> list[float]:
        """The equal error rate of bootstrap samples of people, on a grid of thresholds."""
        curve, people = self.curve, len(self.genuine)
        ranks = np.linspace(0, 1, 256)
        marks = [x[(ranks * (len(x) - 1)).astype(int)] for x in (curve.genuine, curve.impostor)]
        grid = np.union1d(np.concatenate(marks), curve.thresholds[-1:])
        draws = np.array(list(resampled_weights(np.arange(people))))

        def rejected(scores: list[np.ndarray]) -> np.ndarray:
            counts = draws @ np.array([np.searchsorted(np.sort(x), grid) for x in scores], float)
            return counts / np.maximum(counts[:, -1:], 1)

        # An impostor pair varies with both of its people, so to first order it moves twice as far.
        fmr = (2 * (1 - rejected(self.impostor)) - curve.rates(grid)[0]).clip(0, 1)
        fnmr = rejected(self.genuine)
        return [_crossing(a, b, grid)[0] for a, b in zip(fmr, fnmr, strict=True) if b[-1]]


class FvcProtocol(SampleMetric):
    """A score of embeddings over the pairs of `Comparisons.of`, or NaN without both kinds of pair.

    Args:
        score: The equal error rate, the area under the ROC curve, or d'.
    """

    columns = ("embeddings", "people")

    def __init__(self, score: Literal["eer", "auc", "d_prime"] = "eer", **options: Any) -> None:
        super().__init__(**options)
        if score not in ("eer", "auc", "d_prime"):
            raise ValueError(f"The score must be eer, auc or d_prime, not {score}.")
        self._score = score

    def update(self, preds: Tensor, target: Tensor, ids: Ids = None) -> None:
        """Add embeddings of any length, [photos, features], and each photo's person as a number."""
        if preds.ndim != 2 or target.shape != preds.shape[:1]:
            raise ValueError("FVC needs embeddings, [photos, features], and people, [photos].")
        self.keep(len(preds), ids, preds.float(), target)

    def score(self, *columns: np.ndarray) -> float:
        embeddings, people = (x[self.each_once(len(x))] for x in columns)
        if not 2 <= len(set(people)) < len(people):
            return np.nan
        curve = Comparisons.of(unit(embeddings), people).curve
        return curve.equal_error()[0] if self._score == "eer" else getattr(curve, self._score)()


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def rows_by_person(people: np.ndarray) -> list[np.ndarray]:
    """The positions of each person's samples, in their order."""
    order = np.argsort(people, kind="stable")
    return np.split(order, np.unique(people[order], return_index=True)[1][1:])


def cross_validated_hits(scores: np.ndarray, same: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Whether each pair is judged rightly at the threshold that is best on the other folds."""
    hits = np.zeros(len(scores), bool)
    for fold in np.unique(folds):
        rest = folds != fold
        known = np.unique(scores[rest]).astype(float)
        candidates = np.concatenate([[-np.inf], (known[:-1] + known[1:]) / 2, [np.inf]])
        below = [
            np.searchsorted(np.sort(scores[rest & kind]), candidates) for kind in (~same, same)
        ]
        hits[~rest] = (scores[~rest] >= candidates[np.argmax(below[0] - below[1])]) == same[~rest]
    return hits


def _crossing(fmr: np.ndarray, fnmr: np.ndarray, thresholds: np.ndarray) -> tuple[float, float]:
    """Where a falling and a rising curve meet, joining their points by straight lines.

    The threshold lies midway between the two scores that they meet between.
    """
    after = int(np.argmax(fnmr >= fmr))
    around = [after - 1, after]
    gaps = fnmr[around] - fmr[around]
    return float(np.interp(0, gaps, fnmr[around])), float(thresholds[around].mean(dtype=float))
