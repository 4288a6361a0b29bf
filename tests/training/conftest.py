import pytest

import embeddings
from tests.sweeps import sweep


@pytest.fixture(params=sweep(["Word2Vec", "Doc2Vec", "FastText"], 1, 2))
def kind(request):
    """The other two do all that Word2Vec does, and the tests that take one model take that."""
    return getattr(embeddings, request.param)
