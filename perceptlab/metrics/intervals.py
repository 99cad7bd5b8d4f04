"""Bootstrap confidence intervals."""

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000


def with_interval(key: str, value: float, resampled: ArrayLike) -> dict[str, float]:
    """A value as `KEY`, with the central 95% of its resampled values as `KEY_lo` and `KEY_hi`."""
    low, high = np.quantile(np.asarray(resampled), [0.025, 0.975])
    return {key: float(value), f"{key}_lo": float(low), f"{key}_hi": float(high)}


def mean_with_interval(key: str, values: ArrayLike) -> dict[str, float]:
    """The mean of independent values, with its seeded bootstrap interval."""
    array, rng = np.asarray(values, np.float64), np.random.default_rng(0)
    means = [rng.choice(array, len(array)).mean() for _ in range(RESAMPLES)]
    return with_interval(key, array.mean(), means)
