"""Structure is read rightly or refused, and prose is read in silence."""

import json
import warnings

import pytest

from embeddings import Corpus, Pipeline
from embeddings.errors import FormatError, InputError
from embeddings.text import StripMarkup
from tests.corpus.samples import zipf_sentences

SENTENCES = [[f"{token}x" for token in tokens] for tokens in zipf_sentences(80) if len(tokens) > 3]
LINES = [" ".join(tokens) for tokens in SENTENCES]
RECORDS = [{"id": number, "text": line} for number, line in enumerate(LINES)]


def each_line(form):
    return "".join(form.format(line, number) + "\n" for number, line in enumerate(LINES))


def each_word(form, gap, end="\n"):
    tags = ["NN", "VB", "DT"]
    return "".join(gap.join(form.format(w, n, tags[n % 3]) for n, w in enumerate(s)) + end for s in SENTENCES)


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.txt", **settings):
        (tmp_path / name).write_text(content, "utf-8")
        return list(Corpus(tmp_path / name, **settings))

    return read


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        (each_line("<page>\n<text>{}</text>\n</page>"), "StripMarkup"),
        ('<doc id="1" title="A">\n' + each_line("{}") + "</doc>\n", "StripMarkup"),
        ("\\documentclass{article}\n" + each_line("{}"), "Extract the text"),
        (each_line("{1}\n00:00:01,000 --> 00:00:02,000\n{0}\n"), "Extract the text"),
        (each_line("{{'text': '{}'}}"), "Extract the text"),
        (each_line("{1}\t{0}"), "header=False"),
        (each_word("{1}\t{0}\t{2}\t_", "\n", "\n\n# next\n"), "CoNLL"),
        (each_word("{0} {2} B-NP", "\n", "\n\n"), "CoNLL"),
        (each_word("{0}/{2}", " "), "tags on its words"),
        (each_word("({2} {0})", " "), "tags on its words"),
    ],
    ids=range(10),
)
def test_structure_is_refused(read, text, mend):
    with pytest.raises(InputError, match=mend):
        read(text)
    assert read(text, format="lines")


def test_markup_in_cells_and_whole_files(read):
    for text, settings in (("text\n", {"format": "csv"}), ("", {"format": "files"})):
        with pytest.raises(InputError, match="markup"):
            read(text + each_line("{}<br />"), **settings)


def test_markup_is_told_by_its_name_and_read_with_the_mend(read):
    with pytest.raises(InputError, match="as its name shows"):
        read("<p>Hello</p>", "a.html")
    assert read("<p>Hello</p>", "a.html", pipeline=Pipeline([StripMarkup()])) == [["Hello"]]


@pytest.mark.parametrize(
    "text",
    [
        each_line("{}, and/or <unk>.\n"),
        each_line("<s> {} </s>"),
        each_line("Shop {1}, in New York"),
        each_line("{}") + "Write <b>bold</b> &amp; go\n",
        "".join("\t".join(tokens[:4]) + "\n" for tokens in SENTENCES),
        each_line("{1}\t7\t{1}"),
    ],
    ids=range(6),
)
def test_prose_and_walks_are_read_in_silence(read, text):
    with warnings.catch_warnings(action="error"):
        assert read(text)


@pytest.mark.parametrize("name", ["a.json", "a.txt"])
@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize(
    "document",
    [
        LINES,
        SENTENCES,
        RECORDS,
        {"message": "OK", "data": RECORDS},
        {"texts": LINES},
        {"text": LINES, "id": list(range(len(LINES)))},
        {"text": dict(enumerate(LINES))},
        {f"d{record['id']}": record for record in RECORDS},
        {"columns": ["id", "text"], "data": list(enumerate(LINES))},
    ],
    ids=range(9),
)
def test_a_json_document_gives_its_rows(read, document, indent, name):
    assert read(json.dumps(document, indent=indent), name) == SENTENCES


def test_json_values_that_are_no_document(read):
    assert read(json.dumps(SENTENCES[0]), "a.jsonl") == SENTENCES[:1]
    assert read(json.dumps({"text": LINES[0], "authors": RECORDS}), "a.jsonl", text="text") == SENTENCES[:1]
    assert read("\n".join(json.dumps(record, indent=1) for record in RECORDS), "a.json") == SENTENCES


def test_valid_json_is_not_told_to_skip_rows(read):
    with pytest.raises(InputError, match="nested records") as caught:
        read("\n".join(json.dumps({"post": record}) for record in RECORDS), "a.jsonl")
    assert "skip" not in str(caught.value)


def test_lists_of_whole_texts_are_refused(read):
    with pytest.raises(InputError, match="lists of whole texts"):
        read((json.dumps(LINES) + "\n") * 2, "a.jsonl")


def test_a_pointer_is_not_its_file(read):
    with pytest.raises(FormatError, match="LFS"):
        read(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'5e' * 32}\nsize 9\n")
