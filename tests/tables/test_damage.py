"""A table that is cut, or has a line added, dropped or changed, gives the right rows or our error."""

import contextlib
import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings.errors import InputError
from tests.damage import SEEDED
from tests.tables.test_tables import cells

TEXTS = st.lists(st.text('ab ,"é', max_size=8).map(lambda text: f"x{text}y"), min_size=6, max_size=10)


def delimited(rows, **dialect):
    csv.writer(file := io.StringIO(), lineterminator="\n", **dialect).writerows([["id", "text"], *rows])
    return file.getvalue().splitlines(True)


def json_lines(rows):
    return ["\n", *(json.dumps({"id": key, "text": text}) + "\n" for key, text in rows)]


WRITERS = {
    "csv": ("csv", delimited),
    "tsv": ("tsv", lambda rows: delimited(rows, delimiter="\t", quoting=csv.QUOTE_ALL)),
    "escaped": (
        "csv",
        lambda rows: delimited(rows, doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL),
    ),
    "jsonl": ("jsonl", json_lines),
}


def rows_of(lines, format):
    return cells("".join(lines), "id", "text", format=format)


@pytest.mark.parametrize("kind", WRITERS)
@settings(SEEDED, max_examples=30)
@given(TEXTS, st.data())
def test_damage_to_one_line_changes_no_other_row(kind, texts, data):
    (format, write), rows = WRITERS[kind], [[f"k{number}", text] for number, text in enumerate(texts)]
    lines, at = write(rows), data.draw(st.integers(2, len(rows)))
    assert rows_of(lines, format) == rows
    assert rows_of(lines[:at] + lines[at + 1 :], format) == rows[: at - 1] + rows[at:]
    stray, cut = (
        data.draw(st.text("ab ,;\t{}[", max_size=8)) + "\n",
        data.draw(st.integers(0, len(lines[at]))),
    )
    for changed, after in (
        ([*lines[:at], lines[at][:cut]], []),
        ([*lines[:at], stray, *lines[at:]], rows[at - 1 :]),
        ([*lines[:at], stray, *lines[at + 1 :]], rows[at:]),
    ):
        with contextlib.suppress(InputError):
            found = rows_of(changed, format)
            assert found[: at - 1] == rows[: at - 1] and found[len(found) - len(after) :] == after
            assert len(found) - (at - 1) - len(after) in (0, 1)


@settings(SEEDED, max_examples=20)
@given(TEXTS, st.sampled_from([None, 1]), st.data())
def test_a_cut_json_document_is_an_error(texts, indent, data):
    text = json.dumps({"data": [{"id": "k", "text": text} for text in texts]}, indent=indent)
    assert rows_of(text, "jsonl") == [["k", text] for text in texts]
    with pytest.raises(InputError):
        rows_of(text[: data.draw(st.integers(1, len(text) - 1))], "jsonl")
