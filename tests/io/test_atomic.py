"""A save replaces a file whole or not at all. Faults come in by os.fsync, when all has been written."""

import errno
import os
import subprocess
import sys
import threading
from unittest import mock

import pytest

from embeddings import Corpus, DenseModel
from embeddings.errors import FileError, MissingFileError
from tests.training.samples import Unread

MODEL = DenseModel([([[2.0]], [0.0], "identity")])


def holds_the_model(path):
    return DenseModel.load(path).predict([[3]]).tolist() == [[6]]


@pytest.fixture
def good(tmp_path):
    (path := tmp_path / "model.emb").write_bytes(b"good")
    return path


def test_the_old_file_stands_until_the_new_one_is_whole(good, monkeypatch):
    good.chmod(0o640)
    seen = []
    monkeypatch.setattr(os, "fsync", lambda _: seen.append(good.read_bytes()))
    MODEL.save(good)
    assert seen[0] == b"good" and holds_the_model(good)
    assert good.stat().st_mode & 0o777 == 0o640
    assert os.listdir(good.parent) == [good.name]


@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        (ValueError(), ValueError),
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "full"), FileError),
    ],
)
def test_a_failed_write_changes_nothing(good, raised, expected):
    with pytest.raises(expected), mock.patch.object(os, "fsync", side_effect=raised):
        MODEL.save(good)
    assert good.read_bytes() == b"good"
    assert os.listdir(good.parent) == [good.name]


def test_a_process_that_dies_while_writing_leaves_the_good_file(good):
    script = (
        "import os, sys; from embeddings import DenseModel\n"
        "os.fsync = lambda _: os._exit(9)\n"
        "DenseModel([([[2.0]], [0.0], 'identity')]).save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, good], timeout=60).returncode == 9
    assert good.read_bytes() == b"good"


def test_a_link_is_written_through(good):
    (link := good.with_name("link")).symlink_to(good)
    MODEL.save(link)
    assert link.is_symlink() and holds_the_model(good)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    for path in (pipe, tmp_path / "plain"):
        Corpus.from_texts(["some text"]).save(path)
    reader.join(30)
    assert received == [(tmp_path / "plain").read_bytes()] and pipe.is_fifo()


def test_an_unwritable_place_is_reported_early(tmp_path):
    with pytest.raises(MissingFileError, match="folder .*absent does not exist"):
        Corpus.from_texts(Unread()).save(tmp_path / "absent" / "corpus.emb")
    with pytest.raises(FileError, match="is a folder"):
        Corpus.from_texts(Unread()).save(tmp_path)
    Corpus.from_texts(["some text"]).save(longest := tmp_path / ("n" * 250))
    assert os.listdir(tmp_path) == [longest.name]
