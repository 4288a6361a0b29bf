import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings.errors import EmbeddingsWarning, InputError
from embeddings.io.tables.matrix_reader import Rows
from embeddings.io.tables.open_table import ReadOptions, open_table
from embeddings.io.tables.table_writer import prediction_writer


def read(text, *wanted, **options):
    with open_table(io.StringIO(text), ReadOptions(**options), wanted) as table:
        return table, [cells for _, cells in table.rows(list(map(table.find, wanted or table.columns)))]


@pytest.mark.parametrize(
    ("text", "delimiter", "columns"),
    [
        ("x;label\n1,5;a\n2,5;b\n", ";", ["x", "label"]),
        ("x;y;z\n1,5;2,5;3,5\n4,5;5,5;6,5\n", ";", ["x", "y", "z"]),
        ("Survey\n\nx;label\n1,5;a\n2,5;b\n3,5;c\n", ";", ["x", "label"]),
        ("x\tlabel\n1,5\ta\n2,5\tb\n", "\t", ["x", "label"]),
        ("name, full\tplace, city\nLee, A\tRome, I\n", "\t", ["name, full", "place, city"]),
        ("id,topics\n1,a;b;c\n2,d;e;f\n", ",", ["id", "topics"]),
        ("Report, May\nid;name\n1;a\n2;b\n", ";", ["id", "name"]),
        ("Report,,\n,,\nid,name,age\n1,a,3\n", ",", ["id", "name", "age"]),
        ("sep=|\nid|a,b\n1|c,d\n", "|", ["id", "a,b"]),
    ],
)
def test_the_delimiter_and_the_header_are_found(text, delimiter, columns):
    table, _ = read(text)
    assert (table.delimiter, table.columns) == (delimiter, columns)


def test_decimal_commas_without_a_header():
    assert read("1,5;2,5\n3,5;4,5\n", header=False)[1] == [["1,5", "2,5"], ["3,5", "4,5"]]


