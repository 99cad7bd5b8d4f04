"""Joining a recording's seconds and words into events, and into cues in the order of time."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lit_modules.tagger.seconds import Second
from lit_modules.tagger.voice import Stretch, VoiceDetector

VOICE_LABEL = re.compile(r"speech|speak|talk|whisper|conversation|narrat|voice|yell|shout", re.I)
SPEECH = "speech"
HOLD = 2.0  # how far a logit may fall below its threshold before its event ends
LONGEST_CUE = 5  # seconds
MOST_WAITING = 8  # stretches that the tagging may be ahead of their transcription
RARE_COUNT, RARE_EVENTS = 2, 0.02  # a rare sound has at most so many events, or this share of all
RARE_TIME, RARE_FROM = 0.1, 30  # and this share of a recording of at least so many seconds


@dataclass
class Event:
    """A sound or some speech, from `start` to `end` in seconds."""

    label: str
    start: float
    end: float
    score: float | None = None
    text: str | None = None
    rare: bool = False


@dataclass
class Cue:
    """A subtitle: the labels heard throughout, or the words once they are known."""

    start: float
    end: float
    content: list[str] | Future[str]
    needs_words: bool = False


class Timeline:
    """Takes a recording second by second, and hands each cue to `show` as soon as it is settled.

    Args:
        transcribe: Starts on a stretch's words. Without it, speech is only marked.

    Attributes:
        events: Those so far. They are complete and in order after `finish`.
        duration: The seconds so far.
    """

    def __init__(
        self,
        labels: Sequence[str],
        thresholds: Sequence[float],
        rate: int,
        transcribe: Callable[[np.ndarray], Future[str]] | None,
        show: Callable[[float, float, str], None],
    ) -> None:
        self._labels, self._thresholds, self._rate = labels, np.array(thresholds), rate
        self._transcribe, self._show = transcribe, show
        self._voices = {label for label in labels if VOICE_LABEL.search(label)}
        self._detector, self._voiced_until = VoiceDetector(rate), -np.inf
        self._level = -np.inf
        self._open: dict[str, Event] = {}
        self._cue = Cue(0, 0, [])
        self._waiting: list[Cue] = []
        self.events: list[Event] = []
        self.duration = 0.0

    def add(self, second: Second) -> None:
        """Take the next second."""
        start, self.duration = self.duration, self.duration + len(second.samples) / self._rate
        detector, level_before, self._level = self._detector, self._level, second.level
        trails_off = detector.speaking and detector.under_way and second.level < level_before
        could_lead_in = not detector.speaking and level_before < second.level
        stretches = detector.hear(second.samples)
        # A tagger that has no word for speech takes it, and its quiet edges, for something else.
        misleading = not self._voices and (detector.speaking or trails_off)
        if misleading and could_lead_in and detector.settled < start:
            self._withdraw(start - 1)
        held = np.array([label in self._open for label in self._labels])
        heard = second.logits >= self._thresholds - HOLD * held
        if misleading:
            heard &= held
        for label, logit, now in zip(self._labels, second.logits, heard, strict=True):
            if not now:
                self._open.pop(label, None)
                continue
            if label not in self._open:
                self._open[label] = Event(label, start, start)
                self.events.append(self._open[label])
            event = self._open[label]
            event.end, event.score = self.duration, max(event.score or 0, float(expit(logit)))
        if self._voices & self._open.keys():
            self._voiced_until = self.duration
        if self._cue.content != list(self._open) or start - self._cue.start >= LONGEST_CUE:
            self._end_cue(start)
        self._cue.end = self.duration
        self._route(stretches)
        self._release(before=min(self._cue.start, detector.settled))

    def finish(self) -> None:
        """Wait for the last words, and flag the rare sounds."""
        self._end_cue(self.duration)
        self._route(self._detector.finish())
        self._release(before=np.inf)
        self.events.sort(key=lambda event: event.start)
        flag_rare(self.events, self.duration)

    def _withdraw(self, since: float) -> None:
        """Forget the events that began in the second before, whose cue is not yet shown."""
        for event in [event for event in self._open.values() if event.start >= since]:
            self.events.remove(self._open.pop(event.label))
            self._cue.content = list(self._open)

    def _end_cue(self, now: float) -> None:
        if self._cue.content:
            self._waiting.append(self._cue)
        self._cue = Cue(now, now, list(self._open))

    def _route(self, stretches: list[Stretch]) -> None:
        for stretch in stretches:
            if self._voices and self._voiced_until <= stretch.start:
                continue
            if self._transcribe:
                words, doubtful = self._transcribe(stretch.samples), not stretch.unmistakable
                self._waiting.append(Cue(stretch.start, stretch.end, words, needs_words=doubtful))
            elif not self._voices:
                self._waiting.append(Cue(stretch.start, stretch.end, [SPEECH]))
                self.events.append(Event(SPEECH, stretch.start, stretch.end))

    def _release(self, before: float) -> None:
        waiting = self._waiting
        waiting.sort(key=lambda cue: cue.start)
        while waiting and (cue := waiting[0]).start <= before:
            if isinstance(cue.content, list):
                self._show(cue.start, cue.end, f"[{', '.join(map(spoken, cue.content))}]")
            else:
                behind = sum(isinstance(cue.content, Future) for cue in waiting)
                if not (cue.content.done() or behind > MOST_WAITING or before == np.inf):
                    return
                if (words := cue.content.result()) or not cue.needs_words:
                    self.events.append(Event(SPEECH, cue.start, cue.end, text=words or None))
                    self._show(cue.start, cue.end, words or f"[{SPEECH}]")
            del waiting[0]


def spoken(label: str) -> str:
    """A label as it stands in a sentence."""
    return label.replace("_", " ").lower()


def by_label(events: Sequence[Event]) -> dict[str, list[Event]]:
    """Each label's events, with the label that is heard for longest first."""
    grouped: dict[str, list[Event]] = {}
    for event in events:
        grouped.setdefault(event.label, []).append(event)
    return dict(sorted(grouped.items(), key=lambda item: -seconds_of(item[1])))


def seconds_of(events: Sequence[Event]) -> float:
    """How long some events last together."""
    return sum(event.end - event.start for event in events)


def flag_rare(events: Sequence[Event], duration: float) -> None:
    """Mark the sounds that come seldom and briefly, in a recording long enough to tell."""
    most = max(RARE_COUNT, RARE_EVENTS * len(events))
    for alike in by_label(events).values() if duration >= RARE_FROM else []:
        if len(alike) <= most and seconds_of(alike) <= RARE_TIME * duration:
            for event in alike:
                event.rare = True
