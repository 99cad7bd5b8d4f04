"""Described faces: Face2Text's JSON files, or a CSV of file and caption."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perceptlab.data.index import FileIndex
from perceptlab.data.samples import SPLIT_VERSION, Sample, split_in_name
from perceptlab.data.tables import TABLE_SUFFIXES, Row, find_header, read_table, read_text, word_key
from perceptlab.errors import UserError, bullets
from perceptlab.media.files import find_files
from perceptlab.media.images import IMAGE_SUFFIXES

COLUMNS = ("file", "caption")
ALIASES = {
    **dict.fromkeys(("filename", "file_name", "fname", "image", "path"), "file"),
    **dict.fromkeys(("description", "descriptions", "captions", "text"), "caption"),
}
MOST_CHARACTERS = 5000


@dataclass(frozen=True)
class Described(Sample):
    """A photo whose `label` is its descriptions, one to a line.

    Attributes:
        part: `train`, `val` or `test`, as its row or the name of its file says.
    """

    part: str = "train"

    @property
    def references(self) -> list[str]:
        """Its descriptions."""
        return self.label.split("\n")


def find_described(
    root: Path, images: Path | None, split_version: int = SPLIT_VERSION
) -> list[Described]:
    """The photos that a file describes, or the files below a folder, in the order of names."""
    lists = [root] if root.is_file() else _lists_below(root)
    index = FileIndex(images or (root.parent if root.is_file() else root), IMAGE_SUFFIXES)
    texts, missing = defaultdict(list), []
    for file in lists:
        for where, photo, caption, split in _read(file, split_version):
            part = split or split_in_name(file) or "train"
            if len(caption) > MOST_CHARACTERS:
                raise UserError(f"{where}: longer than the limit of {MOST_CHARACTERS} characters.")
            if any(map(str.isalnum, caption)):  # some of Face2Text's raw answers are empty
                try:
                    texts[index.name(photo, where, part), part].append(" ".join(caption.split()))
                except UserError as error:
                    missing.append(error)
    if missing:
        raise UserError(
            f"{len(missing)} descriptions have no photo. If the photos are elsewhere, "
            f"pass --data.images FOLDER.{bullets(missing, 20)}"
        )
    return [
        Described(name, (index.root / name,), "\n".join(lines), part)
        for (name, part), lines in sorted(texts.items())
    ]


def _lists_below(root: Path) -> list[Path]:
    """One file for each split. Face2Text ships its raw answers beside the cleaned ones."""
    files = find_files(root, (".json", *TABLE_SUFFIXES))
    files = [
        file
        for file in files
        if file.suffix.lower() == ".json" or find_header(read_text(file), COLUMNS, ALIASES)
    ] or files[:1]
    files = [file for file in files if not file.stem.lower().startswith("raw")] or files
    if any(split_in_name(file) == "train" for file in files):
        files = list(filter(split_in_name, files))
    first: dict[str, Path] = {}
    for file in files:
        if (other := first.setdefault(split_in_name(file) or "train", file)) != file:
            raise UserError(f"{other} and {file} both list captions. Name one of them as the data.")
    return files


def _read(file: Path, split_version: int) -> Iterator[tuple[str, str, str, str | None]]:
    """Each description's place, photo, text and split."""
    if file.suffix.lower() != ".json":
        for row in read_table(file, COLUMNS, ALIASES, split_version):
            for text in row.listed("caption") or [row["caption"]]:
                yield row.where, row["file"], text, row.split
        return
    try:
        records = json.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file} is not valid JSON: {error}.") from error
    if not isinstance(records, list):
        raise UserError(f"{file} does not hold a list of records.")
    for number, record in enumerate(records, 1):
        where, photo, described, split = f"{file}, record {number}", *_fields(record)
        split = Row(where, {"split": str(split or "")}, split_version).split
        for entry in described if isinstance(described, list) else [described]:
            text = _fields(entry)[1] if isinstance(entry, dict) else entry
            if not (isinstance(photo, str) and isinstance(text, str)):
                raise UserError(f"{where} needs a filename and a description, both as text.")
            yield where, photo, text, split


def _fields(record: Any) -> list[Any]:
    items = record.items() if isinstance(record, dict) else ()
    fields = {ALIASES.get(word_key(key), word_key(key)): value for key, value in items}
    return [fields.get(column) for column in (*COLUMNS, "split")]
