"""Cutting a job into batches that fit a device's memory."""

import contextlib
import logging
import os
import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from embeddings._checks import whole_number
from embeddings.errors import NotEnoughMemoryError, SettingError
from embeddings.scoring.devices.backends import Device

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

# A product is bound by memory rather than arithmetic unless each block meets about this many queries.
QUERIES_PER_PRODUCT = 256
_BUDGET_VARIABLE = "EMBEDDINGS_MEMORY_BUDGET"
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


def memory_budget(device: Device) -> int:
    """The bytes that one call may plan with. Half of what is free leaves room for the libraries' own."""
    budget = device.free_memory() // 2
    if setting := os.environ.get(_BUDGET_VARIABLE, "").strip():
        parts = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmg]?)b?", setting.lower())
        if parts is None:
            raise SettingError(f"{_BUDGET_VARIABLE} must be a size such as 500MB or 2GB, not {setting!r}.")
        budget = min(budget, int(float(parts[1]) * _UNITS[parts[2]]))
    return budget


def batch_rows(device: Device, budget: int, row_bytes: int, asked: int | None = None) -> int:
    """How many rows go in a batch: as many as were asked for or as run fastest, if they fit the budget."""
    row_bytes = max(1, row_bytes)
    wanted = device.ideal_batch_bytes // row_bytes if asked is None else whole_number("batch_size", asked, 1)
    return max(1, min(wanted, budget // row_bytes))


def in_batches(
    device: Device, total: int, size: int, work: Callable[[slice], Result]
) -> Iterator[tuple[slice, Result]]:
    """Call `work` on consecutive ranges, halving them when memory runs out. It must be safe to repeat."""
    start = 0
    while start < total:
        span = slice(start, min(start + size, total))
        try:
            result = work(span)
        except Exception as error:
            if not device.is_out_of_memory(error):
                raise
            if span.stop - start == 1:
                raise _too_little_memory(device, "even one row at a time") from error
        else:
            yield span, result
            start = span.stop
            continue
        # Only here, past the handler, has the traceback let go of the failed batch's arrays.
        size = (span.stop - start) // 2
        logger.debug("Out of memory on %s: going on with batches of %d rows.", device.name, size)


@contextlib.contextmanager
def holding(device: Device, what: str) -> Iterator[None]:
    """Around work that cannot be cut smaller: explains running out of memory."""
    try:
        yield
    except Exception as error:
        if device.is_out_of_memory(error) and not isinstance(error, NotEnoughMemoryError):
            raise _too_little_memory(device, what) from error
        raise


def _too_little_memory(device: Device, what: str) -> NotEnoughMemoryError:
    return NotEnoughMemoryError(
        f"The device {device.name} has too little free memory for {what}. "
        "Free some, or choose another device: `embeddings info` lists them."
    )
