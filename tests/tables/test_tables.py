"""Tables as people save them: each file, and the rows or the error that it gives."""

import csv
import io
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import Corpus, DenseModel, Pipeline
from embeddings.errors import EmbeddingsWarning, InputError
from embeddings.text import Pattern
from tests.damage import SEEDED

WHOLE_LINES = Pipeline([Pattern(".+")])


def cells(text, *columns, format="csv", **options):
    """Tags are cells as they stand."""
    corpus = Corpus(io.StringIO(text), text=columns[0], tags=columns, format=format, **options)
    return [document.tags for document in corpus]


def texts(text, /, format="csv", **options):
    """Of the column that is found without being named."""
    corpus = Corpus(io.StringIO(text), format=format, pipeline=WHOLE_LINES, **options)
    return ["\n".join(map(str, lines)) for lines in corpus]


A, B = "one two three four five", "six, seven eight nine ten"
ROWS = f'1,{A}\n2,"{B}"\n'
LAYOUTS = {
    "semicolons beside decimal commas": f"x;story\n1,5;{A}\n2,5;{B}\n",
    "tabs, with as many commas": f"name\tthe, story\nLee,\t{A}\nKim\t{B}\n",
    "bars, as Excel is told": f"sep=|\nid|a,b\n1|{A}\n2|{B}\n",
    "a title": f"Survey\n\nid,story\n{ROWS}",
    "a title directly above": f"Survey\nid, story\n{ROWS}",
    "a title with a comma": f"Report, May\nid;story\n1;{A}\n2;{B}\n",
    "a title as wide, above a usual name": f"Report, May\nid,text\n{ROWS}",
    "a title as wide, that stands apart": f"Report, May\n\nid,story\n{ROWS}",
    "a title that is a usual name": f"Text\n\nid,text\n{ROWS}",
    "a padded title": f"Report,\n,\nid,story\n{ROWS}",
    "more title than table": "# a note\n" * 9 + f"id,text\n{ROWS}",
    "a title that is a usual name, above other names": f"Review\n\nid,story\n{ROWS}",
    "pandas' index": f",story\n{ROWS}",
    "an empty last column": f'story,\n{A},\n"{B}",\n',
    "a repeated header": f'id,story\n1,{A}\nid,story\n2,"{B}"\n',
    "a usual name as a value": f'kind,story\nreview,{A}\nreview,"{B}"\n',
    "a usual name among tags": f"tags;story\na|text;{A}\nb|c;{B}\n",
    "one column": f'story\n{A}\n"{B}"\n',
    "one column, unquoted": f"story\n{A}\n{B}\n",
    "one column, under a title": f"Posts, May\n\ntext\n{A}\n{B}\n",
    "single quotes": f"'id','story'\n'1','{A}'\n'2','{B}'\n",
    "single quotes where needed": f"id,story\n1,{A}\n2,'{B}'\n",
    "single quotes in one column": f"'story'\n'{A}'\n'{B}'\n",
    "a backslash before a comma": f"id,text\n1,{A}\n2," + B.replace(",", "\\,"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_delimiter_and_the_header_are_found(name):
    assert texts(LAYOUTS[name]) == [A, B]


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("x;y\n1,5;2,5\n4,5;5,5\n", {}, [["1,5", "2,5"], ["4,5", "5,5"]]),
        ("x,y\n1,a;b;c\n2,d;e;f\n", {}, [["1", "a;b;c"], ["2", "d;e;f"]]),
        ("x,y\n'a','Yes, it''s so'\n'b','no'\n", {}, [["a", "Yes, it's so"], ["b", "no"]]),
        ("x,y\na,'Tis so\nb,'no'\nc,'no'\n", {}, [["a", "'Tis so"], ["b", "'no'"], ["c", "'no'"]]),
        ('x,y\na,"C:\\dir\\"\nb,"y"\n', {}, [["a", "C:\\dir\\"], ["b", "y"]]),
        ("x:y\na:b,c\n", {"delimiter": ":"}, [["a", "b,c"]]),
        # Many TSV files quote nothing.
        ('x\ty\n1\t"Open\n2\t"Yes," I say\n', {}, [["1", '"Open'], ["2", '"Yes," I say']]),
        ('x\ty\n1\t"Open\n2\tb\n3\ta 5"\n', {}, [["1", '"Open'], ["2", "b"], ["3", 'a 5"']]),
        ('x\ty\n"a"\t"so "new" it is"\n', {}, [["a", '"so "new" it is"']]),
        ('x\ty\tz\n1\t"a\nb"\t2\n', {}, [["1", "a\nb"]]),
        ('x\ty\n1\t"a list:\n\tfirst\nend"\n', {}, [["1", "a list:\n\tfirst\nend"]]),
    ],
)
def test_cells_keep_their_marks(text, options, rows):
    assert cells(text, "x", "y", **options) == rows


