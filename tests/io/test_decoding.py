"""Text as editors and Windows save it gives the clean file's lines, or an error that names the cause."""

import bz2
import gzip
import io
import lzma
import pickle
import zipfile
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings import Corpus, Pipeline
from embeddings.errors import FileError, InputError, SettingError
from embeddings.io import decoding
from embeddings.text import Pattern

TEXT = "The café is open\n\n“Naïve” art in Zürich\n"
PLAIN = ("plain " * 100 + "\n") * 600  # more than is decoded at a time
RUSSIAN = "Мороз и солнце день чудесный ещё ты дремлешь друг прелестный\n"
CODE_PAGES = [
    (TEXT, "cp1252"),
    (PLAIN + TEXT, "cp1252"),
    (TEXT + PLAIN + TEXT, "cp1252"),
    ("first\n" + "1 " * 5000 + "café 1,2,3\n", "cp1252"),
    ("user,item\n" + "Zoë,tea\nAnn,rye bread\nJosé,milk\n" * 20, "cp1252"),
    ("Smørrebrød på Ærø", "cp1252"),
    ("Hyvää päivää", "cp1252"),
    ("a€b", "cp1252"),
    ("I had a naïve idea – “don’t”", "cp1252"),
    (RUSSIAN, "cp1251"),
    (RUSSIAN, "koi8-r"),
    ("καλημέρα κόσμε σήμερα είναι μια όμορφη μέρα στην πόλη", "cp1253"),
    ("Zażółć gęślą jaźń, była", "cp1250"),
    ("pijamalı hasta yağız şoföre çabucak güvendi\n" * 200 + "“Evet”", "cp1254"),
    ("北京 是 中国 的 首都 我们 喜欢 学习 中文\n" * 200, "gbk"),
    ("これは日本語のテキストです。", "euc_jp"),
    ("日本語のテキスト", "shift_jis"),
    ("서울은 대한민국의 수도이다", "euc_kr"),
]
WIDE_LINES = [TEXT, "यह हिंदी में लिखी हुई एक पंक्ति है\n", "ภาษาไทยเป็นภาษาราชการ ของประเทศไทย\n", "一つの 文です\n"]
REFUSED = [
    (TEXT.encode() + b"bad \xff byte\n", "line 4.*encoding=.*errors='replace'"),
    ((TEXT + PLAIN).encode() + b"bad \xff byte\n", "line 604"),
    (b"don\x92t\n" + TEXT.encode(), "line 1.*errors='replace'"),
    (b"don\x92t\n" + (PLAIN + "café").encode(), "goes on as UTF-8.*errors='replace'"),
    (TEXT.encode()[:-6], "line 3"),
    (TEXT.encode("utf-16")[:-1], "is not utf-16"),
    (b"%PDF-1.7\n", "binary data, not text: it is a PDF"),
    (b"\x89PNG\r\n", "a picture"),
    (pickle.dumps([1]), "a pickle"),
    (bytes(range(256)), "binary data, not text"),
    (b"text\nand\0\1\2", "line 2 has a zero byte"),
    (TEXT.encode() + bytes(4096), "line 4 has a zero byte"),
]


def lines_of(source, **options):
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    corpus = Corpus(source, format="lines", pipeline=Pipeline([Pattern(".+")]), **options)
    return ["".join(tokens) for tokens in corpus]


def clean(text):
    return [line.strip() for line in text.splitlines()]


def zipped(data, names=("a.txt",)):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_byte_order_marks_and_line_ends(encoding, end):
    assert lines_of(TEXT.replace("\n", end).encode(encoding)) == clean(TEXT)


@pytest.mark.parametrize(("text", "encoding"), CODE_PAGES, ids=range(len(CODE_PAGES)))
def test_a_code_page_is_told_and_logged(text, encoding, caplog):
    with caplog.at_level("INFO", "embeddings"):
        assert lines_of(text.encode(encoding)) == clean(text)
    assert "Reading the open file as" in caplog.text
    assert lines_of(text.encode(encoding), encoding=encoding) == clean(text)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_needs_no_mark(encoding):
    for line in WIDE_LINES:
        for text in (line, line * 300):
            assert (
                lines_of(text.encode(encoding)) == lines_of(f"\ufeff{text}".encode(encoding)) == clean(text)
            )


@pytest.mark.parametrize(("data", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_what_is_not_text_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        lines_of(data)


@pytest.mark.parametrize("stray", [b"\0", b"\x92", b"\xe9"])
def test_one_stray_byte_anywhere_in_utf8_is_an_error_with_its_line(stray):
    text = "w1\tw2\tscore\napple\tpear\t7.35\nsaw\taxe\t8.1\ncafé\tsaw\t1.5\nx"
    for place in range(len(text) + 1):
        line = text.count("\n", 0, place) + 1
        with pytest.raises(InputError, match=f"line {line}"):
            lines_of(text[:place].encode() + stray + text[place:].encode())


def test_bad_bytes_are_passed_over_on_request():
    assert lines_of(TEXT.encode() + b"bad \xff\0byte", errors="replace") == [*clean(TEXT), "bad \ufffd byte"]
    with pytest.raises(SettingError, match="unknown"):
        lines_of(b"a", encoding="klingon")


def test_joined_files_lose_their_marks_and_a_lone_return_ends_no_line():
    assert lines_of(TEXT.encode("utf-8-sig") * 2 + b"a\rb\r\n\x1a") == [*clean(TEXT) * 2, "a\rb"]


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(
    st.lists(st.text("ab é漢😀\t"), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 9),
)
def test_a_block_may_end_anywhere(lines, encoding, end, size):
    text = "".join(line + end for line in lines)
    with mock.patch.object(decoding, "_BLOCK_BYTES", size):
        assert lines_of(text.encode(encoding)) == clean(text)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compression_is_told_by_content(tmp_path, compress):
    (path := tmp_path / "misnamed.txt").write_bytes(data := compress(TEXT.encode("utf-16")))
    (opened := io.BytesIO(b"before" + data)).seek(6)
    assert lines_of(path) == lines_of(data) == lines_of(opened) == clean(TEXT)
    path.write_bytes(data[:-30])
    with pytest.raises((InputError, FileError), match="cut short|whole"):
        lines_of(path)


@pytest.mark.parametrize(("names", "cause"), [("ab", "2 files"), (["[Content_Types].xml"], "workbook")])
def test_archives_of_several_files_are_named(names, cause):
    with pytest.raises(InputError, match=cause):
        lines_of(zipped(b"", names))


def test_a_line_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(decoding, "DOCUMENT_LIMIT", 1000)
    with pytest.raises(InputError, match="line 2 is over"):
        lines_of(b"short\n" + b"long " * 1000)
