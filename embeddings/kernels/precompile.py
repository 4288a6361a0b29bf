"""A second process that compiles the learning kernels into the cache while this one reads the corpus.

A thread would not do, since numba holds the GIL. Nothing depends on the process: what it fails to
deliver is compiled here.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from embeddings._system import usable_cores

# While a corpus is read for training: a module, and what, pickled, its main() is to compile for.
UPCOMING: ContextVar[tuple[str, Any] | None] = ContextVar("upcoming", default=None)

_LEARNING = "embeddings.kernels.learn."
_LEFT_HERE = (_LEARNING + "sampling", _LEARNING + "merge")  # which evens out the work of the two processes
_PATIENCE = 20.0  # seconds of waiting in all; several times what compiling takes
_POLL_SECONDS = 0.02
_PROGRAM = "import sys; sys.path[:] = sys.argv[3:]; __import__(sys.argv[1], fromlist=['_']).main(sys.argv[2])"


class Precompiler:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._parent, self._patience = 0, _PATIENCE

    def on_miss(self, module: str, load: Callable[[], Any]) -> Any:
        """A kernel of `module` is not in the cache. Returns what `load` finds there later, or None."""
        if not module.startswith(_LEARNING):
            self._start()
        elif module not in _LEFT_HERE:
            return self._wait_for(load)
        return None

    def _start(self) -> None:
        """At most once. In a frozen or embedding program, `sys.executable` would run that program again."""
        is_python = Path(sys.executable or "").name.lower().startswith("python")
        can_start = is_python and not hasattr(sys, "frozen") and usable_cores() > 1
        if (upcoming := UPCOMING.get()) is None or self._parent or not can_start:
            return
        self._parent = os.getpid()
        atexit.register(self._stop)
        module, nothing = upcoming[0], subprocess.DEVNULL
        command = [
            sys.executable,
            "-c",
            _PROGRAM,
            module,
            pickle.dumps(upcoming[1]).hex(),
            *map(str, sys.path),
        ]
        with contextlib.suppress(OSError):
            self._process = subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing)

    def _wait_for(self, load: Callable[[], Any]) -> Any:
        """What `load` gives, as soon as that is not None or the process can deliver no more."""
        while self._is_running() and self._patience > 0 and load() is None:
            time.sleep(_POLL_SECONDS)
            self._patience -= _POLL_SECONDS
        if self._patience <= 0:
            self._stop()
        return load()

    def _stop(self) -> None:
        if self._process is not None and self._is_running():
            self._process.kill()
            self._process.wait()

    def _is_running(self) -> bool:
        """A forked copy of this process has no such child."""
        return self._process is not None and self._parent == os.getpid() and self._process.poll() is None