def test_a_title_over_one_column_is_not_taken_for_its_header():
    text = "Survey of May\n\nremark\nall fine\ntoo slow\n"
    with pytest.raises(InputError, match="line 1 stands apart.*text='remark'"):
        texts(text)
    assert texts(text, text="remark") == texts("remark\n\nall fine\n\ntoo slow\n") == ["all fine", "too slow"]


def test_without_a_header():
    assert cells("1,5;2,5\n3,5;4,5\n", "1", "2", header=False) == [["1,5", "2,5"], ["3,5", "4,5"]]
    assert texts("a,b\nc\nd,e,f\n", header=False) == ["a,b", "c", "d,e,f"]


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"format": "tsv"}])
def test_a_late_delimiter_in_one_column_makes_no_title_of_the_rows_above(options):
    text = "remark\nfine\nok\ngood\nWell, yes\n"
    if "delimiter" in options:
        with pytest.raises(InputError, match="line 5"):
            texts(text, **options)
    else:
        assert texts(text, **options) == text.splitlines()[1:]


@settings(SEEDED, max_examples=60)
@given(
    st.lists(st.text('ab ,;|"\né').map(lambda text: f"x{text}y"), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read(stories, delimiter, quoting):
    rows = [[str(number), story] for number, story in enumerate(stories)]
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows([["id", "text"], *rows])
    assert cells(file.getvalue(), "id", "text") == rows


@pytest.mark.parametrize(("lines", "options"), [(3000, {}), (500_000, {"text": "story"})])
def test_a_huge_first_cell_does_not_hide_the_layout(lines, options):
    cell = "one; two.\n" * lines
    assert texts(f'key,story\na,"{cell}"\nb,short\n', **options) == [cell.strip(), "short"]


@pytest.mark.parametrize(("gap", "clean_rows"), [(",", 1), ("\t", 1), (",", 3000)])
@pytest.mark.parametrize("text", ['Sold as "new", in C:\\dir', 'a 5"', '"two\nlines"'])
def test_backslashes_before_quotes(gap, clean_rows, text):
    rows = [["k", "calm"]] * clean_rows + [["odd", text], ["last", "fine"]]
    lines = (gap.join('"' + c.replace('"', '\\"') + '"' for c in row) for row in [["id", "text"], *rows])
    assert cells("\n".join(lines), "id", "text") == rows


CSV_AROUND = 'id,text\n1,"two\nlines"\n{}\n3,c\n4,"d"\n5,e\n'
JSON_AROUND = '{{"text": "two\\nlines"}}\n\n\n{}\n{{"Text": "c"}}\n"d"\n["e"]\n'


@pytest.mark.parametrize(
    ("format", "text"),
    [
        *(("csv", CSV_AROUND.format(bad)) for bad in ["2", "2,too,many", '2,"open', '2,"closed" early']),
        *(("jsonl", JSON_AROUND.format(bad)) for bad in ['{"text": "cut', '{"x": 1}', "7", "[" * 100_000]),
    ],
    ids=range(8),
)
def test_a_malformed_row_is_named_or_skipped_alone(format, text):
    with pytest.raises(InputError, match="line 4: .*on_error='skip'"):
        texts(text, format, text="text")
    with pytest.warns(EmbeddingsWarning, match="Skipped 1 "):
        assert texts(text, format, text="text", on_error="skip") == ["two\nlines", "", "c", "d", "e"]


def test_rows_that_all_leave_a_quote_open_are_all_counted():
    with pytest.warns(EmbeddingsWarning, match="Skipped 20,000 "):
        assert cells("id,text\n" + 'a","b\n' * 20_000, "text", on_error="skip") == []


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1,first\n2,second\n", {}, "header=False"),
        ("1,2020,5,a b c\n2,2021,4,d e f\n", {}, "header=False"),
        ("id,story\n1,a\n", {"text": "body"}, "no column named 'body'.*'id', 'story'"),
        ("Report, May\n\nstory\none\ntwo\nthree\n", {}, "name one of its columns.*text="),
        ("text,text\na,b\n", {"text": "text"}, "2 columns named 'text'"),
        ("text,x\na,1\nb,2\nGrand total:,$3\n", {}, "line 4 looks like a row of totals"),
        ("text,x\na,1\nTOTAL,1\nFrom the ledger,\n", {}, "line 3 looks like a row of totals"),
    ],
)
def test_what_cannot_be_read_is_named(text, options, message):
    with pytest.raises(InputError, match=message):
        texts(text, **options)


