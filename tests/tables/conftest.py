import pytest

from tests.cli.running import runner
from tests.on_devices import torch  # noqa: F401


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    return runner(capsys, monkeypatch, tmp_path)
