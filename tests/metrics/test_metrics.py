"""The metrics, against other implementations."""

import itertools

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torchmetrics.functional.image import structural_similarity_index_measure
from torchmetrics.image.kid import poly_mmd

from perceptlab.metrics import distributions
from perceptlab.metrics.distributions import frechet_distance, kid, kid_shares
from perceptlab.metrics.groupings import agreement
from perceptlab.metrics.intervals import mean_with_interval
from perceptlab.metrics.pixels import pixel_scores
from perceptlab.metrics.tagging import average_precision
from perceptlab.networks.backbones import Backbone
from perceptlab.networks.weights import find_weights

seeds = st.integers(0, 1000).map(np.random.default_rng)


@given(seeds, st.integers(11, 30), st.integers(1, 100))
def test_pixel_scores_match_scikit_image(rng, size, noise):
    x = rng.integers(0, 150, (size, 20, 3), np.uint8)
    y = x + rng.integers(0, noise + 1, x.shape, np.uint8)
    ours = pixel_scores(torch.tensor(x[None]), torch.tensor(y[None]))
    ssim = structural_similarity(
        x, y, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert ours["ssim"].item() == pytest.approx(ssim, abs=1e-4)
    assert ours["psnr"].item() == pytest.approx(peak_signal_noise_ratio(x, y), abs=1e-3)
    assert ours["l1"].item() == pytest.approx((y - x).mean() / 255, abs=1e-6)


@given(seeds, st.integers(11, 30))
def test_ssim_is_that_of_torchmetrics_away_from_the_edge(rng, size):
    x = torch.tensor(rng.integers(0, 150, (2, size, 20, 3), np.uint8))
    y = x + torch.tensor(rng.integers(0, 100, x.shape, np.uint8))
    pictures = (pixels.movedim(3, 1) / 255 for pixels in (x, y))
    _, maps = structural_similarity_index_measure(*pictures, data_range=1.0, return_full_image=True)
    expected = maps[..., 5:-5, 5:-5].mean((1, 2, 3))
    torch.testing.assert_close(pixel_scores(x, y)["ssim"], expected, atol=1e-4, rtol=0)
    assert pixel_scores(x, x)["psnr"].tolist() == [100, 100]


def test_average_precision_tells_large_logits_apart():
    logits = np.array([-900, -800, 50, 60], np.float32)
    assert average_precision(logits, np.array([0, 1, 0, 1], bool)) == pytest.approx(5 / 6)


def test_kid_is_the_same_in_blocks(monkeypatch):
    fake, real = torch.tensor(np.random.default_rng(0).normal(size=(2, 11, 6)))
    monkeypatch.setattr(distributions, "BLOCK", 4)
    assert kid(fake, real) == pytest.approx(poly_mmd(real, fake))


@given(seeds, st.integers(2, 40))
def test_kid_matches_torchmetrics(rng, n):
    fake, real = torch.tensor(rng.normal(size=(2, n, 6)))
    assert kid_shares(fake + 1, real).mean() == pytest.approx(poly_mmd(real, fake + 1))


def test_the_kid_interval_covers_the_truth():
    rng = np.random.default_rng(0)

    def shares(n):
        fake, real = torch.tensor(rng.normal(size=(2, n, 8)))
        return kid_shares(fake + 1, real)

    truth = shares(3000).mean()
    intervals = [mean_with_interval("kid", shares(60)) for _ in range(100)]
    assert 85 <= sum(found["kid_lo"] < truth < found["kid_hi"] for found in intervals) <= 99


@given(seeds, st.integers(8, 40))
def test_frechet_distance_matches_its_formula(rng, n):
    a, b = rng.normal(size=(n, 5)), rng.normal(1, 2, size=(n + 3, 5))
    ca, cb = np.cov(a.T), np.cov(b.T)
    root = scipy.linalg.sqrtm(ca @ cb).real
    expected = np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(ca + cb - 2 * root)
    assert frechet_distance(torch.tensor(a), torch.tensor(b)) == pytest.approx(expected)


@given(seeds, st.integers(2, 12))
def test_frechet_distance_of_fewer_vectors_than_features(rng, n):
    a = torch.tensor(rng.normal(size=(n, 40)))
    expected = (a.mean(0) + 1).square().sum() + a.var(0).sum()  # of a set twice as wide
    assert frechet_distance(a, 2 * a + 1) == pytest.approx(expected.item(), rel=1e-6)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=6))
def test_agreement_matches_counting_with_sets(labels):
    first, second = np.array(labels).T
    a, b = ([set(np.flatnonzero(x == label)) for label in x] for x in (first, second))
    per_image = [len(x & y) / len(x | y) for x, y in zip(a, b, strict=True)]
    per_cluster = [max(len(x & y) / len(x | y) for y in b) for x in set(map(frozenset, a))]
    pairs = [(i, j) for i, j in itertools.combinations(range(len(a)), 2) if j in a[i]]
    assert agreement(first, second) == pytest.approx(
        {
            "jaccard_image_mean": np.mean(per_image),
            "jaccard_image_median": np.median(per_image),
            "jaccard_cluster_mean": np.mean(per_cluster),
            "jaccard_cluster_median": np.median(per_cluster),
            "pairs_kept": np.mean([j in b[i] for i, j in pairs]),
        }
    )


def test_dinov2_matches_transformers():
    from transformers import Dinov2Model

    images = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = Dinov2Model.from_pretrained("facebook/dinov2-small")(images).pooler_output
        (ours := Backbone("dinov2-small")).load(find_weights("dinov2-small"))
        torch.testing.assert_close(ours.eval().network(images), expected, atol=1e-3, rtol=1e-3)
