"""Photos of people for the face verifier."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from datamodules.verifier.lfw_pairs import locate, read_pairs
from datamodules.verifier.people import by_person, find_people, without_people
from perceptlab.data.faces import FaceCrop
from perceptlab.data.module import TaskData
from perceptlab.data.samples import SPLITS, Sample, hold_out, split_by_folders
from perceptlab.data.tables import word_key
from perceptlab.downloads import download_archive
from perceptlab.errors import UserError
from perceptlab.storage import cache_folder

LFW_URL = "https://ndownloader.figshare.com/files/5976018"
LFW_SHA256 = "055f7d9c632d7370e6fb4afc7468d40f970c34a80d4c6f50ffec63f5a8d536c0"
FVC_PEOPLE, FVC_PHOTOS = 100, 8


class VerifierData(TaskData):
    """One folder per person. Without `root`, Labeled Faces in the Wild.

    Args:
        size: The side of the face crops.
        align: Find and align each photo's subject. Switch it off for ready-made crops.
        framing: What sets an aligned face's place and scale. The landmarks always set its turn.
        margin: How much wider a crop is than the box is high, or than ArcFace's crop.
        pairs: A file like LFW's pairs.txt, to score. Its people are the test split.
    """

    labels_are_people = True
    path_options = ("root", "pairs")

    def __init__(
        self,
        size: int = 160,
        align: bool = True,
        framing: Literal["landmarks", "box"] = "box",
        margin: float = 0.15,
        pairs: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.size, self.framing = size, framing
        self.margin = margin if align and not self.generated else None
        self.pairs = Path(pairs).expanduser() if pairs else None

    @property
    def people(self) -> list[str]:
        """The people of the training split."""
        return self.splits["train"].labels if "train" in self.splits else []

    def download(self) -> Path:
        self.skip_broken = True  # nobody can repair a public photo in which no face is found
        return download_archive(LFW_URL, cache_folder() / "data" / "lfw", LFW_SHA256)

    def find(self, root: Path) -> list[Sample]:
        return find_people(root)

    def split(self, samples: list[Sample]) -> dict[str, list[Sample]]:
        """Follow the folders, the pairs or LFW's rule; else hold out a tenth of the people."""
        splits = split_by_folders(samples)
        if self.pairs:
            named = {photo[0] for p in read_pairs(self.pairs) for photo in (p.first, p.second)}
            splits["test"] = [sample for sample in samples if word_key(sample.label) in named]
            splits["val"] = without_people(splits["val"], splits["test"])
            splits["train"] = without_people(splits["train"], splits["test"])
        elif not (self.root or self.generated):
            splits["test"] = fvc_subset(samples)
            splits["train"] = without_people(splits["train"], splits["test"])
        for name in ("test", "val"):
            if not splits[name]:
                rest = splits["train"]
                people = [photos for photos in by_person(rest).values() if len(photos) > 1]
                count = min(max(len(people) // 10, 2, self.fewest_held_out(len(people))), 500)
                _, splits[name] = hold_out([photo for photos in people for photo in photos], count)
                splits["train"] = without_people(rest, splits[name])
        return splits

    def few(self, samples: list[Sample], count: int) -> list[Sample]:
        return [photo for photos in by_person(samples).values() for photo in photos[:2]][:count]

    def decoder(self, split: str) -> FaceCrop:
        return FaceCrop(self.size, self.margin, self.framing, self.split_version)

    def load(
        self, splits: Sequence[str] = SPLITS, on: Path | None = None, most: int | None = None
    ) -> None:
        super().load(splits, on, most)
        for name in {"val", "test"} & set(splits):
            if not most and not 2 <= len(self.splits[name].labels) < len(self.splits[name]):
                raise UserError(
                    f"The {name} split needs two people, and two photos of one of them."
                )
        if self.pairs and "test" in splits and not most:
            self.listed_pairs()

    def listed_pairs(self) -> np.ndarray:
        """Each line of `pairs`: the positions of its photos in the test split, and its fold."""
        if not self.pairs:
            return np.empty((0, 3), int)
        pairs = read_pairs(self.pairs)
        places = locate(pairs, self.splits["test"].samples, self.pairs)
        return np.column_stack([places, [pair.fold for pair in pairs]])

    def generate(self, folder: Path) -> None:
        """Each made-up person is two stripes of colour, seen through noise."""
        rng = np.random.default_rng(0)
        for person in range(40):
            (home := folder / f"Person_{person}").mkdir(parents=True)
            stripes = rng.uniform(0, 255, (2, 1, 3)).repeat(4, axis=0)
            for number in range(1, 5):
                photo = (stripes + rng.normal(0, 25, (8, 8, 3))).clip(0, 255).astype(np.uint8)
                Image.fromarray(photo).resize((64, 64)).save(home / f"{home.name}_{number:04}.png")


def fvc_subset(samples: list[Sample]) -> list[Sample]:
    """The first 8 photos of the first 100 people, by name, who have as many."""
    people = [
        photos for _, photos in sorted(by_person(samples).items()) if len(photos) >= FVC_PHOTOS
    ]
    return [photo for photos in people[:FVC_PEOPLE] for photo in photos[:FVC_PHOTOS]]
