"""Augmentation of batches of spectrograms, [B, frames, bands] in dB, on their device."""

import torch
from torch import Tensor

from perceptlab.media.spectrograms import FLOOR, decibels

NOISE_LEVELS = -75.0, -32.0  # dB of a band. White noise at -50 dBFS has about -36.
EMPTY_SHARE = 0.06  # of the windows hold nothing but that noise, and no label


def vary_levels(bands: Tensor, reach: float) -> Tensor:
    """Change each window's gain by up to `reach` dB, and tilt it by up to half as much."""
    return bands + reach * (_uniform(bands, -1, 1) + _uniform(bands, -0.5, 0.5) * _slope(bands))


def cut_off(bands: Tensor, share: float) -> Tensor:
    """Silence one end of a share of the windows, short of their loudest frame.

    In a long recording, that is how a window hears a sound that is starting or has just stopped.
    """
    places = torch.linspace(0, 1, bands.shape[1], device=bands.device)[:, None]
    loudest = (bands * 0.23).logsumexp(2, keepdim=True).argmax(1, keepdim=True) / bands.shape[1]
    edge = _uniform(bands, 0.2, 0.8)
    beyond = (places - edge) * (edge - loudest) > 0
    return bands.masked_fill(beyond & (_uniform(bands, 0, 1) < share), FLOOR)


def mix(bands: Tensor, truth: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Mixup as the ear has it: a share of the windows get another's power, and its labels too."""
    mixed = _uniform(bands, 0, 1) < share
    added = torch.where(mixed, bands.roll(1, 0) + _uniform(bands, -6, 0), FLOOR)
    return _together(bands, added), truth | (truth.roll(1, 0) & mixed[:, 0])


def add_faint_noise(bands: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Lay a noise floor of some colour under each window, and leave a few with nothing else."""
    level = _uniform(bands, *NOISE_LEVELS) + _uniform(bands, -12, 2) * _slope(bands)
    empty = _uniform(bands, 0, 1) < EMPTY_SHARE
    noise = level + 2.5 * torch.randn_like(bands)
    return _together(bands.masked_fill(empty, FLOOR), noise), truth & ~empty[:, 0]


def mask(bands: Tensor, share: float) -> Tensor:
    """SpecAugment (Park et al. 2019): blank up to `share` of the frames, and of the bands."""
    blank = bands.mean((1, 2), keepdim=True)
    for axis in (1, 2):
        places = torch.linspace(0, 1, bands.shape[axis], device=bands.device)
        distance = (places[:, None] if axis == 1 else places) - _uniform(bands, 0, 1)
        bands = torch.where(distance.abs() < _uniform(bands, 0, share / 2), blank, bands)
    return bands


def _together(first: Tensor, second: Tensor) -> Tensor:
    return decibels(10 ** (first / 10) + 10 ** (second / 10))


def _uniform(bands: Tensor, low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(len(bands), 1, 1, device=bands.device)


def _slope(bands: Tensor) -> Tensor:
    return torch.linspace(-1, 1, bands.shape[2], device=bands.device)
