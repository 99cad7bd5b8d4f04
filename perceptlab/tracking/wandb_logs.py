"""W&B's `.wandb` logs, which name the files of tables and checkpoints by their absolute paths.

A log is a header, then blocks of frames. A frame is a checksum, a length, a kind, and a record or a
part of one.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from wandb.proto.wandb_internal_pb2 import Record  # type: ignore[attr-defined]

from perceptlab.storage import replacing

HEADER, BLOCK, FRAME = 7, 32768, struct.Struct("<IHB")
WHOLE, FIRST, MIDDLE, LAST = 1, 2, 3, 4


def read_records(log: bytes) -> Iterator[Record]:
    """The records, up to where a crash may have cut the log."""
    at, payload = HEADER, b""
    while (at := at + _padding(at)) + FRAME.size <= len(log):
        checksum, length, kind = FRAME.unpack_from(log, at)
        part = log[at + FRAME.size : (at := at + FRAME.size + length)]
        if checksum != zlib.crc32(bytes([kind]) + part):
            return
        payload += part
        if kind in (WHOLE, LAST):
            yield Record.FromString(payload)
            payload = b""


def has_ended(path: Path) -> bool:
    """Whether a log holds its run's exit, which a running or killed run has not written."""
    return any(record.HasField("exit") for record in read_records(path.read_bytes()))


def point_at_own_files(path: Path) -> None:
    """Have a log name the staged files of the folder that it is in now, and no other files."""
    log, staging = path.read_bytes(), path.absolute().parent.parent / "artifacts" / "staging"
    records, moved = list(read_records(log)), False
    for record in records:
        for entry in record.artifact.manifest.contents:
            own = str(staging / Path(entry.local_path).name)
            if entry.local_path not in ("", own):
                entry.local_path, moved = own, True
    if moved:
        with replacing(path) as partial:
            partial.write_bytes(framed(log[:HEADER], records))


def framed(header: bytes, records: Iterable[Record]) -> bytes:
    """A log of these records."""
    log = bytearray(header)
    for record in records:
        rest, begun = memoryview(record.SerializeToString()), False
        while rest or not begun:
            log += bytes(_padding(len(log)))
            room = BLOCK - len(log) % BLOCK - FRAME.size
            part, rest = bytes(rest[:room]), rest[room:]
            kind = (MIDDLE if rest else LAST) if begun else (FIRST if rest else WHOLE)
            log += FRAME.pack(zlib.crc32(bytes([kind]) + part), len(part), kind) + part
            begun = True
    return bytes(log)


def _padding(at: int) -> int:
    room = -at % BLOCK
    return room if room < FRAME.size else 0
