"""The seeds of the style-mixing study."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from perceptlab.callbacks.style_mixing.design import donor_seeds
from perceptlab.data.module import TaskData
from perceptlab.data.samples import Sample
from perceptlab.errors import UserError
from perceptlab.ranges import numbers


class Seeds(Sample):
    """A face's seed and its donor's, named `SEED+DONOR`."""

    @property
    def content(self) -> str:
        return self.name


@dataclass(frozen=True)
class AsNumbers:
    """Decodes a sample as its two seeds."""

    def __call__(self, sample: Sample) -> np.ndarray:
        return np.array(sample.name.split("+"), np.int64)


class StyleGANData(TaskData):
    """Pairs of seeds, all of them a test split.

    Args:
        seeds: The faces, such as `0-199` or `1,5,8-11`.
        donors: Whose rows are mixed in. By default, the next seeds.
    """

    def __init__(self, seeds: str = "0-199", donors: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seeds, self.donors = seeds, donors

    @property
    def shareable(self) -> bool:
        return True

    def folder(self) -> Path:
        return Path(f"the seeds {self.seeds}")

    def find(self, root: Path) -> list[Sample]:
        if self.root:
            raise UserError("The study reads no files. Choose its faces with --data.seeds.")
        seeds = numbers(self.seeds, "seeds")
        pairs = zip(seeds, donor_seeds(seeds, self.donors), strict=True)
        return [Seeds(f"{seed}+{donor}", ()) for seed, donor in pairs]

    def split(self, samples: list[Sample]) -> dict[str, list[Sample]]:
        return {"test": samples}

    def decoder(self, split: str) -> AsNumbers:
        return AsNumbers()

    def generate(self, folder: Path) -> None:
        """Do nothing: seeds need no files."""
