"""Writing files so that a crash at any moment leaves the old version or the new one."""

import csv
import hashlib
import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


def cache_folder() -> Path:
    """Where downloads and decoded data are kept. All of it can be made again."""
    return Path(os.environ.get("PERCEPTLAB_CACHE") or "~/.cache/perceptlab").expanduser()


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give a path beside `target` to write a file or folder to, then put that in its place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".partial-{target.name}")
    _remove(partial)
    try:
        yield partial
        for path in partial.rglob("*") if partial.is_dir() else [partial]:
            if path.is_file():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno and not error.filename:  # as when the disk is full
            error.filename = str(target)
        raise
    finally:
        _remove(partial)


def made_once(
    target: Path, make: Callable[[Path], object], whole: Callable[[Path], bool] = Path.exists
) -> Path:
    """Have `make` write `target` unless it is `whole`. Other processes wait, then share it."""
    if not whole(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".lock-{target.name}")):
            if not whole(target):
                _remove(target)
                with replacing(target) as partial:
                    make(partial)
    return target


def write_text(target: Path, text: str) -> None:
    """Replace a text file."""
    with replacing(target) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def write_page(target: Path, package: str, **facts: object) -> None:
    """Replace an HTML file with a package's `page.html`, in which all facts stay text."""
    import jinja2

    pages = jinja2.Environment(loader=jinja2.PackageLoader(package, "."), autoescape=True)
    write_text(target, pages.get_template("page.html").render(facts))


def write_csv(target: Path, columns: Mapping[str, Sequence[object]]) -> None:
    """Replace a CSV file, given by column."""
    write_rows(target, columns, zip(*columns.values(), strict=True))


def write_rows(target: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Replace a CSV file. Text that a spreadsheet would run as a formula gets a leading `'`."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    with (
        replacing(target) as partial,
        partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerows(map(inert, row) for row in itertools.chain([header], rows))


def file_hash(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short_hash(*parts: object) -> str:
    """Sixteen hex digits that stand for the parts' text."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
