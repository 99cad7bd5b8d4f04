"""Reading a list of pairs in the format of LFW's `pairs.txt`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from perceptlab.data.samples import Sample
from perceptlab.data.tables import read_text, word_key
from perceptlab.errors import UserError, bullets

FOLDS = 10
Photo = tuple[str, int]  # a person's key, and the number that ends the file's name


@dataclass(frozen=True)
class Pair:
    """Two photos, the fold they belong to, and the line that names them."""

    first: Photo
    second: Photo
    fold: int
    line: int


def read_pairs(path: Path) -> list[Pair]:
    """Parse lines of `NAME N N` and `NAME N NAME N`.

    After a header `FOLDS N`, each fold is 2N lines in a row. Without one, the pairs are dealt to
    ten folds in turn.
    """
    rows = []
    header: list[int] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        cells = re.split(r"[\t,;]", line) if re.search(r"[\t,;]", line) else line.split()
        cells = [cell for cell in (cell.strip(' "') for cell in cells) if cell]
        numbers = [cell.isdecimal() and len(cell) < 10 for cell in cells]
        if len(cells) == 3 and all(numbers[1:]):
            rows.append((number, cells[0], cells[1], cells[0], cells[2]))
        elif len(cells) == 4 and numbers[1] and numbers[3]:
            rows.append((number, cells[0], cells[1], cells[2], cells[3]))
        elif cells and all(numbers) and not (rows or header):
            header = [int(cell) for cell in cells]
        elif cells and (rows or any(numbers)):  # anything else is a title or a heading
            raise UserError(
                f"{path}, line {number}: expected `NAME N N` or `NAME N NAME N`, "
                f"but found {line[:60]!r}."
            )
    if len(header) == 2 and len(rows) != 2 * header[0] * header[1]:
        raise UserError(f"{path} announces {2 * header[0] * header[1]} pairs, but has {len(rows)}.")
    if len(rows) < FOLDS:
        raise UserError(f"{path} has fewer than {FOLDS} pairs, or is not in UTF-8.")
    blocks = len(header) == 2 and header[0] > 1
    return [
        Pair(
            (word_key(a), int(i)),
            (word_key(b), int(j)),
            row // (2 * header[1]) if blocks else row % FOLDS,
            line,
        )
        for row, (line, a, i, b, j) in enumerate(rows)
    ]


def locate(pairs: Sequence[Pair], samples: Sequence[Sample], source: Path) -> list[tuple[int, int]]:
    """The positions of each pair's photos among the samples."""
    places: dict[Photo, list[int]] = {}
    for position, sample in enumerate(samples):
        if digits := re.search(r"[0-9]+$", sample.files[0].stem):
            places.setdefault((word_key(sample.label), int(digits[0])), []).append(position)
    problems = [
        f"line {pair.line}: {name} has {found} usable photos numbered {number}"
        for pair in pairs
        for name, number in (pair.first, pair.second)
        if (found := len(places.get((name, number), []))) != 1
    ]
    if problems:
        raise UserError(f"{source} does not match the photos.{bullets(problems, 10)}")
    return [(places[pair.first][0], places[pair.second][0]) for pair in pairs]
