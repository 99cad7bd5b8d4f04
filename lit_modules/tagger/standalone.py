"""**Scoring a recording**, with `sr`, `n_fft`, `hop_length`, `n_mels` and `fmin` from
`melspectrogram`:

1. Read the samples as floats from -1 to 1. At another rate than `sr`, resample them as FFmpeg does
   by default: a sinc of 32 zero crossings, cut off at 0.97 of half the new rate (or at half the old
   one if that is less), under a Kaiser window of beta 9, with the ends mirrored. Other resamplers
   give other scores, as they treat the highest bands differently.
2. Average the channels, a second at a time. First turn over any channel whose dot product with the
   loudest is below -0.5 times that one's own, so that they do not cancel.
3. Add `n_fft` / 2 zeros at each end. Every `hop_length` samples, take the power spectrum of `n_fft`
   samples under a periodic Hann window. A frame's *bands* are its `n_mels` Slaney mel bands from
   `fmin` to `sr` / 2, as in librosa. Its *level* is 2 * sum(power) / (`n_fft` * sum(Hann ** 2)).
   Take 10 log10 of both, no lower than `floor_db`, and round to float16.
4. A window has `window_frames` frames. Fill up a shorter clip at its end with `floor_db`.
5. With S frames more than one window, there are 1 + round(2 S / `window_frames`) windows, and at
   least two if S is over 1. Their starts are evenly spread from 0 to S, and rounded. Halves round
   to even.
6. Drop each window whose highest level is more than `audible_db` below the highest of any window.
7. Pass the bands of the rest through `model.onnx`. A label's logit is the windows' mean, moved
   towards their maximum by the share `peak_weight`. It is heard from its entry in `thresholds` up.

These are the logits of `perceptlab evaluate`. Left out: the timeline and transcript of `perceptlab
predict`, files that libsndfile cannot read, and float files at the scale of integers.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from perceptlab.export.standalone.running import main, network, stored


def read_sound(file: Path, rate: int) -> np.ndarray:
    channels, old_rate = soundfile.read(file, dtype="float32", always_2d=True)
    if not len(channels):
        raise ValueError("it holds no samples")
    if old_rate != rate:
        channels = np.column_stack([resampled(x, old_rate, rate) for x in channels.T])
    seconds = []
    for second in np.split(channels, range(rate, len(channels), rate)):
        products = second.T @ second[:, np.square(second).sum(0).argmax()]
        seconds.append(np.where(products < -0.5 * products.max(), -second, second).mean(1))
    return np.concatenate(seconds)


def resampled(samples: np.ndarray, old_rate: int, rate: int) -> np.ndarray:
    up, down = (x // math.gcd(old_rate, rate) for x in (rate, old_rate))
    cutoff = min(0.97 * up / down, 1)
    half = math.ceil(16 / cutoff)
    offsets = np.arange(1 - half, half + 1) - np.arange(up)[:, None] / up
    filters = np.sinc(cutoff * offsets) * np.i0(9 * np.sqrt(1 - (offsets / half) ** 2))
    filters = (filters / filters[0].sum()).astype(np.float32)
    used = math.ceil((len(samples) - half) * up / down) * down // up
    mirrored = (len(samples) + half - used) // 2  # at the end: half of what FFmpeg still holds
    padded = np.pad(np.pad(samples, (0, mirrored), "symmetric"), (half - 1, 0), "reflect")
    spans = sliding_window_view(padded, 2 * half)
    result = np.empty(math.ceil(len(spans) * up / down), np.float32)
    for first in range(min(up, len(result))):
        start, phase = divmod(first * down, up)
        result[first::up] = spans[start::down] @ filters[phase]
    return result


def spectrogram(
    samples: np.ndarray, sr: int, n_fft: int, hop_length: int, n_mels: int, fmin: float
) -> np.ndarray:
    """The power of each frame's bands, and then of all of it: [frames, n_mels + 1]."""
    step, hz = np.log(6.4) / 27, np.fft.rfftfreq(n_fft, 1 / sr)
    top = 15 + np.log(sr / 2000) / step if sr > 2000 else 0.015 * sr / 2
    mels = np.linspace(0.015 * fmin, top, n_mels + 2)
    edges = np.where(mels < 15, mels / 0.015, 1000 * np.exp(step * (mels - 15)))
    bands = [np.interp(hz, e, [0, 2 / (e[2] - e[0]), 0]) for e in sliding_window_view(edges, 3)]
    hann = np.hanning(n_fft + 1)[:-1]
    filters = np.column_stack([*bands, np.full(len(hz), 2 / n_fft / np.square(hann).sum())])
    frames = sliding_window_view(np.pad(samples, n_fft // 2), n_fft)[::hop_length]
    parts = np.split(frames, range(1024, len(frames), 1024))
    return np.concatenate([abs(np.fft.rfft(part * hann)) ** 2 @ filters for part in parts])


def audible_windows(frames: np.ndarray, length: int, audible: float) -> list[np.ndarray]:
    spare = len(frames) - length
    count = max(1 + round(2 * spare / length), 1 + (spare > 1))
    windows = [frames[i : i + length] for i in np.linspace(0, spare, count).round().astype(int)]
    peak = max(window[:, -1].max() for window in windows)
    return [window[:, :-1] for window in windows if window[:, -1].max() >= peak - audible]


def predict(file: Path) -> dict[str, Any]:
    about = stored("preprocessing")
    mel, length, floor = about["melspectrogram"], about["window_frames"], about["floor_db"]
    power = spectrogram(read_sound(file, mel["sr"]), **mel)
    power = np.pad(power, ((0, max(0, length - len(power))), (0, 0))).clip(10 ** (floor / 10))
    frames = (10 * np.log10(power)).astype(np.float16).astype(np.float32)
    windows = audible_windows(frames, length, about["audible_db"])
    each = np.concatenate([network("model").run(None, {"bands": w[None]})[0] for w in windows])
    pooled = each.mean(0) + about["peak_weight"] * (each.max(0) - each.mean(0))
    logits = dict(zip(stored("labels"), pooled.tolist(), strict=True))
    return {
        "heard": [k for k, x in logits.items() if x >= about["thresholds"][k]],
        "logits": logits,
    }


if __name__ == "__main__":
    main(predict)
