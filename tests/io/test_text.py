import bz2
import functools
import gzip
import http.server
import io
import lzma
import pickle
import threading
import warnings
import zipfile
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings.errors import FileError, InputError, SettingError
from embeddings.io import decoding as decoding
from embeddings.io.decoding import read_lines
from embeddings.io.streams import source_name

LINES = ["The café is open", "", "“Naïve” art in Zürich"]
TEXT = "\n".join(LINES) + "\n"


def lines_of(data, **options):
    return list(read_lines(io.BytesIO(data), **options))


def zipped(data, names=("a.txt",)):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_encodings_and_line_ends(encoding, end):
    assert lines_of(TEXT.replace("\n", end).encode(encoding)) == LINES


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text("ab é漢😀\t"), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 9),
)
def test_a_block_may_end_anywhere(lines, encoding, end, size):
    with mock.patch.object(decoding, "_BLOCK_BYTES", size):
        assert lines_of("".join(line + end for line in lines).encode(encoding)) == lines


def test_windows_1252_is_read_and_announced(caplog):
    with caplog.at_level("INFO", "embeddings"):
        assert lines_of(b"ascii\n" * 100_000 + TEXT.encode("cp1252"))[-3:] == LINES
    assert "as cp1252" in caplog.text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café 1,2,3", "cp1252"),
        ("Smørrebrød på Ærø", "cp1252"),
        ("Hyvää päivää", "cp1252"),
        ("a€b", "cp1252"),
        ("I had a naïve idea – “don’t”", "cp1252"),
        ("これは日本語のテキストです。", "euc_jp"),
    ],
)
def test_a_code_page_is_told_even_far_into_a_line(text, encoding):
    assert lines_of(f"first\n{'1 ' * 5000}{text}\n".encode(encoding))[1].endswith(text)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, как дела", "cp1251"),
        ("日本語のテキスト", "shift_jis"),
        ("서울은 대한민국의 수도이다", "euc_kr"),
        ("Zażółć gęślą jaźń, była", "cp1250"),
    ],
)
def test_other_code_pages_are_told(text, encoding):
    data = f"{text}\n".encode(encoding)
    assert lines_of(data) == lines_of(data, encoding=encoding) == [text]


def test_a_stray_byte_does_not_make_a_code_page_of_utf_8():
    with pytest.raises(InputError, match="line 1.*errors='replace'"):
        lines_of(b"don\x92t\n" + b"plain\n" * 2000 + "café\n".encode() * 2)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize(
    "line",
    [
        LINES[2],
        "यह हिंदी में लिखी हुई एक पंक्ति है",
        "ภาษาไทยเป็นภาษาราชการ ของประเทศไทย",
        "ગુજરાતી ભાષા",
        "一つの 文です",
    ],
)
def test_wide_text_is_announced_unless_a_mark_proves_it(line, encoding, repeats, end, caplog):
    text = (line + end) * repeats
    with warnings.catch_warnings(action="error"), caplog.at_level("INFO", "embeddings"):
        assert lines_of(text.encode(encoding)) == [line] * repeats
        assert lines_of(f"\ufeff{text}".encode(encoding)) == [line] * repeats
    assert caplog.text.count(f"as {encoding}") == 1


def test_a_stray_zero_anywhere_in_short_utf8_is_an_error_with_its_line():
    text = "w1\tw2\tscore\napple\tpear\t7.35\nsaw\taxe\t8.1\ncafé\tsaw\t1.5\npear\tdrill\t0.25\nx"
    for place in range(len(text) + 1):
        line = text.count("\n", 0, place) + 1
        with pytest.raises(InputError, match=f"line {line} has a zero byte"):
            lines_of(f"{text[:place]}\0{text[place:]}".encode())


def test_later_damage_is_an_error_with_its_line():
    with pytest.raises(InputError, match="line 601"):
        lines_of(TEXT.encode().replace("”".encode(), b"") * 200 + b"bad \xff byte\n")


def test_damaged_utf8_is_not_taken_for_windows_1252():
    data = TEXT.encode() + b"bad \xff byte\n"
    with pytest.raises(InputError, match="line 4"):
        lines_of(data)
    assert lines_of(data, errors="replace") == [*LINES, "bad \ufffd byte"]
    with pytest.raises(SettingError, match="unknown"):
        lines_of(data, encoding="klingon")


def test_the_marks_of_joined_files_are_dropped():
    assert lines_of(TEXT.encode("utf-8-sig") * 2 + b"\x1a") == LINES * 2


@pytest.mark.parametrize(
    "data", [b"%PDF-1.7\n", b"\x89PNG\r\n", pickle.dumps([1]), bytes(range(256)), b"text\nand\0\1\2"]
)
def test_binary_data_is_refused(data):
    with pytest.raises(InputError, match="binary data, not text"):
        lines_of(data)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compression_is_told_by_content(tmp_path, compress):
    (path := tmp_path / "misnamed.txt").write_bytes(data := compress(TEXT.encode("utf-16")))
    assert list(read_lines(path)) == LINES
    path.write_bytes(data[:-30])
    with pytest.raises((InputError, FileError), match="cut short|whole"):
        list(read_lines(path))


@pytest.mark.parametrize(("names", "cause"), [("ab", "2 files"), (["[Content_Types].xml"], "workbook")])
def test_archives_of_several_files_are_named(tmp_path, names, cause):
    (path := tmp_path / "a.zip").write_bytes(zipped(b"", names))
    with pytest.raises(InputError, match=cause):
        list(read_lines(path))


def test_a_line_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(decoding, "DOCUMENT_LIMIT", 1000)
    with pytest.raises(InputError, match="line 2 is over"):
        lines_of(b"short\n" + b"long " * 1000)


def test_a_url_is_read_through_smart_open(tmp_path, monkeypatch):
    pytest.importorskip("smart_open")
    pytest.importorskip("requests")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(TEXT.encode()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}"
            assert list(read_lines(f"{address}/a.txt.gz?token=secret")) == LINES
            with pytest.raises(FileError, match="404") as caught:
                list(read_lines(f"{address}/absent.txt?token=secret"))
            assert "secret" not in str(caught.value)
        finally:
            server.shutdown()


def test_messages_leave_out_a_password():
    assert source_name("ftp://me:secret@example.invalid/a.txt") == "ftp://example.invalid/a.txt"
