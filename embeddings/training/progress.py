"""Showing how far a run has come."""

import logging
import sys
import time

from tqdm import tqdm

logger = logging.getLogger(__name__)


class Progress:
    """A bar on a terminal, and plain log lines elsewhere.

    `wanted` is None to suit the stream, True to print even where logging is off, or False for silence.
    """

    def __init__(self, wanted: bool | None, epochs: int, done: float, log_every: float) -> None:
        self._wanted, self._epochs, self._log_every = wanted, epochs, log_every
        self._began = self._logged = time.monotonic()
        self._done_before = done
        self._bar = None
        if wanted is not False and sys.stderr is not None and sys.stderr.isatty():
            layout = "{percentage:3.0f}%|{bar}| {desc}"
            self._bar = tqdm(total=epochs, initial=done, bar_format=layout, dynamic_ncols=True, miniters=0)

    def show(self, done: float, speed: float, rate: float, loss: float | None, at_epoch_end: bool) -> None:
        """`done` is in epochs."""
        now = time.monotonic()
        due = at_epoch_end or now - self._logged >= self._log_every
        is_heard = self._wanted or logger.isEnabledFor(logging.INFO)
        if self._wanted is False or not ((due and is_heard) or self._bar is not None):
            return
        left = (now - self._began) * (self._epochs - done) / max(done - self._done_before, 1e-9)
        text = (
            f"epoch {done:.2f}/{self._epochs}, {tqdm.format_sizeof(speed)} words/s, rate {rate:.5f}, "
            f"loss {'-' if loss is None else format(loss, '.4f')}, {tqdm.format_interval(left)} left"
        )
        if self._bar is not None:
            self._bar.set_description_str(text, refresh=False)
            self._bar.update(min(done, self._epochs) - self._bar.n)
        else:
            self._logged = now
            self.say(text)

    def say(self, text: str) -> None:
        if self._bar is not None:
            self._bar.write(text, sys.stderr)
        elif self._wanted and not logger.isEnabledFor(logging.INFO):
            print(text, file=sys.stderr)
        elif self._wanted is not False:
            logger.info("%s", text)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
