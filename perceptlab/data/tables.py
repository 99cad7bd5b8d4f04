"""Reading text and CSV files as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from perceptlab.data.samples import SPLIT_VERSION, SPLIT_WORDS
from perceptlab.errors import UserError

TABLE_SUFFIXES = (".csv", ".tsv")
MOST_BYTES = 256 * 2**20
HEADER_WITHIN = 50  # lines
QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
LIST = re.compile(rf"[\[({{](?:[\s,]*+(?:{QUOTED}|np\.str_\({QUOTED}\)))*+[\s,]*+[\])}}]")
FILE_SUFFIX = re.compile(r'\w(\.[a-z]\w{1,3})"?$', re.MULTILINE)


@dataclass(frozen=True)
class Row:
    """A row's cells by column, and `where` it stands, for messages.

    Attributes:
        split_version: The rules that it is read by. Version 1 knows no lists and no splits.
    """

    where: str
    cells: dict[str, str]
    split_version: int = SPLIT_VERSION

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    @property
    def split(self) -> str | None:
        """The split that its column `split` names, if any."""
        if self.split_version == 1 or not self["split"]:
            return None
        if split := SPLIT_WORDS.get(word_key(self["split"])):
            return split
        raise UserError(
            f"{self.where}: the split is {self['split']!r}. Write train, val or test, "
            f"or give the column another name."
        )

    def listed(self, column: str) -> list[str] | None:
        """The texts in a cell that is a list, as pandas, NumPy and JSON write one."""
        if self.split_version == 1 or not LIST.fullmatch(self[column]):
            return None
        return [re.sub(r"\\(\W)", r"\1", text[1:-1]) for text in re.findall(QUOTED, self[column])]

    def number(self, column: str) -> float:
        """A cell as a finite number, with a decimal point or comma."""
        try:
            number = float(self[column].replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            number = float("nan")
        if not abs(number) < float("inf"):
            raise UserError(f"{self.where}: {column} is {self[column]!r}, which is not a number.")
        return number


def read_text(path: Path) -> str:
    """A file in UTF-8, UTF-16 or Windows' Western encoding."""
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"{path} is larger than the limit of {MOST_BYTES // 2**20} MB.")
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=10).best()
    if text is None:
        raise UserError(f"{path} is not text. Save it as UTF-8.")
    return str(text)


def read_table(
    path: Path,
    columns: Sequence[str],
    aliases: Mapping[str, str] | None = None,
    split_version: int = SPLIT_VERSION,
) -> list[Row]:
    """The rows below the first line that names all of `columns`, with their other columns too.

    Names are compared in lower case, and `aliases` gives the column for other names of it. Commas,
    semicolons, tabs or bars may separate the cells. Empty rows and repeated headers are left out.
    """
    text = read_text(path)
    if not (found := find_header(text, columns, aliases or {})):
        raise UserError(f"{path} has no header with the columns {' and '.join(columns)}.")
    delimiter, header, names = found
    if twice := [name for name in columns if names.count(name) > 1]:
        raise UserError(f"{path}, line {header}: two columns stand for {twice[0]}.")
    lines = io.StringIO(text, newline=None).readlines()[header:]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, start = [], 0
    try:
        for cells in reader:
            where, own = f"{path}, line {header + start + 1}", lines[start : reader.line_num]
            if split_version > 1 and "\n" in "".join(cells):
                _check_quotes(own, delimiter)
            cells, start = [cell.strip() for cell in cells], reader.line_num
            if any(cells) and _names(cells, aliases or {}) != names:
                if any(cells[len(names) :]):
                    raise UserError(
                        f"{where} has more cells than the header. "
                        f"Put quotes round a cell that holds {delimiter!r}."
                    )
                rows.append(Row(where, dict(zip(names, cells, strict=False)), split_version))
    except csv.Error as error:
        raise UserError(
            f"{path}, line {header + start + 1}: a quote opens here and is not closed ({error})."
        ) from error
    return rows


def _check_quotes(lines: list[str], delimiter: str) -> None:
    """Tell a cell with line breaks from an open quote, which swallows the rows below it."""
    next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    first, *rest = (FILE_SUFFIX.findall(line.lower().replace(delimiter, "\n")) for line in lines)
    if any(set(first) & set(suffixes) for suffixes in rest):
        raise csv.Error("the next lines name files of their own")


def find_header(
    text: str, columns: Sequence[str], aliases: Mapping[str, str]
) -> tuple[str, int, list[str]] | None:
    """The delimiter, line number and names of the first line that has all of `columns`."""
    lines = io.StringIO(text[:100_000], newline=None).readlines()
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if set(columns) <= set(names := _names(cells, aliases)):
                return delimiter, number, names
    return None


def folded(name: str) -> str:
    """A name without what differs between systems: case, the form of accents, and separators."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/")


def word_key(name: str) -> str:
    """A person's or a label's name as it is compared: also without regard to spaces against `_`."""
    return "_".join(folded(name).replace("_", " ").split())


def _names(cells: Sequence[str], aliases: Mapping[str, str]) -> list[str]:
    names = map(word_key, cells)
    return [aliases.get(name, name) for name in names]
