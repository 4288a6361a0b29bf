import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings import Pipeline
from embeddings.errors import InputError, SettingError
from embeddings.text import StopWords
from tests.corpus.samples import SEEDED

WORDS = ["the", "and", "don't", "über"]
LAYOUTS = [
    "the\nand\ndon't\nüber\n",
    "\ufeffthe \r\n\r\nand\r\ndon't\r\nüber",
    " | Remarks follow a bar.\n|otter\n\nthe     | an article\nand don't| two forms\nüber\n",
    "# an otter\nthe # article\nand\t// joins\ndon't (a verb)\nüber\n",
    "the, and,don't; über\n",
    "the and don't über the and\n",
    "word,count\nthe,90\nand,80\ndon't,7\nüber,1\n",
    "the\t90\nand\t80\ndon't\t7\nüber\t1\n",
    '"the"\n"and"\n"don\'t"\n"über"\n',
    json.dumps(WORDS),
    json.dumps(WORDS, indent=1),
    f"stop = {WORDS!r}\n",
]


@pytest.mark.parametrize("text", LAYOUTS)
def test_a_list_is_read_as_it_is_published(tmp_path, text):
    (path := tmp_path / "stop.txt").write_bytes(text.encode())
    for source in (path, str(path), io.StringIO(text), io.BytesIO(text.encode())):
        assert StopWords(source) == StopWords(WORDS)


def test_lines_with_their_ends_are_a_file():
    assert StopWords(["the\n", "and\n"]) == StopWords(["the", "and"])


def words_in(lines):
    return set(StopWords(io.StringIO("\n".join(lines))).words)


def test_marks_and_expressions_are_entries():
    entries = ["#", "|", ",", "c#", "#tag", "1,000", "'s", "'tis", '"', "bao giờ", "--", ";", "("]
    assert words_in(entries) == set(entries)


@SEEDED
@given(st.lists(st.text("abé'", min_size=1).map(lambda word: f"x{word}"), min_size=1), st.data())
def test_a_changed_line_leaves_the_others(words, data):
    lines = list(words)
    lines.insert(data.draw(st.integers(0, len(words))), data.draw(st.text("ab ,;|#'\"[", max_size=12)))
    assert set(words) <= words_in(lines)


@pytest.mark.parametrize("entries", [["the | article", "and | joins", "of"], ["the,and", "!"]])
def test_a_list_that_stops_little_is_refused(entries):
    with pytest.raises(SettingError, match="can never match a token"):
        Pipeline([StopWords(entries)])


def test_an_empty_list_is_refused():
    with pytest.raises(InputError, match="lists no words"):
        StopWords(io.StringIO("# only a remark\n"))


def test_saved_words_stay_as_they_were():
    data = Pipeline([StopWords(["x"])]).to_data()
    data["steps"][-1]["words"] = ["the\n"]
    assert Pipeline.from_data(data)("the otter") == ["the", "otter"]


def test_only_english_is_built_in():
    with pytest.raises(SettingError, match="'german' is neither a file nor a built-in list"):
        StopWords("german")
