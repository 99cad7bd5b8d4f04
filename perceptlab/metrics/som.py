"""The SOM study: do self-organising maps group generated pictures as they group the real ones?"""

from dataclasses import dataclass

import numpy as np
import torch
from minisom import MiniSom
from torch import Tensor

from perceptlab.metrics.groupings import agreement


def project(samples: Tensor) -> np.ndarray:
    """[n, ...] samples as [n, at most n] points with the same distances between them.

    A map that starts from samples stays in their span, so it has the same winners on these points.
    """
    flat = samples.flatten(1)
    if flat.shape[1] <= len(flat):
        return flat.double().numpy()
    gram = torch.zeros(len(flat), len(flat), dtype=torch.float64)
    for block in flat.split(4096, dim=1):
        centred = block.double() - block[0].double()
        gram.addmm_(centred, centred.T)
    variances, axes = torch.linalg.eigh(gram)
    return (axes * variances.clamp(min=0).sqrt()).numpy()


@dataclass(frozen=True)
class Maps:
    """The settings of every map in a study. Without `iterations`, a map takes one per sample."""

    size: int = 5
    sigma: float = 0.5
    rate: float = 0.5
    iterations: int | None = None

    def winners(self, data: np.ndarray, seed: int, guests: np.ndarray | None = None) -> np.ndarray:
        """Fit a map on `data`, and give the winning node of each sample and then of each guest."""
        som = MiniSom(self.size, self.size, data.shape[1], self.sigma, self.rate, random_seed=seed)
        som.random_weights_init(data)
        som.train_random(data, self.iterations or len(data))
        everyone = data if guests is None else np.concatenate([data, guests])
        return np.array([som.activate(sample).argmin() for sample in everyone])


@dataclass(frozen=True)
class Trial:
    """One seed's winning nodes for each way of mapping the samples, and its statistics."""

    winners: dict[str, np.ndarray]
    statistics: dict[str, float]


def som_trial(
    inputs: np.ndarray, real: np.ndarray, fake: np.ndarray, maps: Maps, seed: int
) -> Trial:
    """Run the study once. Row i of each array belongs to the same sample.

    The maps share the seed, so perfect fakes agree perfectly. Two levels frame the result: the real
    pictures against themselves under another seed, and against the fakes in shuffled order.
    """
    rng = np.random.default_rng(seed)
    nodes = {"input": maps.winners(inputs, seed), "fake": maps.winners(fake, seed)}
    nodes["real"], nodes["fake_on_real"] = np.split(maps.winners(real, seed, guests=fake), 2)
    both = maps.winners(np.concatenate([real, fake]), seed)
    nodes["combined_real"], nodes["combined_fake"] = np.split(both, 2)
    comparisons = {
        "": (nodes["real"], nodes["fake"]),
        "input_": (nodes["input"], nodes["fake"]),
        "real_vs_real_": (nodes["real"], maps.winners(real, int(rng.integers(2**32)))),
        "shuffled_": (nodes["real"], maps.winners(rng.permutation(fake), seed)),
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
