import pytest

import embeddings


@pytest.fixture(params=["Word2Vec", "Doc2Vec", "FastText"])
def kind(request):
    return getattr(embeddings, request.param)


@pytest.fixture(autouse=True)
def replicas_in_brief_runs(monkeypatch):
    """Every run here is brief, so it would otherwise train one copy, and test no merging."""
    monkeypatch.setattr("embeddings.training.cpu.replicas._BRIEF_RUN_WORDS", 0)
