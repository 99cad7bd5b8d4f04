"""Finding the stretches of speech in a stream, with Silero's voice activity detector."""

import functools
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import Any

import numpy as np

from perceptlab.media.audio import Resampler
from perceptlab.media.sessions import one_thread_session

RATE, FRAME, CONTEXT = 16000, 512, 64
STARTS, CONTINUES, CERTAIN = 0.5, 0.35, 0.9  # probabilities of speech
# In frames of 32 ms. Whisper hears at most 30 s at once.
PAUSE, MARGIN, FEWEST_CERTAIN, LONGEST = 22, 9, 8, 875
UNMISTAKABLE = 24  # certain frames: a sneeze can have 16


@dataclass
class Stretch:
    """Speech from `start`, in seconds, as samples at 16 kHz.

    Attributes:
        unmistakable: Whether it is speech even if no words are found in it.
    """

    start: float
    samples: np.ndarray
    unmistakable: bool

    @property
    def end(self) -> float:
        """When it ends."""
        return self.start + len(self.samples) / RATE


class VoiceDetector:
    """Takes a stream at `rate`, and keeps no more of it than the stretch under way.

    Attributes:
        speaking: Whether the latest samples held certain speech.
        under_way: Whether a stretch has begun, and no pause has ended it.
    """

    def __init__(self, rate: int) -> None:
        self._resample = Resampler(rate, RATE)
        self._state = [np.zeros((1, 1, 128), np.float32)] * 2
        self._unheard = np.zeros(CONTEXT, np.float32)
        self._frames: list[tuple[np.ndarray, float]] = []
        self._first, self._pause, self.under_way, self.speaking = 0, 0, False, False

    @property
    def settled(self) -> float:
        """The time before which no further stretch can start."""
        return self._first * FRAME / RATE

    def hear(self, samples: np.ndarray) -> list[Stretch]:
        """The stretches that end within these samples."""
        signal = np.concatenate([self._unheard, self._resample(samples)])
        count = (len(signal) - CONTEXT) // FRAME
        self._unheard = signal[count * FRAME :]
        if not count:
            return []
        frames = np.lib.stride_tricks.sliding_window_view(signal, CONTEXT + FRAME)[::FRAME]
        inputs = {"input": frames.copy(), "h": self._state[0], "c": self._state[1]}
        chances, *self._state = _silero().run(["speech_probs", "hn", "cn"], inputs)
        self.speaking = (chances >= CERTAIN).sum() >= FEWEST_CERTAIN // 2
        ended = []
        for frame, chance in zip(frames, chances.ravel(), strict=True):
            self._frames.append((frame[CONTEXT:], chance))
            self.under_way |= chance >= STARTS
            self._pause = 0 if chance >= CONTINUES else self._pause + 1
            if not self.under_way:
                self._take(max(0, len(self._frames) - MARGIN))
            elif self._pause >= PAUSE:
                ended += self._take(len(self._frames) - PAUSE + MARGIN)
                self.under_way = False
            elif len(self._frames) >= LONGEST:  # cut where speech is least likely
                late = [chance for _, chance in self._frames[LONGEST // 2 :]]
                ended += self._take(LONGEST // 2 + int(np.argmin(late)))
        return ended

    def finish(self) -> list[Stretch]:
        """The stretch that the end of the stream cuts off, if there is one."""
        return self._take(len(self._frames))

    def _take(self, count: int) -> list[Stretch]:
        """Let go of the first frames, and give them as a stretch if they are speech for certain."""
        start, taken, self._frames = self.settled, self._frames[:count], self._frames[count:]
        self._first += count
        if (certain := sum(chance >= CERTAIN for _, chance in taken)) < FEWEST_CERTAIN:
            return []
        samples = np.concatenate([frame for frame, _ in taken])
        return [Stretch(start, samples, certain >= UNMISTAKABLE)]


@functools.cache
def _silero() -> Any:
    # By its path, since importing the package would set PyTorch to one thread.
    model = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return one_thread_session(str(model))
