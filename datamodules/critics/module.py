"""Photos with and without makeup, one at a time."""

from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch.utils.data import Dataset

from datamodules.critics.photos import (
    Photo,
    find_photos,
    merge_duplicates,
    partners,
    read_manifest,
)
from perceptlab.data.decoded import Decoded
from perceptlab.data.faces import FaceCrop
from perceptlab.data.module import Batch, TaskData
from perceptlab.data.samples import SPLITS, Sample
from perceptlab.media.faces import TEMPLATE
from perceptlab.media.pixels import from_pixels
from perceptlab.storage import short_hash

LOTS = {"test": (0.0, 0.15), "val": (0.15, 0.25)}
FEWEST_PEOPLE = 5  # of a held-out split


class CriticsData(TaskData):
    """`with` and `without` folders, or a manifest.

    Args:
        manifest: A CSV of files relative to `root`, in the columns `with`, `without`, `person`
            and `split`.
        size: The side of the face crops.
        align: Find and align each photo's subject. Switch it off for crops that are aligned.
    """

    labels_are_people = True

    def __init__(
        self, manifest: str | None = None, size: int = 96, align: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.manifest, self.size = manifest, size
        self.margin = 0.0 if align and not self.generated else None

    @property
    def people(self) -> list[str]:
        """Every name of the people in the training split."""
        photos = self.photos("train") if "train" in self.splits else []
        return sorted({alias for photo in photos for alias in photo.aliases})

    def photos(self, split: str) -> list[Photo]:
        """The usable photos of a split."""
        return cast(list[Photo], self.splits[split].samples)

    def find(self, root: Path) -> list[Sample]:
        """All photos, in an order that mixes their sources and puts made-up ones first."""
        if self.manifest:
            photos = merge_duplicates(read_manifest(root / self.manifest, root, self.split_version))
        else:
            photos = merge_duplicates(find_photos(root))
        photos.sort(key=lambda photo: (not photo.made_up, short_hash(photo.shot), photo.name))
        return list(photos)

    def split(self, samples: list[Sample]) -> dict[str, list[Sample]]:
        """Follow the manifest. Else a lot drawn from each person's name decides.

        So a person has the same split in a larger set of photos, unless a split needs filling up.
        """
        photos = cast(list[Photo], samples)
        homes = {photo.label: photo.part for photo in photos if photo.part}
        given = set(homes.values())
        rest = {photo.label for photo in photos if homes.get(photo.label, "train") == "train"}
        lots = {person: int(short_hash(person), 16) / 16**16 for person in rest}
        fewest = min(self.fewest_held_out(len(rest)), FEWEST_PEOPLE)
        drawn: dict[str, str] = {}
        for name, (low, high) in LOTS.items():
            if name not in given:
                drawn |= {person: name for person, lot in lots.items() if low <= lot < high}
        for name in sorted(LOTS.keys() - given):
            lacking = max(0, fewest - list(drawn.values()).count(name))
            drawn |= dict.fromkeys(
                sorted(rest - drawn.keys(), key=lots.__getitem__)[:lacking], name
            )
        splits: dict[str, list[Sample]] = {name: [] for name in SPLITS}
        for photo in photos:
            home = drawn.get(photo.label) or photo.part or homes.get(photo.label, "train")
            splits[home].append(photo)
        return splits

    def few(self, samples: list[Sample], count: int) -> list[Sample]:
        """Made-up and bare photos in turn, of the people who have both."""
        pairs = partners(cast(list[Photo], samples)).items()
        return (list({samples[i]: None for pair in pairs for i in pair}) or samples)[:count]

    def decoder(self, split: str) -> FaceCrop:
        return FaceCrop(self.size, self.margin, split_version=self.split_version)

    def dataset(self, split: str) -> "FaceDataset":
        return FaceDataset(self.splits[split])

    def finish(self, batch: Batch, training: bool) -> Batch:
        return {"id": batch["id"], "face": from_pixels(batch["data"]), "bare": batch["bare"]}

    def generate(self, folder: Path) -> None:
        """Drawn faces, once bare and once with red lips and dark eyes."""
        rng = np.random.default_rng(0)
        for person in range(48):
            skin, hair = rng.integers((150, 110, 80), (250, 200, 170)), rng.integers(0, 200, 3)
            for side, mark in {"with": "m", "without": "n"}.items():
                face = Image.new("RGB", (64, 64), tuple(hair))
                draw, marks = ImageDraw.Draw(face), 64 * TEMPLATE + rng.normal(0, 0.5, 2)
                draw.ellipse((8, 8, 56, 66), tuple(skin))
                for eye in marks[:2]:
                    draw.circle(tuple(eye), 4, "white", "navy" if side == "with" else "grey", 2)
                lips = "crimson" if side == "with" else tuple(skin * 4 // 5)
                draw.line(marks[3:].ravel().tolist(), lips, 6)
                (folder / side).mkdir(parents=True, exist_ok=True)
                face.save(folder / side / f"{person:03}_{mark}.png")


class FaceDataset(Dataset[Batch]):
    """A split's faces, each with whether it is `bare`."""

    def __init__(self, decoded: Decoded) -> None:
        self.decoded = decoded
        self.bare = torch.tensor([not cast(Photo, photo).made_up for photo in decoded.samples])

    def __len__(self) -> int:
        return len(self.decoded)

    def __getitem__(self, ids: list[int]) -> Batch:
        return {**self.decoded[ids], "bare": self.bare[ids]}
