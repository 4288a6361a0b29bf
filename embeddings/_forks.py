"""A fork waits for whichever other thread is importing or compiling for this package.

The child would inherit that thread's locks without the thread, and wait for them for ever. The wait takes no
lock and has a limit, since other libraries take theirs before a fork, and that thread may need one of those.
"""

import logging  # noqa: F401  (later handlers run first, so ours then waits before logging takes its lock)
import os
import sys
import threading
import time
from types import FrameType

_PATIENCE = 120.0  # seconds
_IMPORTING = ("importlib._bootstrap", "_frozen_importlib")
_COMPILING = ("numba.core.dispatcher", "embeddings.kernels.compiler", "embeddings.kernels.learn.routines")


def make_forks_wait() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_wait)


def _wait() -> None:
    deadline, own = time.monotonic() + _PATIENCE, threading.get_ident()
    while time.monotonic() < deadline and any(
        thread != own and _is_loading_for_us(frame) for thread, frame in sys._current_frames().items()
    ):
        time.sleep(0.005)


def _is_loading_for_us(frame: FrameType | None) -> bool:
    is_loading = False
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if is_loading and module.partition(".")[0] == "embeddings":
            return True
        is_loading |= module in _IMPORTING or module in _COMPILING
        frame = frame.f_back
    return False
