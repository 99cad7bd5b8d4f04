"""The SOM study: do self-organising maps group generated pictures as they group the real ones?"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from minisom import MiniSom
from torch import Tensor

from perceptlab.metrics.groupings import agreement


@dataclass(frozen=True)
class Points:
    """Samples in few coordinates, and the number of `dimensions` that they had before."""

    coordinates: np.ndarray
    dimensions: int

    def __getitem__(self, rows: slice | np.ndarray) -> "Points":
        return Points(self.coordinates[rows], self.dimensions)


def project(samples: Tensor) -> Points:
    """[n, ...] samples in at most n coordinates, with the same distances between them.

    A map that starts from samples stays in their span, so it has the same winners on these points.
    """
    flat = samples.flatten(1)
    count, dimensions = flat.shape
    if dimensions <= count:
        return Points(flat.double().numpy(), dimensions)
    gram = torch.zeros(count, count, dtype=torch.float64)
    for block in flat.split(4096, dim=1):
        centred = block.double() - block[0].double()
        gram.addmm_(centred, centred.T)
    variances, axes = torch.linalg.eigh(gram)
    return Points((axes * variances.clamp(min=0).sqrt()).numpy(), dimensions)


@dataclass(frozen=True)
class Maps:
    """The settings of every map in a study. Without `iterations`, a map takes one per sample."""

    size: int = 5
    sigma: float = 0.5
    rate: float = 0.5
    iterations: int | None = None

    def winners(self, points: Points, seed: int, guests: Points | None = None) -> np.ndarray:
        """Fit a map as MiniSom would on the whole samples; give their nodes, then the guests'."""
        data, bits = points.coordinates, np.random.MT19937()
        som = MiniSom(self.size, self.size, data.shape[1], self.sigma, self.rate, random_seed=bits)
        bits.state = _state_after(seed, draws=self.size**2 * points.dimensions)
        som.random_weights_init(data)
        som.train_random(data, self.iterations or len(data))
        everyone = np.concatenate([data, guests.coordinates]) if guests else data
        return np.array([som.activate(sample).argmin() for sample in everyone])


@cache
def _state_after(seed: int, draws: int) -> Any:
    """MiniSom's generator once it has drawn its first weights, one for each node and dimension."""
    generator = np.random.RandomState(seed)
    for done in range(0, draws, 2**16):
        generator.random_sample(min(2**16, draws - done))
    return generator.get_state(legacy=False)


@dataclass(frozen=True)
class Trial:
    """One seed's winning nodes for each way of mapping the samples, and its statistics."""

    winners: dict[str, np.ndarray]
    statistics: dict[str, float]


def som_trial(inputs: Points, pictures: Points, maps: Maps, seed: int) -> Trial:
    """Run the study once, on n inputs, and on their n real pictures followed by their n fakes.

    The maps share the seed, so perfect fakes agree perfectly. Two levels frame the result: the real
    pictures against themselves under another seed, and against the fakes in shuffled order.
    """
    rng, count = np.random.default_rng(seed), len(inputs.coordinates)
    real, fake = pictures[:count], pictures[count:]
    nodes = {"input": maps.winners(inputs, seed), "fake": maps.winners(fake, seed)}
    nodes["real"], nodes["fake_on_real"] = np.split(maps.winners(real, seed, guests=fake), 2)
    both = maps.winners(pictures, seed)
    nodes["combined_real"], nodes["combined_fake"] = np.split(both, 2)
    comparisons = {
        "": (nodes["real"], nodes["fake"]),
        "input_": (nodes["input"], nodes["fake"]),
        "real_vs_real_": (nodes["real"], maps.winners(real, int(rng.integers(2**32)))),
        "shuffled_": (nodes["real"], maps.winners(fake[rng.permutation(count)], seed)),
    }
    with_real, with_fake = set(nodes["combined_real"]), set(nodes["combined_fake"])
    offsets = np.subtract(
        divmod(nodes["real"], maps.size), divmod(nodes["fake_on_real"], maps.size)
    )
    statistics = {
        **{f"clusters_{name}": len(set(nodes[name])) for name in ("real", "fake", "input")},
        "clusters_combined": len(with_real | with_fake),
        "real_only_clusters": len(with_real - with_fake),
        "fake_only_clusters": len(with_fake - with_real),
        "same_node_combined": np.mean(nodes["combined_real"] == nodes["combined_fake"]),
        "clusters_fake_on_real": len(set(nodes["fake_on_real"])),
        "same_node_on_real": np.mean(nodes["real"] == nodes["fake_on_real"]),
        "node_distance_on_real": np.hypot(*offsets).mean(),
    }
    for prefix, pair in comparisons.items():
        statistics |= {prefix + name: value for name, value in agreement(*pair).items()}
    return Trial(nodes, {name: float(value) for name, value in statistics.items()})
