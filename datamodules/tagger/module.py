"""Labelled sound clips for the tagger."""

from pathlib import Path
from typing import Any, Literal, cast

import numpy as np

from datamodules.tagger.clips import Clip, find_clips, hold_out_clips
from datamodules.tagger.windows import Spectrogram, WindowDataset
from perceptlab.data.module import TaskData
from perceptlab.data.samples import Sample
from perceptlab.downloads import download_zip
from perceptlab.errors import UserError
from perceptlab.media.audio import Sound
from perceptlab.media.spectrograms import Mel
from perceptlab.storage import cache_folder, write_csv

ESC50_URL = "https://github.com/karoldvl/ESC-50/archive/master.zip"
FSD_URL = "https://zenodo.org/record/3612637/files/FSDKaggle2019.{}?download=1"
TEST_SHARE, VAL_SHARE = 0.15, 0.1


class TaggerData(TaskData):
    """FSDKaggle2019, ESC-50, a CSV of `fname` and `labels`, or one folder per class.

    Args:
        dataset: The public set that is downloaded without `root`.
        fold: The fold that is the test split. By default the last, unless there are test clips.
        noisy: Train on FSDKaggle2019's noisy clips, and still validate on curated ones.
        val_share: The share of each label's training clips that is held out for validation. By
            default a tenth, or up to a fifth of a small set.
        rate: The samples per second that all sound is brought to.
        bands: The spectrogram's mel bands.
        frame_rate: Its frames per second.
        fft: The samples in each frame.
        window: The seconds that the model hears at once.
    """

    def __init__(
        self,
        dataset: Literal["fsdkaggle2019", "esc50", "esc10"] = "fsdkaggle2019",
        fold: int | None = None,
        noisy: bool = False,
        val_share: float | None = None,
        rate: int = 32000,
        bands: int = 128,
        frame_rate: int = 128,
        fft: int = 2048,
        window: int = 2,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if window < 1 or not (val_share is None or 0 < val_share < 1):
            raise UserError(
                "--data.window must be at least 1, and --data.val_share between 0 and 1."
            )
        self.public, self.fold, self.noisy, self.val_share = dataset, fold, noisy, val_share
        self.spectrogram = {"rate": rate, "bands": bands, "frame_rate": frame_rate, "fft": fft}
        self.mel, self.window = Mel(**self.spectrogram), window

    @property
    def labels(self) -> list[str]:
        """The tags of the training split."""
        clips = cast(list[Clip], self.splits["train"].samples if "train" in self.splits else [])
        return sorted({tag for clip in clips for tag in clip.tags})

    def download(self) -> Path:
        if self.public != "fsdkaggle2019":
            return download_zip([ESC50_URL], cache_folder() / "data" / "esc50")
        home = cache_folder() / "data" / "fsdkaggle2019"
        for name in ("meta", "audio_train_curated", "audio_test"):
            download_zip([FSD_URL.format(f"{name}.zip")], home / name)
        if self.noisy:
            parts = [*(f"z0{number}" for number in range(1, 7)), "zip"]
            urls = [FSD_URL.format(f"audio_train_noisy.{part}") for part in parts]
            download_zip(urls, home / "audio_train_noisy")
        return home

    def find(self, root: Path) -> list[Sample]:
        clips = find_clips(root, self.noisy, self.split_version)
        downloaded = not (self.root or self.generated)
        return [clip for clip in clips if clip.esc10 or not (downloaded and self.public == "esc10")]

    def split(self, samples: list[Sample]) -> dict[str, list[Sample]]:
        """Follow the fold, or the tables and folders, and hold out what they leave open."""
        clips = cast(list[Clip], samples)
        train, val, test, noisy = (
            [clip for clip in clips if clip.part == part]
            for part in ("train", "val", "test", "noisy")
        )
        folds = sorted({clip.fold for clip in train} - {""}, key=float)
        if self.fold is not None and str(self.fold) not in folds:
            listed = ", ".join(folds) or "none"
            raise UserError(f"--data.fold is {self.fold}, but the data's folds are: {listed}.")
        if self.fold is not None or (len(folds) > 1 and not test):
            fold = folds[-1] if self.fold is None else str(self.fold)
            train, test = [c for c in train if c.fold != fold], [c for c in train if c.fold == fold]
        elif not test:
            train, test = hold_out_clips(train, self._share(train, TEST_SHARE))
        if not val:
            train, val = hold_out_clips(train, self.val_share or self._share(train, VAL_SHARE))
        if self.noisy and not noisy:
            raise UserError("--data.noisy needs a table with `noisy` in its name, and its clips.")
        return {"train": [*(noisy if self.noisy else train)], "val": [*val], "test": [*test]}

    def _share(self, clips: list[Clip], usual: float) -> float:
        return max(usual, self.fewest_held_out(len(clips)) / max(1, len(clips)))

    def decoder(self, split: str) -> Spectrogram:
        return Spectrogram(self.mel)

    def dataset(self, split: str) -> WindowDataset:
        length = self.window * self.mel.frame_rate
        return WindowDataset(self.splits[split], self.labels, length, random=split == "train")

    def generate(self, folder: Path) -> None:
        """Tones, chirps and ticks, alone and in pairs, in the competition's layout."""
        rng, time = np.random.default_rng(0), np.arange(12000) / 8000
        sounds = {
            "Hum": lambda pitch: np.sin(2 * np.pi * 200 * pitch * time),
            "Chirp": lambda pitch: np.sin(2 * np.pi * 2000 * pitch * time + 60 * np.sin(25 * time)),
            "Tick": lambda pitch: rng.normal(size=len(time)) * (time * pitch % 0.25 < 0.02),
        }
        for part, count in {"train_curated": 72, "train_noisy": 12}.items():
            (folder / part).mkdir(parents=True)
            table: dict[str, list[str]] = {"fname": [], "labels": []}
            for number in range(count):
                tags = rng.choice(list(sounds), 1 + (number % 4 == 0), replace=False)
                mix = 0.2 * np.sum([sounds[tag](rng.uniform(0.8, 1.2)) for tag in tags], axis=0)
                table["fname"].append(f"{part[6]}{number:07}.wav")
                table["labels"].append(",".join(tags))
                Sound(mix, 8000).save(folder / part / table["fname"][-1])
            write_csv(folder / f"{part}.csv", table)
