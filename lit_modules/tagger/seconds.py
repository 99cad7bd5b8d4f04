"""Scoring a stream of sound one second at a time."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from perceptlab.media.spectrograms import FLOOR, Mel

SILENCE = -60.0  # dBFS: a second that never gets louder holds no event
MASKED = 25.0  # dB below the loudest second of a window


@dataclass
class Second:
    """A second's samples, fewer at the very end; its peak in dBFS; and each label's logit."""

    samples: np.ndarray
    level: float
    logits: np.ndarray


def scored_seconds(
    stream: Iterator[np.ndarray],
    mel: Mel,
    window: int,
    score: Callable[[Tensor], Tensor],
    batch: int,
) -> Iterator[Second]:
    """Each second with its highest logits in the windows that hold it.

    A window says nothing of a second that is silent, or much quieter than the rest of it. So events
    keep their edges, although the model hears `window` seconds at once.
    """
    open_seconds: deque[Second] = deque()
    windows = _windows(stream, mel, window)
    while some := list(itertools.islice(windows, batch)):
        frames = torch.stack([frames for frames, _ in some])
        for logits, (_, added) in zip(score(frames).float().cpu().numpy(), some, strict=True):
            open_seconds.extend(Second(*each, np.full_like(logits, -np.inf)) for each in added)
            heard_from = max(SILENCE, *(second.level - MASKED for second in open_seconds))
            for second in open_seconds:
                if second.level >= heard_from:
                    second.logits = np.maximum(second.logits, logits)
            if len(open_seconds) == window:
                yield open_seconds.popleft()
    yield from open_seconds


def _windows(
    stream: Iterator[np.ndarray], mel: Mel, window: int
) -> Iterator[tuple[Tensor, list[tuple[np.ndarray, float]]]]:
    """A window's frames for each second, with the seconds that are new in it and their levels."""
    recent: deque[Tensor] = deque(maxlen=window)
    before, added = np.zeros(mel.fft - mel.hop, np.float32), []
    for samples in stream:
        signal = np.concatenate([before, np.pad(samples, (0, mel.rate - len(samples)))])
        before = signal[mel.rate :]
        recent.append(frames := mel(signal, centred=False))
        first_own = min(mel.fft // mel.hop, len(frames)) - 1  # others reach into the second before
        added.append((samples, float(frames[first_own:, -1].max())))
        if len(recent) == window:
            yield torch.cat(list(recent)), added
            added = []
    if added:  # the recording is shorter than a window
        quiet = torch.full_like(recent[0], FLOOR)
        yield torch.cat([*recent, *[quiet] * (window - len(recent))]), added
