"""Servers on loopback: some fall silent, and none may have its password or token shown."""

import functools
import gzip
import http.server
import logging
import socket
import threading
import traceback
import zipfile
from pathlib import Path

import pytest

from embeddings import Corpus, KeyedVectors, Phrases, Word2Vec, load
from embeddings.errors import EmbeddingsError, FileError, without_secrets
from embeddings.io import streams
from embeddings.text import StopWords
from tests.cli.running import LINES, TABLE, TINY, runner


@pytest.mark.parametrize(
    ("scheme", "said"),
    [("http", b""), ("http", b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nab"), ("ftp", b"")],
)
def test_a_server_that_stops_answering_is_given_up(scheme, said, monkeypatch):
    pytest.importorskip("smart_open")
    pytest.importorskip("requests")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(streams, "_SILENT_SECONDS", 0.3)
    over = threading.Event()

    def serve():
        with server.accept()[0] as connection:
            connection.sendall(said)
            over.wait(60)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        url = f"{scheme}://me:secret@127.0.0.1:{server.getsockname()[1]}/a.txt"
        with pytest.raises(FileError, match="has not answered in time") as caught:
            list(Corpus(url))
        over.set()
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "Cannot read https://ann:pw@host/a.txt?sig=x&y=1: gone.",
            "Cannot read https://host/a.txt?...: gone.",
        ),
        ("'https://token@host:8080/a#key=x'", "'https://host:8080/a#...'"),
        ("s3://key:se/cr+et@bucket/a", "s3://bucket/a"),
        ("ftp://ann@mail.org:p@s?s#@host/a", "ftp://host/a"),
        ("/home/http:/ann:pw@host/a?x=1", "/home/http:/host/a?..."),
        ("not 'http://ann:cut-sho", "not 'http://"),
        ("https://host:8080/pkg@1.0/a.txt", None),
        ("http://[::1]:80/a, tcp://host:8786. C:/a?b, or ann@host?", None),
    ],
)
def test_only_the_secrets_of_a_url_are_hidden(text, shown):
    assert without_secrets(text) == without_secrets(without_secrets(text)) == (shown or text)


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def url(tmp_path, monkeypatch):
    """A file's address, with a password and a token."""
    pytest.importorskip("smart_open")
    pytest.importorskip("requests")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    texts = {
        "lines.txt": LINES,
        "posts.csv": TABLE,
        "empty.txt": "",
        "held.txt": "fig pear plum\nsaw axe drill\n",
        "pairs.txt": "fig\tsaw\t1\nfig\tpear\t9\n",
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    Word2Vec(Corpus("lines.txt"), vector_size=8, sample=0, workers=1).save("m.emb")
    Path("cut.emb").write_bytes(Path("m.emb").read_bytes()[:-9])
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://ann:SECRET@127.0.0.1:{server.server_port}/{{}}?token=SECRET".format
        server.shutdown()


@pytest.mark.parametrize("name", ["lines.txt.gz", "lines.zip"])
def test_a_server_that_knows_no_ranges_serves_compressed_files(url, name):
    Path("lines.txt.gz").write_bytes(gzip.compress(LINES.encode()))
    with zipfile.ZipFile("lines.zip", "w") as archive:
        archive.write("lines.txt")
    assert list(Corpus(url(name))) == list(Corpus("lines.txt"))
    with pytest.raises(FileError, match="404"):
        list(Corpus(url("absent.txt")))


@pytest.mark.parametrize(
    ("paths", "tags"),
    [
        (["a/0.txt?key=SECRET", "b/0.txt#SECRET"], ["a/0.txt", "b/0.txt"]),
        (["get?id=1&key=SECRET", "get?id=2&key=SECRET"], ["get", "get#2"]),
        ([""], ["HOST"]),
    ],
)
def test_urls_get_distinct_tags_without_their_secrets(url, paths, tags):
    for file in map(Path, ("a/0.txt", "b/0.txt", "get", "index.html")):
        file.parent.mkdir(exist_ok=True)
        file.write_text("a b")
    root = url("").partition("?")[0]
    tags = [tag.replace("HOST", root.partition("@")[2].rstrip("/")) for tag in tags]
    corpus = Corpus([root + path for path in paths], format="files")
    assert [document.tags[0] for document in corpus] == tags and "SECRET" not in repr(corpus)


def test_a_failed_remote_write_names_the_fix(url):
    for save in (load("m.emb").save, load("m.emb").wv.save_word2vec_format, Corpus("lines.txt").save):
        with pytest.raises(FileError, match="a local file, and copy it there"):
            save(url("new"))


@pytest.mark.parametrize(
    "call",
    [
        lambda url: load(url("absent.emb")),
        lambda url: load(url("cut.emb")),
        lambda url: load(url("m.emb"), mmap="r"),
        lambda url: load(Path(url("m.emb"))),
        lambda url: load(url("m.emb").replace("SECRET", "SECRET/x", 1)),
        lambda url: Phrases.load(url("m.emb")),
        lambda url: KeyedVectors.load_word2vec_format(url("lines.txt")),
        lambda url: list(Corpus(url("posts.csv"), text="absent")),
        lambda url: StopWords(url("absent.txt")),
        lambda url: Corpus("lines.txt").save(url("c.emb")),
        lambda url: load("m.emb").save(url("new.emb")),
        lambda url: load("m.emb").wv.export(url("folder"), "projector"),
    ],
)
def test_no_secret_is_raised_or_logged(url, caplog, call):
    with caplog.at_level(logging.DEBUG), pytest.raises(EmbeddingsError) as caught:
        call(url)
    error = caught.value
    while error is not None:
        assert "SECRET" not in "".join(traceback.format_exception_only(error)) + repr(error)
        error = error.__cause__ or error.__context__
    assert "SECRET" not in caplog.text


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (f"train @lines.txt --pretrained @m.emb --validation @pairs.txt -o new.emb --json {TINY}", 0),
        (f"train @lines.txt --model dbow --input-format files -o new.emb {TINY}", 0),
        ("train lines.txt --continue @m.emb -o new.emb", 0),
        ("train lines.txt -o @new.emb", 1),
        ("info @m.emb --json", 0),
        ("info m.emb @m.emb", 2),
        ("@m.emb", 2),
        ("evaluate m.emb --pairs @pairs.txt --json", 0),
        ("evaluate m.emb --last-items @held.txt --repeats", 0),
        ("infer m.emb @empty.txt", 1),
        ("similar @m.emb fig --documents", 1),
        ("similar m.emb fig --corpus @lines.txt --json", 0),
        ("vocab @lines.txt --stop-words @pairs.txt --save new.emb --json", 0),
        ("fit @posts.csv --label topic --embeddings @m.emb -o new.emb --json", 0),
        ("plot @m.emb -o new.svg", 0),
        ("export m.emb @new.vec", 1),
        ("infer m.emb lines.txt -o @new.csv", 1),
    ],
)
def test_no_command_shows_or_saves_a_secret(url, capsys, monkeypatch, tmp_path, caplog, line, status):
    for command, module in {"fit": "sklearn", "plot": "matplotlib"}.items():
        if line.startswith(command):
            pytest.importorskip(module)
    run = runner(capsys, monkeypatch, tmp_path)
    with caplog.at_level(logging.DEBUG, "urllib3"):
        printed = run(" ".join(url(word[1:]) if word[0] == "@" else word for word in line.split()), status)
    assert "SECRET" not in printed.out + printed.err + caplog.text
    assert not [path for path in Path().glob("new.*") if b"SECRET" in path.read_bytes()]
