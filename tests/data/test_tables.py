"""CSV files as people and spreadsheets save them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptlab.data.tables import read_table
from perceptlab.errors import UserError

cells = st.text('abé ,;"|\n', min_size=1).map(str.strip).filter(bool)


@given(
    rows=st.lists(st.tuples(cells, cells), max_size=5),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "sep=;\r\n", "My files, 2026\r\n\r\n"]),
)
def test_any_saved_form_gives_the_same_rows(tmp_path_factory, rows, delimiter, encoding, title):
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "table.csv"
    csv.writer(text, delimiter=delimiter).writerows([(" File Name", "LABELS"), ("", ""), *rows])
    path.write_bytes((title + text.getvalue()).encode(encoding))
    found = read_table(path, ["fname", "labels"], {"file_name": "fname"})
    assert [(row["fname"], row["labels"]) for row in found] == rows


@given(st.binary(max_size=60))
def test_any_bytes_give_rows_or_a_message(tmp_path_factory, junk):
    path = tmp_path_factory.getbasetemp() / "junk.csv"
    path.write_bytes(b"a,b\n" + junk)
    try:
        assert all(row.cells.keys() <= {"a", "b"} for row in read_table(path, ["a", "b"]))
    except UserError as error:
        assert "junk.csv" in str(error)


def test_a_cell_too_many_is_not_dropped(tmp_path):
    (tmp_path / "t.csv").write_text("fname,labels\na.wav,Bark,Meow\n")
    with pytest.raises(UserError, match="line 2 has more cells"):
        read_table(tmp_path / "t.csv", ["fname", "labels"])
