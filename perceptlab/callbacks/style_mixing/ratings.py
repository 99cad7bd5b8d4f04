"""The direction in w of an attribute, fitted to ratings of generated faces."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from perceptlab.console import say
from perceptlab.data.tables import read_table
from perceptlab.errors import UserError
from perceptlab.networks.stylegan.generator import Generator

FEWEST_FACES = 10


def read_ratings(path: Path, attribute: str) -> dict[int, float]:
    """Each seed's mean rating. Rows without one, and those of changed faces, are left out."""
    ratings = defaultdict(list)
    for row in read_table(path, ["seed", attribute]):
        if row[attribute] and row["condition"].lower() in ("", "original"):
            seed = row.number("seed")
            if not (seed.is_integer() and 0 <= seed < 2**32):
                raise UserError(f"{row.where}: {row['seed']} is not a seed.")
            ratings[int(seed)].append(row.number(attribute))
    return {seed: float(np.mean(given)) for seed, given in sorted(ratings.items())}


def fit_direction(path: Path, attribute: str, generator: Generator, truncation: float) -> Tensor:
    """One step up an attribute: a standard deviation of the faces along its ridge regression."""
    from sklearn.linear_model import RidgeCV

    ratings = read_ratings(path, attribute)
    if len(ratings) < FEWEST_FACES or len(set(ratings.values())) < 2:
        raise UserError(
            f"{path} needs differing {attribute} ratings of {FEWEST_FACES} seeds or more."
        )
    w = generator.styles(generator.latents(ratings), truncation)[:, 0].double().numpy()
    given = np.array(list(ratings.values()))
    ridge = RidgeCV(w.var(0).sum() * np.geomspace(1e-2, 1e3, 16)).fit(w, given)
    explained = 1 + ridge.best_score_ / given.var()
    say(f"{attribute}: w explains {explained:.0%} of the variance of {len(w)} held-out ratings")
    unit = torch.from_numpy(ridge.coef_ / np.linalg.norm(ridge.coef_)).float()
    others = np.random.default_rng(0).normal(size=(1000, generator.z_size))
    return unit * (generator.styles(others, truncation)[:, 0] @ unit).std()
