import signal

import pytest

import embeddings


@pytest.fixture(params=["Word2Vec", "Doc2Vec", "FastText"])
def kind(request):
    return getattr(embeddings, request.param)


@pytest.fixture(autouse=True)
def default_signal_handlers():
    """A shell starts background commands with SIGINT ignored."""
    defaults = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    before = {number: signal.signal(number, handler) for number, handler in defaults.items()}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)
