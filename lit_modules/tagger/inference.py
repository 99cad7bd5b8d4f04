"""Describing users' recordings, with each result written as soon as it is known."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from torch import Tensor

from lit_modules.tagger.seconds import scored_seconds
from lit_modules.tagger.timeline import Timeline
from lit_modules.tagger.transcription import Whisper
from lit_modules.tagger.wording import Subtitles, clock, describe
from perceptlab.console import say
from perceptlab.errors import UserError
from perceptlab.media.audio import DamageError, stream_audio
from perceptlab.media.files import STANDARD_INPUT
from perceptlab.media.spectrograms import Mel
from perceptlab.storage import write_text

RESULTS = (".json", ".srt", ".vtt", ".txt")
BATCH = 16  # windows; live sound is scored one at a time


@dataclass
class Listener:
    """A tagger, and perhaps a Whisper model.

    Attributes:
        score: From frames [B, T, bands + 1] of `window` seconds to logits [B, labels].
    """

    score: Callable[[Tensor], Tensor]
    mel: Mel
    window: int
    labels: Sequence[str]
    thresholds: Sequence[float]
    whisper: Whisper | None

    def describe_file(self, file: Path, stem: Path, echo: bool) -> list[str]:
        """Write the `RESULTS` after `stem`, also for as much as a damaged or stopped file gave."""
        problems: list[UserError] = []

        def readable() -> Iterator[np.ndarray]:
            try:
                yield from stream_audio(file, self.mel.rate)
            except UserError as error:
                problems.append(error)

        def show(start: float, end: float, text: str) -> None:
            subtitles.add(start, end, text)
            if echo:
                say(f"{clock(start):>7}  {text}")

        batch = 1 if file == STANDARD_INPUT else BATCH
        seconds = scored_seconds(readable(), self.mel, self.window, self.score, batch)
        if not (first := next(seconds, None)):
            return list(map(str, problems))
        stem.parent.mkdir(parents=True, exist_ok=True)
        as_json, srt, vtt, txt = (Path(f"{stem}{suffix}") for suffix in RESULTS)
        with (
            srt.open("w", encoding="utf-8") as one,
            vtt.open("w", encoding="utf-8") as other,
            ThreadPoolExecutor(1) as worker,
        ):
            subtitles = Subtitles(one, other)
            whisper = self.whisper
            transcribe = (lambda samples: worker.submit(whisper, samples)) if whisper else None
            timeline = Timeline(self.labels, self.thresholds, self.mel.rate, transcribe, show)
            try:
                timeline.add(first)
                for second in seconds:
                    timeline.add(second)
            finally:  # Ctrl-C is how live sound ends
                timeline.finish()
                subtitles.finish()
                paragraph = describe(timeline.events, timeline.duration)
                write_text(as_json, _as_json(file, timeline, paragraph))
                write_text(txt, paragraph + "\n")
                say(f"{file}: {paragraph}")
        to_the_end = any(isinstance(problem, DamageError) for problem in problems)
        covered = "all the rest" if to_the_end else "the part before"
        return [f"{problem}; the results cover {covered}" for problem in problems]


def _as_json(file: Path, timeline: Timeline, paragraph: str) -> str:
    events = [
        {
            k: round(v, 3) if isinstance(v, float) else v
            for k, v in asdict(event).items()
            if v is not None
        }
        for event in timeline.events
    ]
    about = {"file": str(file), "duration": round(timeline.duration, 3), "description": paragraph}
    return json.dumps({**about, "events": events}, indent=2) + "\n"
