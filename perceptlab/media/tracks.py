"""A file's sound track as a player plays it: on the file's clock, and past any damage."""

import itertools
import re
from collections.abc import Iterator

import av
from av.container import InputContainer
from av.stream import Disposition

# Other containers have no clock: their time stamps are guesses. The last two count samples, so
# they leave no gap unless a part is lost, and their stamps mean nothing once the rate changes.
TIMED, COUNTED = ("mov", "matroska", "mpegts", "mpeg", "flv", "asf", "avi"), ("ogg", "flac")
RESTARTING = ("mpegts", "mpeg", "ogg")  # their clock may start anew anywhere
JITTER = 0.25  # seconds by which the stamps of an unbroken track may be off
NEW_CLOCK = 10  # seconds: a longer jump is a restart, unless the picture ran through it
# All gaps together may last so many seconds, and so many times the sound before them.
MOST_SILENCE, SILENCE_PER_SOUND = 3600, 10
MP3_TAG = re.compile(rb"ID3[\2-\4]\0.([\0-\x7f]{4})|APETAGEX|LYRICSBEGIN", re.DOTALL)


class Track:
    """The default sound track, as its frames and the seconds of silence between them.

    Attributes:
        kind: The container's format.
        lead: The seconds before the first sound.
        left_out: The seconds of gaps that were too long to believe.
        damage: What was wrong so far, in words.
    """

    def __init__(self, container: InputContainer) -> None:
        self._container, self.kind = container, container.format.name.split(",")[0]
        self.stream = max(
            container.streams.audio, key=lambda s: Disposition.default in s.disposition
        )
        self._films = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        self.lead = self.left_out = self._now = self._silence = self._filmed = 0.0
        self.damage, self._faults = "", 0

    def __iter__(self) -> Iterator[av.AudioFrame | float]:
        return self._on_time() if self.kind in (*TIMED, *COUNTED) else self._decoded()

    def _decoded(self) -> Iterator[av.AudioFrame | float]:
        """The frames, with silence in place of each packet that cannot be decoded."""
        film = self._films[:1] if self.kind in RESTARTING else []
        index, frame, failure, tag_end = self.stream.index, None, None, 0
        for packet in self._container.demux([self.stream, *film]):
            if film and packet.stream_index != index:
                self._filmed += _span(packet)
                continue
            if tag_end and 0 <= (packet.pos or 0) + packet.size <= tag_end and packet.size:
                continue  # a cover picture, say
            try:
                frames, error = self.stream.decode(packet), None
            except av.FFmpegError as raised:
                frames, error = [], raised
            for frame in frames:
                self._now += frame.samples / frame.rate
                yield frame
            if frames:
                continue
            # Where MP3 files were joined, their tags stand among the sound.
            if self.kind == "mp3" and (tag := MP3_TAG.search(bytes(packet))):
                size = sum(byte << 7 * i for i, byte in enumerate(reversed(tag[1] or b"")))
                tag_end = (packet.pos or 0) + tag.end() + size
            elif error:
                if (packet.pos or 0) >= tag_end:
                    self._note("damaged")
                failure, lost = error, min(_span(packet), JITTER)
                if frame:
                    self._now += lost
                    yield lost
        if failure and not frame:
            raise failure

    def _on_time(self) -> Iterator[av.AudioFrame | float]:
        """The same, with silence wherever the stamps run ahead of the sound."""
        start = self._container.start_time
        accompanied = self._films or len(self._container.streams.audio) > 1
        zero = start / av.time_base if accompanied and start is not None else None
        jitter, now, rate = 0.001 if self.kind == "flac" else JITTER, 0.0, 0
        counted = self.kind in COUNTED
        for part, after in itertools.pairwise(itertools.chain(self._decoded(), [None])):
            if not isinstance(part, av.AudioFrame):
                now += part or 0
                yield part or 0.0
                continue
            if counted and part.rate != (rate := rate or part.rate):
                jitter = float("inf")
            length, stamp = part.samples / part.rate, part.time
            if stamp is not None:
                zero = stamp if zero is None else zero
                gap = stamp - zero - now
                if abs(gap) > jitter and not _is_stray(stamp + length, after, gap):
                    silence = self._silence_for(gap, now)
                    self.lead = self.lead if now else silence
                    zero, now = zero + gap - silence, now + silence
                    if silence:
                        yield silence
            now += length
            yield part

    def _silence_for(self, gap: float, now: float) -> float:
        """The silence that a jump of the stamps stands for: none if the clock was only set anew."""
        if gap < 0 or (self.kind in RESTARTING and gap > NEW_CLOCK + max(0, self._filmed - now)):
            return 0.0
        if self._silence + gap > MOST_SILENCE + SILENCE_PER_SOUND * (now - self._silence):
            self._note(f"its clock jumps by {gap:.0f} s, which are left out,", now)
            self.left_out += gap
            return 0.0
        if now and self.kind in COUNTED:
            self._note("damaged", now)
        self._silence += gap
        self._now += gap
        return gap

    def _note(self, fault: str, when: float | None = None) -> None:
        self._faults += 1
        first = self.damage.split(" (")[0] or f"{fault} at {when or self._now:.1f} s"
        self.damage = first + f" ({self._faults} faults in all)" * (self._faults > 1)


def _span(packet: av.Packet) -> float:
    return max(0, packet.duration or 0) * float(packet.time_base or 0)


def _is_stray(end: float, after: av.AudioFrame | float | None, gap: float) -> bool:
    """Whether the next frame takes back most of a jump, so that only one stamp was wrong."""
    if not isinstance(after, av.AudioFrame) or after.time is None:
        return False
    return abs(after.time - end + gap) < abs(gap) / 2
