"""A fork waits for whichever other thread is importing for this package, or loading a kernel.

The child would inherit that thread's locks without the thread, and wait for them for ever.
"""

import os
import sys
import threading
import time
from types import FrameType

_PATIENCE = 60.0  # seconds; an import may be waiting for one that the forking thread has begun
_held = threading.local()


def make_forks_wait() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_wait, after_in_parent=_release, after_in_child=_release)


def _wait() -> None:
    """The compiler's lock is let go between tries, since an import may need it."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        _held.lock = getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None)
        if _held.lock:
            _held.lock.acquire()
        others = (frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident())
        if not any(map(_is_importing_for_us, others)) or time.monotonic() > deadline:
            return
        _release()
        time.sleep(0.005)


def _release() -> None:
    if lock := vars(_held).pop("lock", None):
        lock.release()


def _is_importing_for_us(frame: FrameType | None) -> bool:
    is_importing = False
    while frame is not None:
        if is_importing and frame.f_globals.get("__name__", "").partition(".")[0] == "embeddings":
            return True
        is_importing |= frame.f_code.co_filename == "<frozen importlib._bootstrap>"
        frame = frame.f_back
    return False
