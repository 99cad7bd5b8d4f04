"""Described faces for the captioner."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torch.utils.data import Dataset

from datamodules.captioner.descriptions import Described, find_described
from perceptlab.data.batches import batch_rng
from perceptlab.data.decoded import Decoded
from perceptlab.data.faces import FaceCrop
from perceptlab.data.module import TaskData
from perceptlab.data.samples import SPLITS, Sample, hold_out, without_copies
from perceptlab.errors import UserError
from perceptlab.media.images import resized
from perceptlab.media.sentences import END, Vocabulary, common_words, tokens

HELD_SHARE, MOST_HELD = 0.1, 1000
MOST_WORDS = 100  # of a caption. The few longest descriptions are cut for training.


class Portrait(FaceCrop):
    """A `FaceCrop` that takes the whole photo where it finds no face."""

    def _faceless(self, image: Image.Image, file: Path) -> np.ndarray:
        return resized(image, self.size)


class CaptionerData(TaskData):
    """Face2Text's JSON files, or a CSV of `file` and `caption`.

    Args:
        images: The folder of the photos, if they are not beside or below the captions.
        size: The side of the face crops.
        align: Find and align each photo's subject. A photo without one is used whole.
        margin: How much wider a crop is than the face is high.
        fewest: How often a word must be used in training to be learnt.
    """

    path_options = ("root", "images")

    def __init__(
        self,
        images: str | None = None,
        size: int = 224,
        align: bool = True,
        margin: float = 0.6,
        fewest: int = 3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.images = Path(images).expanduser() if images else None
        self.size, self.fewest = size, fewest
        self.margin = margin if align and not self.generated else None
        self.served: dict[str, Tensor] = {}  # features that stand in for a split's photos
        self.encoding: tuple[Vocabulary, int] | None = None  # a model's words, and its length

    def references(self, split: str) -> list[list[str]]:
        """Each photo's descriptions."""
        photos = self.splits[split].samples if split in self.splits else []
        return [photo.references for photo in cast(list[Described], photos)]

    @property
    def vocabulary(self) -> list[str]:
        """The words of the training split."""
        texts = [text for texts in self.references("train") for text in texts]
        return common_words(texts, self.fewest) or common_words(texts, 1)

    @property
    def length(self) -> int:
        """The most words of a caption: as many as nearly all training descriptions have."""
        lengths = [len(tokens(text)) for texts in self.references("train") for text in texts]
        return min(MOST_WORDS, int(np.quantile(lengths or [1], 0.99, method="higher")))

    def download(self) -> Path:
        raise UserError(
            "Face2Text may not be redistributed. Fetch it from doi.org/10.5281/zenodo.6569853, "
            "with CelebA's aligned photos, and name the folder with --data.root."
        )

    def find(self, root: Path) -> list[Sample]:
        return [*find_described(root, self.images, self.split_version)]

    def split(self, samples: list[Sample]) -> dict[str, list[Sample]]:
        """Follow the files, and hold out a tenth of the photos for each split that is missing."""
        photos = cast(list[Described], samples)
        splits: dict[str, list[Sample]] = {n: [p for p in photos if p.part == n] for n in SPLITS}
        splits["train"] = without_copies(splits["train"], splits["val"] + splits["test"])
        for name in ("test", "val"):
            if not splits[name]:
                rest = len(splits["train"])
                count = min(max(1, round(HELD_SHARE * rest), self.fewest_held_out(rest)), MOST_HELD)
                splits["train"], splits[name] = hold_out(splits["train"], count, by_content=True)
        return splits

    def decoder(self, split: str) -> Portrait:
        return Portrait(self.size, self.margin, "box")

    def dataset(self, split: str) -> "CaptionDataset":
        sentences = []
        if split == "train":
            words, length = self.encoding or (Vocabulary(self.vocabulary), self.length)
            encode = words.encode
            sentences = [
                [(encode(text)[:length] + [END] * (length + 1))[: length + 1] for text in texts]
                for texts in self.references(split)
            ]
        return CaptionDataset(self.splits[split], self.served.get(split), sentences)

    def generate(self, folder: Path) -> None:
        """Drawn faces, in the layout of Face2Text v1."""
        rng, records = np.random.default_rng(0), []
        (folder / "images").mkdir(parents=True)
        colours = {"black": "#201810", "blond": "#e8c860", "grey": "#b0b0b0"}
        for number in range(160):
            colour, (smiles, glasses) = rng.choice(list(colours)), rng.integers(2, size=2)
            draw = ImageDraw.Draw(image := Image.new("RGB", (64, 64), f"hsl({number},40%,50%)"))
            draw.ellipse((6, 0, 58, 44), colours[colour])
            draw.ellipse((14, 14, 50, 62), "#d8a080")
            draw.rectangle((16, 28, 48, 34), "black" if glasses else None, width=0)
            draw.chord((22, 38, 42, 58), 0, 180 if smiles else 20, "white")
            image.save(folder / "images" / f"{number:06}.jpg")
            text = f"A person with {colour} hair{' and glasses' * glasses} "
            text += "smiles." if smiles else "looks serious."
            record = {"filename": f"{number:06}.jpg", "user_id": "1", "description": text}
            records.append({"response_id": str(number), **record})
        (folder / "captions.json").write_text(json.dumps(records))


class CaptionDataset(Dataset[dict[str, Tensor]]):
    """Photos or their `features` and, for training, one of each photo's `sentences`."""

    def __init__(
        self, photos: Decoded, features: Tensor | None, sentences: Sequence[list[list[int]]]
    ) -> None:
        self.photos, self.features, self.sentences = photos, features, sentences

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, ids: list[int]) -> dict[str, Tensor]:
        batch = {"id": torch.tensor(ids)}
        if self.features is None:
            batch["data"] = self.photos[ids]["data"]
        else:
            batch["features"] = self.features.index_select(0, batch["id"])
        if self.sentences:
            rng = batch_rng(ids)
            choices = [self.sentences[i] for i in ids]
            batch["words"] = torch.tensor([each[rng.integers(len(each))] for each in choices])
        return batch
