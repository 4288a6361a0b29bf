import errno
import os
import subprocess
import sys
import threading

import pytest

from embeddings.errors import FileError, MissingFileError
from embeddings.io.output import atomic_write, check_writable
from embeddings.io.streams import temporary_file


@pytest.fixture
def good(tmp_path):
    (path := tmp_path / "model.emb").write_bytes(b"good")
    return path


def test_the_old_file_stands_until_the_new_one_is_whole(good):
    good.chmod(0o640)
    with atomic_write(good) as file:
        file.write(b"new")
        file.flush()
        assert good.read_bytes() == b"good"
    assert good.read_bytes() == b"new"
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
    with pytest.raises(expected), atomic_write(good) as file:
        file.write(b"half")
        raise raised
    assert good.read_bytes() == b"good"
    assert os.listdir(good.parent) == [good.name]


def test_a_process_that_dies_while_writing_leaves_the_good_file(good):
    script = (
        "import os, sys; from embeddings.io.output import atomic_write\n"
        "with atomic_write(sys.argv[1]) as file: file.write(b'half'); file.flush(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, good], timeout=60).returncode == 9
    assert good.read_bytes() == b"good"


def test_a_link_is_written_through(good):
    (link := good.with_name("link")).symlink_to(good)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink() and good.read_bytes() == b"new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    check_writable(pipe)
    with atomic_write(pipe) as file:
        file.write(b"data")
    reader.join(30)
    assert received == [b"data"] and pipe.is_fifo()


def test_an_unwritable_place_is_reported_early(tmp_path):
    with pytest.raises(MissingFileError, match="folder .*absent does not exist"):
        check_writable(tmp_path / "absent" / "model.emb")
    with pytest.raises(FileError, match="is a folder"):
        check_writable(tmp_path)
    check_writable(tmp_path / ("n" * 250))
    assert not os.listdir(tmp_path)


def test_a_folder_is_probed_before_tempfile_may_retry_in_it(tmp_path, monkeypatch):
    with temporary_file(tmp_path):
        pass
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: pytest.fail("Windows would retry for ever"))
    with pytest.raises(OSError):
        temporary_file(tmp_path / "absent")
