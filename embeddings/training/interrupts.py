"""Ctrl-C and SIGTERM, put off until the run is in a state that can be saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any, Self


class Interrupts:
    """Within its block a signal is only noted, except in `allowed` blocks, and a second one acts at once.

    Only Python's default handlers are replaced, and only on the main thread.
    """

    def __init__(self, on_terminate: bool) -> None:
        self._defaults: dict[int, Any] = {signal.SIGINT: signal.default_int_handler}
        if on_terminate:
            self._defaults[signal.SIGTERM] = signal.SIG_DFL
        self._replaced: list[int] = []
        self._allowed = False
        self.pending: int | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number, default in self._defaults.items():
                if signal.getsignal(number) == default:
                    signal.signal(number, self._receive)
                    self._replaced.append(number)
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        for number in self._replaced:
            signal.signal(number, self._defaults[number])
        if kind is None:
            self.raise_pending()

    @contextlib.contextmanager
    def allowed(self) -> Iterator[None]:
        """For the user's code, which may block and so has to be interrupted where it stands."""
        self._allowed = True
        try:
            self.raise_pending()
            yield
        finally:
            self._allowed = False

    def raise_pending(self) -> None:
        if self.pending is not None:
            raise KeyboardInterrupt if self.pending == signal.SIGINT else SystemExit(128 + self.pending)

    def _receive(self, number: int, _: Any) -> None:
        repeated, self.pending = self.pending == number == signal.SIGINT, number
        if self._allowed or repeated:
            self.raise_pending()
