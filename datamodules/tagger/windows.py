"""Clips as spectrograms, and the windows of them that the tagger sees."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import Dataset

from datamodules.tagger.clips import Clip
from perceptlab.data.batches import batch_rng
from perceptlab.data.decoded import Decoded
from perceptlab.data.samples import Sample
from perceptlab.data.tables import word_key
from perceptlab.media.audio import read_audio
from perceptlab.media.spectrograms import FLOOR, Mel

MOST_SECONDS = 600
AUDIBLE = 20.0  # dB: a window whose peak is further below its clip's holds none of the sound


@dataclass(frozen=True)
class Spectrogram:
    """Decodes a clip as float16 [frames, bands + 1]."""

    mel: Mel

    def __call__(self, sample: Sample) -> np.ndarray:
        return self.mel(self.sound(sample)).half().numpy()

    def sound(self, sample: Sample) -> np.ndarray:
        """The clip's samples, at the spectrogram's rate."""
        return read_audio(sample.files[0], self.mel.rate, MOST_SECONDS)


class WindowDataset(Dataset[dict[str, Tensor]]):
    """Audible windows of clips: a random one of each, or all of them, half overlapping.

    A batch has their `frames`, and for each the position of its `clip` among `id` and `truth`.
    """

    def __init__(self, clips: Decoded, labels: list[str], length: int, random: bool) -> None:
        self.clips, self.length, self.random = clips, length, random
        self.truth = truth_table(cast(list[Clip], clips.samples), labels)

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, ids: list[int]) -> dict[str, Tensor]:
        rng = batch_rng(ids)
        windows, owners = [], []
        for position, i in enumerate(ids):
            frames = self.clips.array(i)
            if len(frames) < self.length:
                frames = np.pad(
                    frames, ((0, self.length - len(frames)), (0, 0)), constant_values=FLOOR
                )
            levels = torch.from_numpy(frames[:, -1].astype(np.float32))
            peaks = F.max_pool1d(levels[None], self.length, stride=1)[0].numpy()
            if self.random:
                starts = [rng.choice(np.flatnonzero(peaks >= peaks.max() - AUDIBLE))]
            else:
                count = 1 + round((len(peaks) - 1) / (self.length / 2))
                count = max(count, 1 + (len(peaks) > 2))
                spread = np.linspace(0, len(peaks) - 1, count).round().astype(int)
                starts = list(spread[peaks[spread] >= peaks[spread].max() - AUDIBLE])
            windows += [frames[start : start + self.length] for start in starts]
            owners += [position] * len(starts)
        return {
            "id": torch.tensor(ids),
            "frames": torch.from_numpy(np.stack(windows)),
            "clip": torch.tensor(owners),
            "truth": self.truth[ids],
        }


def truth_table(clips: list[Clip], labels: list[str]) -> Tensor:
    """Whether each clip has each label, as bool [clips, labels]."""
    keys = list(map(word_key, labels))
    tags = (set(map(word_key, clip.tags)) for clip in clips)
    return torch.tensor([[key in has for key in keys] for has in tags], dtype=torch.bool)
