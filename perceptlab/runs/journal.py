"""Noting which results of `predict` are ours and whole, so that the same command can go on."""

import fcntl
import io
import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from perceptlab.console import say
from perceptlab.errors import UserError, bullets
from perceptlab.media.files import STANDARD_INPUT
from perceptlab.storage import short_hash

SUMMARY = Path()  # stands for all files together


@dataclass
class Entry:
    """What became of one input.

    Attributes:
        model: A hash of the model and its options.
        results: The `_stamp` of each result by its name, or None while it grows in its place.
        source: A hash of the input's state, once its results are whole.
    """

    model: str
    results: dict[str, str | None]
    source: str | None = None
    problems: Sequence[str] = ()
    note: Any = None

    def ours(self, out: Path) -> list[Path]:
        """The results that nobody has changed since."""
        return [out / n for n, stamp in self.results.items() if stamp in (None, _stamp(out / n))]


@dataclass
class Journal:
    """The state of one prediction. A task first `claim`s its results, then is `writing` them.

    Attributes:
        files: Each input, with the relative name that its results go by.
        staging: Where results are written before they move to `out`.
        earlier: What an interrupted command did with the same `model`.
        problems: A task's messages for the files that failed.
        notes: What a task needs of each file for its summaries, in JSON's types.
    """

    files: dict[Path, Path]
    out: Path
    staging: Path
    overwrite: bool = True
    model: str = ""
    earlier: dict[Path, Entry] = field(default_factory=dict)
    log: BinaryIO | None = None
    problems: dict[Path, Sequence[str]] = field(default_factory=dict)
    notes: dict[Path, Any] = field(default_factory=dict)

    def claim(self, suffixes: Sequence[str], summaries: Sequence[str] = ()) -> list[Path]:
        """Refuse if results with these names may not be written; else give the files left to do."""
        self._names = {f: [f"{name}{end}" for end in suffixes] for f, name in self.files.items()}
        self._sources = {file: _source(file, name) for file, name in self.files.items()}
        self._names[SUMMARY] = list(summaries)
        targets, stale = [], []
        for file, names in self._names.items():
            entry = self.earlier.get(file, Entry(self.model, {}))
            ours = entry.ours(self.out)
            unchanged = entry.source and entry.source == self._sources.get(file)
            if unchanged and len(ours) == len(entry.results):
                self.problems[file], self.notes[file] = entry.problems, entry.note
            else:
                targets += [self.out / name for name in names if self.out / name not in ours]
                stale += [self.out / n for n in names if self.out / n in ours]
        refuse_to_replace(targets, self.files, self.overwrite, "The results")
        for result in stale:
            result.unlink(missing_ok=True)
        if self.problems:
            say(f"{len(self.problems)} of {len(self.files)} files were done before the stop.")
        return [file for file in self.files if file not in self.problems]

    @contextmanager
    def writing(self, *files: Path, live: bool = False) -> Iterator[Path]:
        """Give the folder for some files' results. They are finished if the block ends well.

        Those of one batch finish together, so that later batches are the same after a stop.
        Results are noted before they appear in `out`, except `live` ones, which grow there.
        """
        folder = self.out if live else self.staging
        before = {file: {n: _stamp(folder / n) for n in self._names[file]} for file in files}
        if live:
            self._append({file: Entry(self.model, dict.fromkeys(before[file])) for file in files})
        sources: dict[Path, str] = {}
        try:
            yield folder
            sources = self._sources
        finally:
            entries = {}
            for file, old in before.items():
                new = {n: stamp for n in old if (stamp := _stamp(folder / n)) != old[n]}
                facts = sources.get(file), self.problems.get(file, ()), self.notes.get(file)
                entries[file] = Entry(self.model, {**new}, *facts)
            self._append(entries)
        if not live:
            self.publish(name for entry in entries.values() for name in entry.results)

    def publish(self, names: Iterable[str | Path]) -> None:
        """Move results from `staging` to `out`."""
        for name in names:
            (self.out / name).parent.mkdir(parents=True, exist_ok=True)
            (self.staging / name).replace(self.out / name)

    def failures(self) -> list[str]:
        """All `problems`, in the order of the files."""
        return [problem for file in self.files for problem in self.problems.get(file, ())]

    def _append(self, entries: dict[Path, Entry]) -> None:
        # Live sound cannot be described again, so its results are never ours to replace.
        line = {str(file): vars(entry) for file, entry in entries.items() if file != STANDARD_INPUT}
        if self.log and line:
            self.log.write(f"\n{json.dumps(line)}".encode())
            self.log.flush()


def read_journal(path: Path, model: str) -> dict[Path, Entry]:
    """The last entry of each input, if this model made it."""
    entries: dict[Path, Entry] = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError, TypeError):  # cut short by a kill, or of another release
            entries |= {Path(file): Entry(**entry) for file, entry in json.loads(line).items()}
    return {file: entry for file, entry in entries.items() if entry.model == model}


@contextmanager
def appending(path: Path, staging: Path) -> Iterator[BinaryIO]:
    """Open a journal for one process alone, with an empty staging folder.

    The journal outlasts the block only if there is something to go on with.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as log:
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"These files are being predicted into {path.parent}.") from None
        try:
            shutil.rmtree(staging, ignore_errors=True)  # left by a kill
            staging.mkdir()
            yield log
            log.truncate(0)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            if not log.seek(0, io.SEEK_END):
                path.unlink(missing_ok=True)


def refuse_to_replace(
    targets: Iterable[Path], inputs: Collection[Path], overwrite: bool, subject: str
) -> None:
    """No input is ever replaced, and nothing else unasked."""
    kept = {file.resolve() for file in inputs}
    if taken := [t for t in targets if t.exists() and (not overwrite or t.resolve() in kept)]:
        raise UserError(
            f"{subject} would replace these files. --overwrite allows that, except for inputs."
            f"{bullets(taken, most=5)}"
        )


def _stamp(result: Path) -> str:
    with suppress(OSError):
        stat = result.stat()
        return f"{stat.st_size} {stat.st_mtime_ns}"
    return ""


def _source(file: Path, name: Path) -> str:
    """Unlike its modification time, a file's change time cannot be copied or set back."""
    with suppress(OSError):
        stat = file.stat()
        return short_hash(str(name), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return ""