@pytest.mark.parametrize("gap", [",", ", ", ";"])
@pytest.mark.parametrize("first", [1, 2, 4])
def test_baskets_are_no_table(gap, first):
    goods, pick = ["rye bread", "oat milk", "tea", "red apples", "salt", "rice"], random.Random(0)
    baskets = [goods[:first], *(pick.sample(goods, pick.randint(1, 6)) for _ in range(99))]
    with pytest.raises(InputError, match="format='lines'"):
        texts("".join(gap.join(basket) + "\n" for basket in baskets))


RECORDS = [{"id": 1, "text": A}, {"id": 2, "text": B}]
STORIES = [{"story": A}, {"story": B}]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"message": "All went well today", "data": RECORDS}, [A, B]),
        ({"schema": {"fields": [{"name": "id"}]}, "data": RECORDS}, [A, B]),
        ({"status": "ok", "count": 2, "results": STORIES}, [A, B]),
        ({"source": "web", "text": [A, B]}, [A, B]),
        ({"text": "a b", "replies": RECORDS}, ["a b"]),
        ({"tokens": ["a", "b"], "pos": ["N", "V"]}, ["a\nb"]),
        ({"story": A, "authors": [{"name": "Ann Lee"}]}, "rows under 'authors'.*text="),
    ],
    ids=range(7),
)
def test_a_json_object_is_told_by_its_shape(document, expected, indent):
    text = json.dumps(document, indent=indent)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            texts(text, "jsonl")
    else:
        assert texts(text, "jsonl") == expected


@pytest.mark.parametrize("depth", [150, 900, 100_000])
@pytest.mark.parametrize("layout", ["{0}\n{0}\n", "[{0}, {0}]"])
def test_deep_json_gives_our_error_wherever_the_cell_goes(tmp_path, run, depth, layout):
    row = '{"text": "a b", "x": 1, "deep": ' + "[" * depth + "1" + "]" * depth + "}"
    (path := tmp_path / "a.jsonl").write_text(layout.format(row))
    for options in ({}, {"text": "deep"}, {"tags": "deep"}, {"where": {"deep": 1}}, {"group_by": "deep"}):
        with pytest.raises(InputError, match="nested over 100 deep"):
            list(Corpus(path, **{"text": "text", **options}))
    DenseModel([([[1.0]], [0.0], "identity")]).save("f.emb")
    for flag in ("--tags", "--label"):
        assert "nested over 100 deep" in run(f"score f.emb a.jsonl {flag} deep", 1).err


@pytest.mark.parametrize(("name", "gap"), [("a.csv", ","), ("a.tsv", "\t")])
def test_written_text_stays_text_in_one_cell(tmp_path, run, name, gap):
    formulas = ["=1", "=1.5", "@2", " =1", "\r@a", "-1+1", "-²"]
    plain = ["x\r=1+1", "a;=1", 'q"\n,\t', "-1.5", "+3", "-1e-05", ""]
    rows = (json.dumps({"=tag": tag, "x": 1}) + "\n" for tag in formulas + plain)
    (tmp_path / "x.jsonl").write_text("".join(rows))
    DenseModel([([[1.0]], [0.0], "identity")]).save("f.emb")
    run(f"score f.emb x.jsonl --tags =tag -o {name}")
    with open(tmp_path / name, newline="", encoding="utf-8") as file:
        found = [row[0] for row in csv.reader(file, delimiter=gap)]
    assert found == [f"'{text}" for text in ["=tag", *formulas]] + plain
