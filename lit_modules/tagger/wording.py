"""A timeline in words: a paragraph, and subtitles."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from typing import TextIO

from lit_modules.tagger.timeline import SPEECH, Event, by_label, seconds_of, spoken

DESCRIBED, LISTED, QUOTED = 5, 8, 200  # sounds with a sentence, others by name, characters
LINE = 42  # characters of a subtitle, which has two lines
SRT_LOOK_ALIKES = str.maketrans("<>{}\\", "\u2039\u203a()/")  # SRT has markup, but no escapes


def describe(events: Sequence[Event], duration: float) -> str:
    """A few sentences that state what was detected, and nothing else."""
    sounds = by_label([event for event in events if event.label != SPEECH])
    speech = [event for event in events if event.label == SPEECH]
    usual = [label for label, alike in sounds.items() if not alike[0].rare]
    sentences = [f"The recording lasts {_span(duration)}."]
    for label in usual[:DESCRIBED]:
        sentences.append(f"{spoken(label).capitalize()} is heard {_when(sounds[label], duration)}.")
    if others := usual[DESCRIBED:]:
        sentences.append(f"Also heard: {_listed(list(map(spoken, others)))}.")
    if rare := [f"{spoken(k)} at {clock(v[0].start)}" for k, v in sounds.items() if v[0].rare]:
        sentences.append(f"Unusual in this recording: {_listed(rare)}.")
    if speech:
        sentences.append(f"Someone speaks {_when(speech, duration)}.")
        if said := next((event.text for event in speech if event.text), None):
            words = textwrap.shorten(said, QUOTED, placeholder="...")
            which = "first clear " if not speech[0].text else "first " * (len(speech) > 1)
            sentences.append(f'The {which}words are: "{words}"')
    return " ".join(sentences if events else [*sentences, "No sound was detected."])


class Subtitles:
    """Writes cues to an SRT and a WebVTT file, each at once."""

    def __init__(self, srt: TextIO, vtt: TextIO) -> None:
        self._srt, self._vtt, self._count = srt, vtt, 0
        self._later: list[tuple[float, float, str]] = []
        print("WEBVTT\n", file=vtt, flush=True)

    def add(self, start: float, end: float, text: str) -> None:
        """Write a cue. A long one becomes several, which share its time by their length."""
        self._write(until=start)
        self._later = sorted([*self._later, *_parts(start, end, text)])
        self._write(until=start)

    def finish(self) -> None:
        """Write the parts that waited for cues that might start before them."""
        self._write(until=float("inf"))

    def _write(self, until: float) -> None:
        while self._later and self._later[0][0] <= until:
            start, end, text = self._later.pop(0)
            self._count += 1
            times = f"{_stamp(start)} --> {_stamp(end)}"
            plain = text.translate(SRT_LOOK_ALIKES)
            print(
                self._count,
                times.replace(".", ","),
                plain,
                "",
                sep="\n",
                file=self._srt,
                flush=True,
            )
            print(times, html.escape(text, quote=False), "", sep="\n", file=self._vtt, flush=True)


def clock(seconds: float) -> str:
    """A time such as 4:05 or 1:04:05."""
    hours, rest = divmod(int(seconds), 3600)
    return f"{hours}:{rest // 60:02}:{rest % 60:02}" if hours else f"{rest // 60}:{rest % 60:02}"


def _parts(start: float, end: float, text: str) -> Iterator[tuple[float, float, str]]:
    lines = textwrap.wrap(" ".join(text.split()), LINE)
    parts = ["\n".join(lines[i : i + 2]) for i in range(0, len(lines), 2)]
    pace = (end - start) / max(1, sum(map(len, parts)))
    for part in parts:
        yield start, (start := start + pace * len(part)), part


def _stamp(seconds: float) -> str:
    whole, milliseconds = divmod(round(1000 * seconds), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{milliseconds:03}"


def _when(events: Sequence[Event], duration: float) -> str:
    total, first = seconds_of(events), clock(events[0].start)
    if total >= 0.95 * duration:
        return "throughout"
    if len(events) == 1:
        return f"at {first}, for {_span(total)}"
    times = "twice" if len(events) == 2 else f"{len(events)} times"
    return f"{times} from {first} on, for {_span(total)} in all"


def _span(seconds: float) -> str:
    if seconds < 0.5:
        return "under a second"
    size, unit = (
        (3600, "hour") if seconds >= 7200 else (60, "minute") if seconds >= 120 else (1, "second")
    )
    count = max(1, round(seconds / size))
    return f"{'about ' * (size > 1)}{count} {unit}{'s' * (count > 1)}"


def _listed(items: list[str]) -> str:
    *first, last = (
        items if len(items) <= LISTED else [*items[:LISTED], f"{len(items) - LISTED} more"]
    )
    return f"{', '.join(first)} and {last}" if first else last
