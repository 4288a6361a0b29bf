"""A fork waits for whichever other thread is importing or loading a kernel.

The child would inherit that thread's locks without the thread, and wait for them for ever.
"""

import importlib
import os
import sys
import threading
from typing import Any

_held = threading.local()


def make_forks_wait() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_wait, after_in_parent=_release, after_in_child=_release)


def _wait() -> None:
    """The compiler's lock comes last, since an import may need it."""
    awaited: set[str] = set()
    while True:
        for name in _being_imported() - awaited:
            awaited.add(name)  # an import by this very thread does not end
            importlib.import_module(name)
        _held.lock = _compilers_lock()
        if _held.lock:
            _held.lock.acquire()
        if _being_imported() <= awaited and _held.lock is _compilers_lock():
            return
        _release()


def _release() -> None:
    if lock := vars(_held).pop("lock", None):
        lock.release()


def _compilers_lock() -> Any:
    return getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None)


def _being_imported() -> set[str]:
    ours = ((name, module) for name, module in sys.modules.copy().items() if name.startswith("embeddings."))
    return {name for name, module in ours if getattr(module.__spec__, "_initializing", False)}
