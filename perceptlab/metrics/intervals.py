"""Bootstrap confidence intervals."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000


class Estimate(float):
    """A score with its value in each resample.

    Resamples are seeded, so those of two models on the same samples pair up one by one.
    """

    resampled: np.ndarray


def with_interval(key: str, value: float, resampled: ArrayLike) -> dict[str, float]:
    """A value as `KEY`, with the central 95% of its resampled values as `KEY_lo` and `KEY_hi`."""
    estimate = Estimate(value)
    estimate.resampled = np.asarray(resampled, np.float64)
    low, high = np.nanquantile(estimate.resampled, [0.025, 0.975])
    return {key: estimate, f"{key}_lo": float(low), f"{key}_hi": float(high)}


def resampled_weights(groups: ArrayLike) -> Iterator[np.ndarray]:
    """How often each item is drawn in seeded resamples of whole groups, such as people."""
    for block in _resampled_blocks(groups):
        yield from block


def _resampled_blocks(groups: ArrayLike) -> Iterator[np.ndarray]:
    """The same as [resamples, items], with as many resamples at once as stay small."""
    names, group = np.unique(groups, return_inverse=True)
    rng, count = np.random.default_rng(0), len(names)
    at_once = max(1, 2**16 // len(group))
    for done in range(0, RESAMPLES, at_once):
        draws = rng.integers(count, size=(min(at_once, RESAMPLES - done), count))
        places = draws + count * np.arange(len(draws))[:, None]
        yield np.bincount(places.ravel(), minlength=draws.size).reshape(draws.shape)[:, group]


def mean_with_interval(
    key: str, values: ArrayLike, groups: ArrayLike | None = None, weights: ArrayLike = 1
) -> dict[str, float]:
    """A weighted mean with its interval. Without `groups`, the values are independent."""
    array = np.asarray(values, np.float64)

    def means(draws: np.ndarray) -> np.ndarray:
        counts = draws * np.asarray(weights)
        with np.errstate(invalid="ignore"):  # a resample may hold no weight
            return (array * counts).sum(-1) / counts.sum(-1)

    blocks = _resampled_blocks(np.arange(len(array)) if groups is None else groups)
    resampled = np.concatenate(list(map(means, blocks)))
    return with_interval(key, float(means(np.ones(len(array)))), resampled)


def effect_size(key: str, values: ArrayLike, baseline: ArrayLike) -> dict[str, float]:
    """Cohen's d of paired values over a baseline: the difference in pooled standard deviations."""
    both = np.array([values, baseline], np.float64)

    def cohens_d(weights: np.ndarray) -> float:
        means, count = np.average(both, 1, weights), weights.sum()
        pooled = (
            np.average(np.square(both - means[:, None]), 1, weights).mean() * count / (count - 1)
        )
        return (means[0] - means[1]) / np.sqrt(pooled) if pooled else np.nan

    draws = resampled_weights(np.arange(both.shape[1]))
    return with_interval(key, cohens_d(np.ones(both.shape[1])), list(map(cohens_d, draws)))
