import pytest

import embeddings
from tests.sweeps import sweep


@pytest.fixture(params=sweep(["Word2Vec", "Doc2Vec", "FastText"], 1, 2))
def kind(request):
    """The other two do all that Word2Vec does, and the tests that take one model take that."""
    return getattr(embeddings, request.param)


@pytest.fixture(autouse=True)
def replicas_in_brief_runs(monkeypatch):
    """Every run here is brief, so it would otherwise train one copy, and test no merging."""
    monkeypatch.setattr("embeddings.training.replicas._BRIEF_RUN_WORDS", 0)
