"""Servers on loopback that fall silent."""

import socket
import threading

import pytest

from embeddings.errors import FileError
from embeddings.files import streams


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
        with pytest.raises(FileError, match="has not answered in time") as caught, streams.open_bytes(url):
            pass
        over.set()
    assert "secret" not in str(caught.value)
