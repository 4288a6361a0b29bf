import pytest

from embeddings.scoring.neighbours import exact
from tests.on_devices import batch_size, device, random, torch  # noqa: F401


@pytest.fixture
def tiled(monkeypatch):
    """The CPU searches in tiles only from billions of multiply-adds, which is too slow for every case."""
    monkeypatch.setattr(exact, "_TILED_WORK", 0)
    monkeypatch.setattr(exact, "_TILED_QUERIES", 1)