def test_one_column_of_prose_is_not_split_at_its_commas():
    assert read("remark\nWell, yes\nNo, thanks\nSo, then\n")[1] == [
        ["Well, yes"],
        ["No, thanks"],
        ["So, then"],
    ]


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    st.lists(st.text('ab ,;|"\né').map(str.strip), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read(texts, delimiter, quoting):
    rows = [[str(number), text] for number, text in enumerate(texts)]
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows([["id", "text"], *rows])
    assert read(file.getvalue(), "id", "text")[1] == rows


@pytest.mark.parametrize("lines", [100_000, 500_000])
def test_a_huge_first_cell_does_not_hide_the_layout(lines):
    cell = "one; two.\n" * lines
    assert read(f'key,story\na,"{cell}"\nb,short\n')[1] == [["a", cell], ["b", "short"]]


def test_a_tsv_that_quotes_nothing_keeps_its_quotes():
    rows = [["1", '"Open only'], ["2", '"Yes," she said'], ["3", 'a 5" nail']]
    assert read("id\ttext\n" + "".join("\t".join(row) + "\n" for row in rows))[1] == rows


@pytest.mark.parametrize("bad", ["2", "2,too,many", '2,"never closed', '2,"closed" early'])
def test_a_malformed_row_is_named_or_skipped_alone(bad):
    text = f'id,text\n1,"two\nlines"\n{bad}\n3,c\n4,"d"\n5,e\n'
    with pytest.raises(InputError, match="line 4: .*on_error='skip'"):
        read(text, "text")
    table, rows = read(text, "text", on_error="skip")
    assert (rows, table.skipped) == ([["two\nlines"], ["c"], ["d"], ["e"]], 1)


def test_rows_that_all_leave_a_quote_open_are_all_counted():
    table, rows = read("id,text\n" + 'a","b\n' * 50_000, "text", on_error="skip")
    assert (rows, table.skipped) == ([], 50_000)


@pytest.mark.parametrize("bad", ['{"text": "cut', '{"other": 1}', "7", "[" * 100_000])
def test_a_malformed_json_line_is_named_or_skipped(bad):
    text = f'{{"text": "a"}}\n\n{bad}\n{{"Text": "b"}}\n'
    with pytest.raises(InputError, match="line 3"):
        read(text, "text")
    table, rows = read(text, "text", on_error="skip")
    assert (rows, table.skipped) == ([["a"], ["b"]], 1)


def test_a_json_array_is_a_table():
    assert read('[\n {"text": "a"},\n {"text": "b"}\n]', format="jsonl")[1] == [["a"], ["b"]]


def test_a_missing_header_or_column_is_named():
    with pytest.raises(InputError, match="header=False"):
        read("1,first\n2,second\n")
    with pytest.raises(InputError, match="no column named 'body'.*'id', 'story'"):
        read("id,story\n1,a\n", "body")
    with pytest.raises(InputError, match="2 columns named 'text'"):
        read("text,text\na,b\n", "text")


@pytest.mark.parametrize("gap", ",\t")
@pytest.mark.parametrize("clean_rows", [1, 3000])
@pytest.mark.parametrize("text", ['Sold as "new", in C:\\dir', 'a 5"', '"two\nlines"'])
def test_backslashes_before_quotes(gap, clean_rows, text, caplog):
    rows = [["k", "calm"]] * clean_rows + [["odd", text], ["last", "fine"]]
    lines = (
        gap.join('"' + cell.replace('"', '\\"') + '"' for cell in row) for row in [["id", "text"], *rows]
    )
    with caplog.at_level("INFO", "embeddings"):
        assert read("\n".join(lines), "id", "text")[1] == rows
    assert caplog.text.count("backslash") == 1


def test_other_quoting():
    assert read("id,text\n'a','Yes, it''s so'\n'b','no'\n")[1] == [["a", "Yes, it's so"], ["b", "no"]]
    assert read("id,text\na,'Tis so\nb,'no'\nc,'no'\n")[1][0] == ["a", "'Tis so"]
    assert read("id,text\na,x\nb,Yes\\, so\nc,y\n")[1][1] == ["b", "Yes, so"]
    assert read('id,text\na,"C:\\dir\\"\nb,"y"\n')[1] == [["a", "C:\\dir\\"], ["b", "y"]]
    assert read('id\ttext\n"a"\t"so "new" it is"\n"b"\t"y"\n', "id")[1] == [["a"], ["b"]]


@pytest.mark.parametrize(
    "text",
    [
        "name,x\na,1\nb,2\nGrand total:,$3\n",
        "x,name\n1,a\n3,Итого\n,From the ledger\n",
        '{"name": "a", "x": 1}\n{"name": "Total", "x": 1}\n',
    ],
)
def test_a_row_of_totals_is_refused_in_any_format(text):
    with pytest.raises(InputError, match="row of totals"):
        read(text, "x")


def test_totals_without_a_label_are_told_by_their_sums():
    rows = [(n, n * n) for n in range(1, 9)] + [(36, 204)]
    text = "x,y\n" + "".join(f"{x},{y}\n" for x, y in rows)
    with pytest.warns(EmbeddingsWarning, match="line 10, a row of"), open_table(io.StringIO(text)) as table:
        (numbers := Rows(table)).select(None)
        numbers.whole()


@pytest.mark.parametrize(("name", "gap"), [("a.csv", ","), ("a.tsv", "\t")])
def test_written_text_stays_text_in_one_cell(tmp_path, name, gap):
    cells = ["x\r=1+1", " =1", "\r@a", "a;=1", 'q"\n,\t', "-1.5", ""]
    with prediction_writer(str(tmp_path / name), False) as write:
        write([("=tag", cells)])
    with open(tmp_path / name, newline="") as file:
        found = [cell for (cell,) in csv.reader(file, delimiter=gap)]
    assert found == ["'=tag", cells[0], "' =1", "'\r@a", *cells[3:]]
