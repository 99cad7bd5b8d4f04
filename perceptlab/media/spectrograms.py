"""Mel spectrograms, on librosa's filters and equal to its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from perceptlab.errors import UserError

FLOOR = -100.0  # dB, which silence has
LOWEST_HZ = 20.0


@dataclass(frozen=True)
class Mel:
    """Turns samples into frames: the dB of each Slaney mel band, then the frame's level in dBFS.

    Attributes:
        rate: Samples per second.
        bands: Mel bands, from 20 Hz to half the rate.
        frame_rate: Frames per second.
        fft: The samples in each frame's Hann window.
    """

    rate: int = 32000
    bands: int = 128
    frame_rate: int = 128
    fft: int = 2048

    def __post_init__(self) -> None:
        if (
            min(self.rate, self.bands, self.frame_rate) < 1
            or self.rate % self.frame_rate
            or self.fft % 2
            or self.fft < self.rate // self.frame_rate
        ):
            raise UserError(
                "The sample rate must be a multiple of the frame rate, and the FFT even and at "
                "least as long as the step between frames."
            )

    @property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        return self.rate // self.frame_rate

    def for_librosa(self) -> dict[str, float]:
        """The arguments with which `librosa.feature.melspectrogram` gives the same bands."""
        sizes = {"n_fft": self.fft, "hop_length": self.hop, "n_mels": self.bands}
        return {"sr": self.rate, **sizes, "fmin": LOWEST_HZ}

    def __call__(self, samples: np.ndarray, centred: bool = True) -> Tensor:
        """[frames, bands + 1]. Centred frames see silence beyond the ends."""
        # librosa's `melspectrogram` takes twice as long, and most of a second more to import.
        signal = torch.from_numpy(np.pad(samples, self.fft // 2) if centred else samples)
        with torch.autocast("cpu", enabled=False):
            spectrum = torch.fft.rfft(signal.unfold(0, self.fft, self.hop) * self._window)
            power = spectrum.real.square() + spectrum.imag.square()
            return decibels(power @ self._filters)

    @cached_property
    def _window(self) -> Tensor:
        return torch.hann_window(self.fft)

    @cached_property
    def _filters(self) -> Tensor:
        from librosa.filters import mel

        bands = mel(sr=self.rate, n_fft=self.fft, n_mels=self.bands, fmin=LOWEST_HZ)
        mean_square = np.full(bands.shape[1], 2 / self.fft / float(self._window.square().sum()))
        return torch.from_numpy(np.column_stack([bands.T, mean_square])).float().contiguous()


def coloured(frames: Tensor) -> Image.Image:
    """A picture of frames, with the top 80 dB in colour."""
    from matplotlib import colormaps

    bands = frames[:, :-1].T.flip(0).float().numpy()
    rgba = colormaps["magma"]((bands - bands.max()) / 80 + 1, bytes=True)
    return Image.fromarray(rgba[..., :3]).resize((480, 128))


def decibels(power: Tensor) -> Tensor:
    """Power in dB, down to the floor."""
    return 10 * power.clamp(min=10 ** (FLOOR / 10)).log10()
