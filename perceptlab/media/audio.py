"""Reading the sound of any audio or video file, or of standard input, a second at a time."""

import itertools
import struct
import wave
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from perceptlab.errors import UserError
from perceptlab.media.files import STANDARD_INPUT
from perceptlab.media.tracks import Track
from perceptlab.storage import replacing

AUDIO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("wav", "wave", "w64", "flac", "ogg", "oga", "opus", "mp3", "mp2", "m4a", "m4b", "aac"),
        *("aif", "aiff", "aifc", "au", "caf", "wma", "amr", "ac3", "wv", "mka"),
        *("mp4", "m4v", "mov", "mkv", "webm", "avi", "wmv"),
        *("mpg", "mpeg", "ts", "3gp", "flv", "ogv"),
    )
)
# No playlists or scripts, whatever a file's suffix says: they would open other files and URLs.
CONTAINERS = "wav,w64,flac,ogg,mp3,mov,aac,aiff,au,caf,asf,amr,ac3,wv,matroska,avi,mpeg,mpegts,flv"
STATE_THEIR_LENGTH = ("flac", "aiff", "au", "mov")
UNKNOWN_SIZE = 0x7FFF0000  # recorders that stream put about this, or more, in a WAV header
LOWEST_RATE = 1000
HOTTEST = 32  # floats may pass their full scale of 1, but not by more than these 30 dB
INTEGER_SCALES = (2**15, 2**23, 2**31)
GLANCE = 20  # frames: floats that begin within ±1 are read only once


class DamageError(UserError):
    """A file was read to its end, but not all of it was sound."""


@dataclass(frozen=True)
class Sound:
    """Mono samples from -1 to 1."""

    samples: np.ndarray
    rate: int

    def save(self, path: Path) -> None:
        """Replace a 16-bit WAV file."""
        with replacing(path) as partial, wave.open(str(partial), "wb") as file:
            file.setparams((1, 2, self.rate, 0, "NONE", ""))
            file.writeframes((32767 * self.samples.clip(-1, 1)).round().astype(np.int16).tobytes())


def read_audio(path: Path, rate: int, most_seconds: int) -> np.ndarray:
    """A whole file as mono float32 samples."""
    seconds = []
    for second in stream_audio(path, rate):
        seconds.append(second)
        if len(seconds) > most_seconds:
            raise UserError(f"{path}: longer than the limit of {most_seconds // 60} minutes")
    return np.concatenate(seconds)


def stream_audio(path: Path, rate: int) -> Iterator[np.ndarray]:
    """Mono float32 samples, `rate` at a time, with silence wherever a player would be silent.

    A damaged file gives what it has, then an error: a `DamageError` if it was read to its end.
    """
    count, live = 0, path == STANDARD_INPUT
    try:
        with _open(path) as container:
            if not container.streams.audio:
                raise UserError(f"{path}: it has no sound track")
            track = Track(container)
            parts, stream, scale = iter(track), track.stream, 1
            floats = stream.codec_context is not None and stream.name.startswith("pcm_f")
            if floats and not live:
                first = list(itertools.islice(parts, GLANCE))
                parts = itertools.chain(first, parts)
                if not 0 < max((np.abs(a).max() for a in _arrays(first)), default=0) < 1:
                    scale = _full_scale(path)
            for samples in _regrouped(map(_mono, _seconds(parts, rate)), rate):
                samples = samples if scale == 1 else samples / scale
                if not np.isfinite(samples).all():
                    raise UserError(f"{path}: some samples are not numbers")
                if floats and (peak := np.abs(samples).max()) > HOTTEST:
                    raise UserError(
                        f"{path}: its samples reach {peak:.4g}, but floats should lie within ±1"
                    )
                count += len(samples)
                yield samples
            stated = float((stream.duration or 0) * (stream.time_base or 0))
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{path}: not readable as sound ({cause})") from error
    if not count:
        raise UserError(f"{path}: it holds no samples")
    heard = count / rate - track.lead + track.left_out
    short = track.kind in STATE_THEIR_LENGTH and heard < 0.98 * stated - 0.25
    if not live and (short or _is_cut_wav(path)):
        raise UserError(f"{path}: cut short after {count / rate:.1f} s")
    if track.damage:
        raise DamageError(f"{path}: {track.damage}")


