"""Bootstrap confidence intervals."""

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000


def with_interval(key: str, value: float, resampled: ArrayLike) -> dict[str, float]:
    """A value as `KEY`, with the central 95% of its resampled values as `KEY_lo` and `KEY_hi`."""
    low, high = np.quantile(np.asarray(resampled), [0.025, 0.975])
    return {key: float(value), f"{key}_lo": float(low), f"{key}_hi": float(high)}


def mean_with_interval(
    key: str, values: ArrayLike, groups: ArrayLike | None = None
) -> dict[str, float]:
    """A mean, with its seeded interval. `groups`, such as people, are drawn whole."""
    array = np.asarray(values, np.float64)
    group = np.arange(len(array)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sums, sizes, rng = np.bincount(group, array), np.bincount(group), np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    return with_interval(key, array.mean(), [sums[d].sum() / sizes[d].sum() for d in draws])
