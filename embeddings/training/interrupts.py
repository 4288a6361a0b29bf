"""Ctrl-C and SIGTERM, put off until the run is in a state that can be saved."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Self, TypeVar

# One key press often arrives twice: from the terminal, and passed on by a launcher such as `timeout`.
_ECHO_SECONDS = 1.0
_Result = TypeVar("_Result")


def tidy_after(work: Callable[[], _Result], tidy: Callable[[], None]) -> _Result:
    """As try and finally, except that an exception from a signal cannot cut the tidying short.

    It is then done again, so `tidy` must bear being repeated.
    """
    try:
        try:
            return work()
        finally:
            tidy()
    finally:
        tidy()


class Interrupts:
    """Within its block a signal is only noted, except in `allowed` blocks, and a later Ctrl-C acts at once.

    Only Python's default handlers are replaced, and only on the main thread.
    """

    def __init__(self, on_terminate: bool) -> None:
        self._defaults: dict[int, Any] = {signal.SIGINT: signal.default_int_handler}
        if on_terminate:
            self._defaults[signal.SIGTERM] = signal.SIG_DFL
        self._replaced: list[int] = []
        self._allowed = False
        self._first_at = 0.0
        self.pending: int | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number, default in self._defaults.items():
                if signal.getsignal(number) == default:
                    self._replaced.append(number)
                    signal.signal(number, self._receive)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.restore()
        if kind is None:
            self.raise_pending()

    def restore(self) -> None:
        for number in self._replaced:
            signal.signal(number, self._defaults[number])
        self._replaced = []

    @contextlib.contextmanager
    def allowed(self) -> Iterator[None]:
        """For the user's code, which may block and so has to be interrupted where it stands."""
        before = self._allowed
        try:
            self._allowed = True
            self.raise_pending()
            yield
        finally:
            self._allowed = before

    def raise_pending(self) -> None:
        if self.pending is not None:
            raise KeyboardInterrupt if self.pending == signal.SIGINT else SystemExit(128 + self.pending)

    def _receive(self, number: int, _: FrameType | None) -> None:
        if self.pending is None:
            self.pending, self._first_at = number, time.monotonic()
        insists = number == signal.SIGINT and time.monotonic() - self._first_at > _ECHO_SECONDS
        if self._allowed or insists:
            self._allowed = False  # an echo must not break into the saving that follows
            self.raise_pending()
