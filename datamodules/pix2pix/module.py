"""Paired pictures for pix2pix."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from datamodules.pix2pix.pairs import HALVES, RESULT_PARTS, find_pairs, find_results
from perceptlab.console import say
from perceptlab.data.module import Batch, TaskData
from perceptlab.data.samples import Sample, hold_out, split_by_folders
from perceptlab.downloads import download_archive
from perceptlab.errors import UserError
from perceptlab.media.images import read_image, resized
from perceptlab.media.pixels import from_pixels
from perceptlab.storage import cache_folder

ARCHIVES = "https://efrosgans.eecs.berkeley.edu/pix2pix/datasets/{}.tar.gz"
PRESETS = {  # the archive, and the direction; A is the left half
    "facades": ("facades", "BtoA"),
    "sat2map": ("maps", "AtoB"),
    "map2sat": ("maps", "BtoA"),
    "edges2shoes": ("edges2shoes", "AtoB"),
    "night2day": ("night2day", "AtoB"),
    "day2night": ("night2day", "BtoA"),
}


@dataclass(frozen=True)
class Stacked:
    """Decodes a sample's pictures, input first, as one uint8 [size, size, 3 x pictures]."""

    size: int
    a_to_b: bool = True

    def __call__(self, sample: Sample) -> np.ndarray:
        pictures = [read_image(file) for file in sample.files]
        if len(pictures) == 1:
            width, height = pictures[0].size
            if width <= height:
                raise UserError(
                    f"{sample.files[0]}: {width} x {height} px is not two pictures side by side"
                )
            halves = [
                pictures[0].crop((x, 0, x + width // 2, height)) for x in (0, width - width // 2)
            ]
            pictures = halves if self.a_to_b else halves[::-1]
        return np.concatenate([resized(picture, self.size) for picture in pictures], axis=2)


class Pix2PixData(TaskData):
    """Side-by-side pictures, or two folders matched by name.

    Args:
        dataset: The public set to download if there is no `root`. It also sets the direction.
        direction: Which of the left half or folder A, and the right half or folder B, is the input.
        folders: The names of the input's and the target's folders, as `sketch,photo`, or `halves`.
        size: The side that pictures are resized to.
        jitter: For training they are enlarged by this share, then cropped at random.
        flip: Whether half of the training pairs are mirrored.
    """

    def __init__(
        self,
        dataset: Literal[
            "facades", "sat2map", "map2sat", "edges2shoes", "night2day", "day2night"
        ] = "facades",
        direction: Literal["AtoB", "BtoA"] | None = None,
        size: int = 256,
        jitter: float = 0.117,
        flip: bool = True,
        folders: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if size < 32 or jitter < 0:
            raise UserError("--data.size must be at least 32, and --data.jitter at least 0.")
        if folders not in (None, HALVES) and len(set(str(folders).lower().split(","))) != 2:
            raise UserError(f"--data.folders must be two names, as sketch,photo, or {HALVES}.")
        self.folders = folders
        self.archive, usual = PRESETS[dataset]
        self.a_to_b = (direction or usual) == "AtoB"
        self.size, self.jitter, self.flip = size, jitter, flip

    @property
    def shareable(self) -> bool:
        return not self.root

    def download(self) -> Path:
        return download_archive(
            ARCHIVES.format(self.archive), cache_folder() / "data" / self.archive
        )

    def find(self, root: Path) -> list[Sample]:
        samples = find_pairs(root, self.a_to_b, self.folders if self.split_version > 1 else HALVES)
        files = samples[0].files
        halves = ("left half", "right half")[:: 1 if self.a_to_b else -1]
        source, target = halves if len(files) == 1 else (f.parent.relative_to(root) for f in files)
        say(f"Pairs    from {source} to {target} (see --data.direction)")
        return samples

    def split(self, samples: list[Sample]) -> dict[str, list[Sample]]:
        """Follow the folders. Without `test`, `val` serves as that; what is missing is held out.

        A `val` folder that is tiny beside the rest, as night2day's is, is filled up.
        """
        splits = split_by_folders(samples)
        if not splits["test"]:
            splits["test"], splits["val"] = splits["val"], []
        for name in ("test", "val"):
            have, rest = len(splits[name]), len(splits["train"])
            tiny = name == "val" and self.split_version > 1 and have < min(rest // 20, 50)
            if tiny or not have:
                count = min(max(rest // 10, 2, self.fewest_held_out(rest)), 200) - have
                splits["train"], held = hold_out(splits["train"], count)
                splits[name] += held
        return splits

    def decoder(self, split: str) -> Stacked:
        scale = 1 + self.jitter if split == "train" else 1
        return Stacked(round(self.size * scale), self.a_to_b)

    def finish(self, batch: Batch, training: bool) -> Batch:
        pairs = crop_and_flip(batch["data"], self.size, self.flip) if training else batch["data"]
        source, target = from_pixels(pairs).chunk(2, dim=1)
        return {"id": batch["id"], "input": source, "target": target}

    def generate(self, folder: Path) -> None:
        rng = np.random.default_rng(0)
        for split, count in {"train": 32, "val": 5, "test": 11}.items():
            (folder / split).mkdir(parents=True)
            for number in range(count):
                plan, house = _draw_house(rng)
                Image.fromarray(np.hstack([np.array(house), np.array(plan)])).save(
                    folder / split / f"{number}.png"
                )


class Pix2PixResultsData(TaskData):
    """A folder of `N_real_A`, `N_fake_B` and `N_real_B` pictures, all of it a test split.

    Args:
        size: The side that pictures are resized to.
    """

    def __init__(self, size: int = 256, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size

    def download(self) -> Path:
        raise UserError("Say where the results are, with --on FOLDER.")

    def find(self, root: Path) -> list[Sample]:
        return find_results(root)

    def split(self, samples: list[Sample]) -> dict[str, list[Sample]]:
        return {"test": samples}

    def decoder(self, split: str) -> Stacked:
        return Stacked(self.size)

    def finish(self, batch: Batch, training: bool) -> Batch:
        source, output, target = batch["data"].chunk(3, dim=3)
        return {"id": batch["id"], "input": source, "output": output, "target": target}

    def generate(self, folder: Path) -> None:
        folder.mkdir()
        rng = np.random.default_rng(0)
        for number in range(11):
            plan, house = _draw_house(rng)
            for part, picture in zip(
                RESULT_PARTS, (plan, ImageOps.posterize(house, 2), house), strict=True
            ):
                picture.save(folder / f"{number}_{part}.png")


def crop_and_flip(images: Tensor, size: int, flip: bool) -> Tensor:
    """Cut a random square from each of [B, H, W, C] and, with `flip`, mirror half of them."""
    count, height, width, _ = images.shape
    device = images.device
    span = torch.arange(size, device=device)
    rows = torch.randint(height - size + 1, (count, 1), device=device) + span
    columns = torch.randint(width - size + 1, (count, 1), device=device) + span
    if flip:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    each = torch.arange(count, device=device)
    return images[each[:, None, None], rows[:, :, None], columns[:, None, :]]


def _draw_house(rng: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """A made-up label map of a facade, and a picture of it."""
    plan = Image.new("RGB", (64, 64), "blue")
    house = Image.new("RGB", (64, 64), tuple(rng.integers((190, 150, 110), (230, 190, 150))))
    across, down = rng.integers(14, 28, size=2)
    for x in range(rng.integers(2, 10), 56, across):
        for y in range(rng.integers(2, 10), 54, down):
            ImageDraw.Draw(plan).rectangle((x, y, x + 8, y + 10), "orange")
            ImageDraw.Draw(house).rectangle((x, y, x + 8, y + 10), "darkslategrey", "white")
    return plan, house
