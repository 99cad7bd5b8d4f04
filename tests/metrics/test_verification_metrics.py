"""Error rates and identification, against scikit-learn and the study's own scores."""

import csv
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score, roc_curve
from torchmetrics.functional.classification import binary_auroc, binary_eer, binary_roc

from lit_modules.verifier.margins import margin_loss, whitening
from perceptlab.metrics.identification import likeness_to_own_person, svm_hits
from perceptlab.metrics.verification import Comparisons, ErrorCurve, cross_validated_hits, unit

tied_scores = st.lists(st.integers(0, 8), min_size=1).map(lambda x: np.array(x, np.float32))


def people_with_photos(rng, people, photos, noise):
    labels = np.repeat(np.arange(people), photos)
    centres = rng.normal(size=(people, 16))
    return (centres[labels] + noise * rng.normal(size=(len(labels), 16))).astype(np.float32), labels


@given(tied_scores, tied_scores, st.floats(0, 1))
def test_rates_agree_with_scikit_learn_on_ties(genuine, impostor, far):
    truth, scores = [1] * len(genuine) + [0] * len(impostor), np.concatenate([genuine, impostor])
    fpr, tpr, _ = roc_curve(truth, scores, drop_intermediate=False)
    steps = np.arange(len(fpr))
    crossing = brentq(lambda at: np.interp(at, steps, fpr + tpr - 1), 0, steps[-1])
    curve = ErrorCurve(genuine, impostor)
    assert curve.equal_error()[0] == pytest.approx(np.interp(crossing, steps, fpr), abs=1e-9)
    assert curve.auc() == pytest.approx(roc_auc_score(truth, scores))
    assert curve.tar_at(far) == pytest.approx(tpr[fpr <= far + 1e-12].max())


@given(tied_scores, tied_scores)
def test_the_curve_is_that_of_torchmetrics(genuine, impostor):
    scores = torch.tensor(np.concatenate([genuine, impostor]) / 8)
    truth = (torch.arange(len(scores)) < len(genuine)).long()
    curve, (fpr, tpr, _) = ErrorCurve(genuine, impostor), binary_roc(scores, truth)
    np.testing.assert_allclose([curve.fmr[::-1], 1 - curve.fnmr[::-1]], [fpr, tpr], atol=1e-6)
    assert curve.auc() == pytest.approx(binary_auroc(scores, truth).item(), abs=1e-6)
    step = (fpr + tpr).diff().max().item()  # its EER is that of the nearest point
    assert curve.equal_error()[0] == pytest.approx(binary_eer(scores, truth).item(), abs=step / 2)


def test_the_studys_scores_give_its_figures(shared):
    with (shared / "data/lfw_fvc_vggface_scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    curve = ErrorCurve(
        *(np.array([float(r["cosine"]) for r in rows if r["genuine"] == g]) for g in "10")
    )
    assert curve.equal_error()[0] == pytest.approx(0.0575, abs=5e-5)
    assert curve.d_prime() == pytest.approx(3.12, abs=0.005)


@given(st.lists(st.integers(0, 4), min_size=6).filter(lambda people: len(set(people)) > 1))
def test_fvc_pairs(people):
    vectors = unit(np.random.default_rng(0).normal(size=(len(people), 4)))
    pairs = list(itertools.combinations(range(len(people)), 2))
    firsts = {people.index(person) for person in people}
    genuine = [vectors[i] @ vectors[j] for i, j in pairs if people[i] == people[j]]
    impostor = [vectors[i] @ vectors[j] for i, j in pairs if {i, j} <= firsts]
    curve = Comparisons.of(vectors, np.array(people)).curve
    assert curve.genuine == pytest.approx(sorted(genuine))
    assert curve.impostor == pytest.approx(sorted(impostor))


def test_the_eer_interval_covers_the_truth():
    rng = np.random.default_rng(0)

    def compared(people):
        features, labels = people_with_photos(rng, people, 8, noise=0.9)
        return Comparisons.of(unit(features), labels)

    truth = compared(2000).curve.equal_error()[0]
    samples = [compared(100) for _ in range(40)]
    assert (len(samples[0].curve.genuine), len(samples[0].curve.impostor)) == (2800, 4950)
    low, high = np.transpose([np.quantile(s.resampled_eers(), [0.025, 0.975]) for s in samples])
    assert np.sum((low < truth) & (truth < high)) >= 35
    assert np.mean(high - low) < 6 * np.std([s.curve.equal_error()[0] for s in samples])


def test_a_folds_threshold_never_sees_that_fold():
    same, folds = np.tile([True, False], 10), np.repeat(np.arange(10), 2)
    scores = np.where(same, 0.8, 0.2)
    scores[:2] = 0.4, 0.3  # separable, but only by a threshold fitted on them
    assert cross_validated_hits(scores, same, folds).tolist() == [False] + [True] * 19


def test_the_svm_is_tried_on_each_persons_last_quarter():
    features, labels = people_with_photos(np.random.default_rng(0), 10, 8, noise=0.1)
    features[7] = features[8]
    tried, hits = svm_hits(features, labels, most_people=200)
    assert tried.tolist() == [i for i in range(80) if i % 8 >= 6]
    assert tried[~hits["svm_accuracy"]].tolist() == [7]


def test_a_stranger_is_least_like_the_folders_person():
    features, labels = people_with_photos(np.random.default_rng(0), 10, 4, noise=0.3)
    features[5] = features[30]
    assert likeness_to_own_person(features, labels).argmin() == 5


@pytest.mark.parametrize(("kind", "own"), [("cosface", np.cos(1) - 0.3), ("arcface", np.cos(1.3))])
def test_margin_losses(kind, own):
    embedding = 5 * torch.tensor([[np.cos(1), np.sin(1)]])
    loss = margin_loss(embedding, torch.eye(2), torch.tensor([0]), kind, 0.3)
    assert loss.item() == pytest.approx(np.logaddexp(0, 30 * (np.sin(1) - own)), rel=1e-5)


def test_whitening_damps_what_varies_within_a_person():
    features, labels = people_with_photos(np.random.default_rng(0), 50, 4, noise=0.3)
    features[:, 0] += np.random.default_rng(1).normal(20, 10, len(labels))
    weight, bias = whitening(torch.tensor(features), torch.tensor(labels), shrinkage=0.1)
    whitened = features @ weight.numpy().T + bias.numpy()
    before, after = (
        Comparisons.of(unit(x), labels).curve.equal_error()[0] for x in (features, whitened)
    )
    assert np.abs(whitened.mean(0)).max() < 1e-4
    assert after < before / 3
