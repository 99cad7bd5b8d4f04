"""Score and time the tagger's `predict` on long recordings that are built from held-out clips.

    python -m benchmarks.listening RUN [--speech FOLDER] [--split val]

FOLDER holds NAME.wav beside NAME.txt, and is compared with the same Whisper model called directly.
"""

import argparse
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
from torchmetrics.functional import text as text_metrics

import perceptlab
from perceptlab.console import show_table
from perceptlab.media.audio import read_audio
from perceptlab.metrics.tagging import f1
from perceptlab.runs.loading import build_data

RATE, SECONDS = 32000, 600
AUDIBLE = 30  # dB below a clip's loudest 50 ms, down to which it counts as sounding


def mixture(clips: list[tuple[np.ndarray, int]], labels: int, seed: int) -> tuple[np.ndarray, ...]:
    """Clips at random times, a quarter of them overlapping, and the labels sounding each second."""
    rng, tick = np.random.default_rng(seed), RATE // 20
    samples, at = np.zeros(SECONDS * RATE, np.float32), 0
    truth = np.zeros((SECONDS * 20, labels), bool)
    while at < 20 * (SECONDS - 10):
        clip, label = clips[rng.integers(len(clips))]
        ticks = clip[: len(clip) // tick * tick].reshape(-1, tick)[:200]
        samples[at * tick : at * tick + ticks.size] += ticks.ravel() / 2
        power = np.square(ticks).mean(1)
        truth[at : at + len(ticks), label] |= power > power.max() / 10 ** (AUDIBLE / 10)
        gap = rng.integers(-50, -10) if rng.random() < 0.25 else rng.integers(20, 100)
        at = max(0, at + len(ticks) + int(gap))
    return samples, truth.reshape(SECONDS, 20, labels).max(1)


def heard(timeline: dict[str, Any], labels: list[str]) -> np.ndarray:
    """The labels that a timeline has in each second."""
    found = np.zeros((SECONDS, len(labels)), bool)
    for event in timeline["events"]:
        if event["label"] in labels:
            found[
                int(event["start"]) : int(np.ceil(event["end"])), labels.index(event["label"])
            ] = 1
    return found


def word_error_rate(said: str, truth: str) -> float:
    """The edit distance in lower-case words, over the true words."""
    ours, theirs = (" ".join(re.findall(r"[a-z']+", text.lower())) for text in (said, truth))
    return float(text_metrics.word_error_rate(ours, theirs))


def transcript(timeline: dict[str, Any]) -> str:
    """All words of a timeline."""
    return " ".join(event.get("text", "") for event in timeline["events"]).strip()


def speech_rows(run: str, folder: Path, clips: list[np.ndarray]) -> list[list[object]]:
    """Word error rates of Whisper alone, of `predict` on each file, and between other sounds."""
    import transformers

    model, files = perceptlab.load(run), sorted(folder.glob("*.wav"))
    truth = " ".join(file.with_suffix(".txt").read_text() for file in files)
    whisper: Any = transformers.pipeline(
        "automatic-speech-recognition", f"openai/{model.model.hparams['asr']}"
    )
    direct = " ".join(whisper(read_audio(file, 16000, 30))["text"] for file in files)
    parts, rng = [], np.random.default_rng(0)
    for file in files:
        for _ in range(SECONDS // len(files) // 6):
            parts += [clips[rng.integers(len(clips))], np.zeros(rng.integers(2 * RATE), np.float32)]
        parts.append(read_audio(file, RATE, 30))
    said = {
        "Whisper called directly": direct,
        "predict, file by file": " ".join(map(transcript, model.predict(files))),
        "predict, between other sounds": transcript(model.predict((np.concatenate(parts), RATE))),
    }
    rows: list[list[object]] = [[f"WER of {k}", word_error_rate(v, truth)] for k, v in said.items()]
    others = transcript(model.predict((np.concatenate(clips), RATE)))
    return [*rows, ["words written for all the other sounds", len(others.split())]]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--speech", type=Path)
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    model: Any = perceptlab.load(args.run, asr="none")
    data, labels = build_data(model.settings), model.model.labels
    data.load([args.split])
    samples = data.splits[args.split].samples
    clips = [(read_audio(s.files[0], RATE, 60), labels.index(s.label)) for s in samples]

    recording, truth = mixture(clips, len(labels), seed=0)
    began = time.perf_counter()
    found = heard(model.predict((recording, RATE)), labels)
    rows: list[list[object]] = [
        ["times real time", SECONDS / (time.perf_counter() - began)],
        ["one-second segment F1", f1(found, truth)],
        ["precision", float(truth[found].mean())],
        ["recall", float(found[truth].mean())],
    ]
    white = np.random.default_rng(0).normal(size=SECONDS * RATE)
    spectrum = np.fft.rfft(white)
    pink = np.fft.irfft(spectrum / np.sqrt(np.arange(len(spectrum)) + 20 * SECONDS))
    quiet = {"silence": 0 * white, "white noise": white, "pink noise": pink / pink.std()}
    for name, noise in quiet.items():
        events = model.predict((noise * 10 ** (-50 / 20), RATE))["events"]
        rows.append([f"events in {name}{' at -50 dBFS' * bool(noise.any())}", len(events)])
    if args.speech:
        rows += speech_rows(args.run, args.speech, [clip for clip, _ in clips])
    show_table(["ten minutes", "result"], rows)


if __name__ == "__main__":
    main()
