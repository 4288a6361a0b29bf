"""What holds for every test, however the suite was started."""

import faulthandler
import os
import signal

import pytest

_STDERR = pytest.StashKey[int]()
_GRACE = 60  # seconds, in which pytest-timeout can fail the one test and let the others run


def pytest_configure(config):
    config.stash[_STDERR] = os.dup(2)  # output is not being captured at this point


def pytest_unconfigure(config):
    os.close(config.stash[_STDERR])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Past the time limit, print every stack and end the process, from a thread that needs no interpreter.

    pytest-timeout's signal waits for the interpreter, fires once, and is off once a test has failed.
    """
    marker, given = item.get_closest_marker("timeout"), item.config.getoption("timeout")
    seconds = marker.args[0] if marker else float(item.config.getini("timeout")) if given is None else given
    if seconds:
        faulthandler.dump_traceback_later(seconds + _GRACE, exit=True, file=item.config.stash[_STDERR])
    try:
        return (yield)
    finally:
        faulthandler.cancel_dump_traceback_later()


pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call


@pytest.fixture(autouse=True)
def default_signal_handlers():
    """A shell starts background commands with SIGINT ignored, and their children would inherit that."""
    defaults = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    before = {number: signal.signal(number, handler) for number, handler in defaults.items()}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def readers_files(tmp_path_factory):
    from tests.manual import make_readers_files  # this file is also tried by itself

    make_readers_files(folder := tmp_path_factory.mktemp("reader"))
    return folder
