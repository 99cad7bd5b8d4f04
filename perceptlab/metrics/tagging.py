"""Scores of multi-label tagging, from float32 logits and bool truth, both [clips, labels]."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics.functional.classification import binary_average_precision, binary_f1_score

from perceptlab.metrics.samples import Ids, SampleMetric

PRIOR_CLIPS = 10  # the positives at which a class's own threshold counts as much as the shared one


class Lwlrap(SampleMetric):
    """Label-weighted label-ranking average precision: every true label counts the same."""

    higher_is_better = True
    columns = ("precision_sums", "label_counts")

    def update(self, preds: Tensor, target: Tensor, ids: Ids = None) -> None:
        """Add logits or probabilities, and their truth as 0 or 1, both [clips, labels]."""
        if preds.ndim != 2 or preds.shape != target.shape or not target.eq(target.bool()).all():
            raise ValueError("lwlrap needs scores, and targets of 0 or 1, both [clips, labels].")
        found = precisions(preds.detach().cpu().double().numpy(), target.bool().cpu().numpy())
        self.keep(len(preds), ids, torch.tensor(found.sum(1)).float(), target.bool().sum(1))

    def score(self, *columns: np.ndarray) -> float:
        sums, counts = (x[self.each_once(len(x))].sum(dtype=float) for x in columns)
        return sums / counts if counts else np.nan


def precisions(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each true label, the precision of its clip's ranking down to it; 0 for the others.

    Their sum over the count of true labels is lwlrap. A tie counts against the label.
    """
    found = np.zeros(logits.shape)
    clips, labels = truth.nonzero()
    above = logits[clips] >= logits[clips, labels][:, None]
    found[clips, labels] = (above & truth[clips]).sum(1) / above.sum(1)
    return found


def average_precision(logits: np.ndarray, truth: np.ndarray) -> float:
    """One class's average precision over the clips."""
    # torchmetrics would put logits through a sigmoid, which makes ties of the large ones.
    ranks = np.unique(logits, return_inverse=True)[1] / len(logits)
    return float(binary_average_precision(torch.tensor(ranks), torch.tensor(truth).long()))


def f1(predicted: np.ndarray, truth: np.ndarray) -> float:
    """F1 over all cells together."""
    return float(binary_f1_score(torch.tensor(predicted), torch.tensor(truth)))


def fit_thresholds(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each class's logit of best F1, drawn towards that of all classes if it has few clips."""
    shared = _best_threshold(logits.ravel(), truth.ravel())
    own = np.array([_best_threshold(*column) for column in zip(logits.T, truth.T, strict=True)])
    return shared + (own - shared) * truth.sum(0) / (truth.sum(0) + PRIOR_CLIPS)


def _best_threshold(logits: np.ndarray, truth: np.ndarray) -> float:
    """The middle of the gap between two scores at which F1 is highest."""
    order = np.argsort(-logits)
    ranked = logits[order]
    cuts = np.flatnonzero(ranked[:-1] > ranked[1:])
    if not (truth.any() and len(cuts)):
        return 0.0
    best = cuts[np.argmax(truth[order].cumsum()[cuts] / (cuts + 1 + truth.sum()))]
    return float(ranked[best : best + 2].mean())