class Resampler:
    """Changes the rate of a stream of mono samples."""

    def __init__(self, rate: int, new_rate: int) -> None:
        self._rate, self._resampler = rate, av.AudioResampler("flt", "mono", new_rate)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = self._rate
        parts = [part.to_ndarray()[0] for part in self._resampler.resample(frame)]
        return np.concatenate([samples[:0], *parts])


def _open(path: Path) -> InputContainer:
    options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file,pipe"}
    if live := path == STANDARD_INPUT:
        options |= {"analyzeduration": "1", "probesize": "4096"}
    return av.open("pipe:0" if live else path, "r", options=options)


def _arrays(parts: Iterable[av.AudioFrame | float]) -> Iterator[np.ndarray]:
    return (part.to_ndarray() for part in parts if isinstance(part, av.AudioFrame))


def _full_scale(path: Path) -> int:
    """1, or the range of the integers that were saved as floats without being divided by it."""
    peaks, whole = [], True
    with _open(path) as container:
        for samples in filter(np.any, _arrays(Track(container))):
            peaks.append(np.abs(samples).max())
            whole = whole and np.array_equal(samples, samples.round())
    if not peaks or np.median(peaks) < 1:  # one wild sample sets no scale
        return 1
    peak = max(peaks)
    if whole and 1 < peak <= HOTTEST:  # not loud floats, but very faint integers
        return INTEGER_SCALES[0]
    return next((scale for scale in INTEGER_SCALES if scale / 128 < peak <= 2 * scale), 1)


def _seconds(parts: Iterator[Any], rate: int) -> Iterator[np.ndarray]:
    """[samples, channels] for each second of a `Track`. Its format may change as it goes."""
    for form, alike in itertools.groupby(
        parts, lambda p: None if isinstance(p, float) else (p.rate, p.format.name, p.layout.name)
    ):
        if form is None:
            for left in range(round(sum(alike) * rate), 0, -rate):
                yield np.zeros((min(left, rate), 1), np.float32)
            continue
        if (old_rate := form[0]) < LOWEST_RATE:
            raise ValueError(f"a rate of {old_rate} Hz")
        resampler = av.AudioResampler("flt", rate=rate, frame_size=rate)
        for frame in itertools.chain(_merged(alike, old_rate // 4), [None]):
            for second in resampler.resample(frame):
                yield second.to_ndarray().reshape(second.samples, -1)


def _merged(frames: Iterator[av.AudioFrame], least: int) -> Iterator[av.AudioFrame]:
    """Frames of at least so many samples, but for the last: each call of a resampler is slow."""
    waiting = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        if frame.samples >= least and not waiting.samples:
            yield frame
            continue
        waiting.write(frame)
        if waiting.samples >= least and (merged := waiting.read()):
            yield merged
    if merged := waiting.read():
        yield merged


def _mono(channels: np.ndarray) -> np.ndarray:
    """The mean of the channels, with any that would cancel the loudest turned over."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    rows = channels.T.copy()  # several times faster to multiply
    products = np.einsum("is,js->ij", rows, rows)
    loudest = products.diagonal().argmax()
    signs = np.where(products[loudest] < -0.5 * products[loudest, loudest], -1, 1)
    return np.einsum("si,i->s", channels, (signs / len(signs)).astype(np.float32))


def _regrouped(blocks: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Blocks of exactly `size`, but for the last: a change of format leaves a short one."""
    rest = np.empty(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        if len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if len(rest):
        yield rest


def _is_cut_wav(path: Path) -> bool:
    with path.open("rb") as file:
        magic, size = struct.unpack("<4sI", file.read(8))
    return magic == b"RIFF" and path.stat().st_size < size < UNKNOWN_SIZE
