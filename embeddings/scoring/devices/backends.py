"""The small interface that all scoring is written over, with NumPy and PyTorch beneath.

Arrays on a device are used through what the two libraries spell alike: arithmetic, comparisons,
indexing, `.T`, `.sum(axis)` and the functions of `Device.xp` that take positional arguments.
Matrix products go through `Device.multiply`.
"""

import abc
import contextlib
import functools
import logging
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from embeddings._checks import whole_number
from embeddings._system import available_memory
from embeddings.errors import NotEnoughMemoryError, SettingError

logger = logging.getLogger(__name__)

DeviceArray = Any
_Result = TypeVar("_Result")
_ASSUMED_MEMORY = 1 << 31  # where the system does not tell
_SECONDS_BETWEEN_READINGS = 0.1
_BUDGET_VARIABLE = "EMBEDDINGS_MEMORY_BUDGET"
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


@functools.lru_cache(1)
def _host_memory(period: float) -> int:
    """Asking the system takes longer than a small search, so one answer serves for a `period`."""
    return _ASSUMED_MEMORY if (free := available_memory()) is None else free


class Device(abc.ABC):
    name: str
    xp: Any  # the library's module
    has_float64 = True
    # Beyond this, a larger batch only falls out of the cache. A GPU does best with far more.
    ideal_batch_bytes = 1 << 25

    def free_memory(self) -> int:
        return _host_memory(time.monotonic() // _SECONDS_BETWEEN_READINGS)

    def memory_budget(self) -> int:
        """The bytes that one call may plan with. Half of what is free leaves room for the libraries' own."""
        budget = self.free_memory() // 2
        if not (given := os.environ.get(_BUDGET_VARIABLE, "").strip()):
            return budget
        if not (parts := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmg]?)b?", given.lower())):
            raise SettingError(f"{_BUDGET_VARIABLE} must be a size such as 500MB or 2GB, not {given!r}.")
        return min(budget, int(float(parts[1]) * _UNITS[parts[2]]))

    def batch_rows(self, row_bytes: int, asked: int | None = None, budget: int | None = None) -> int:
        """As many as were asked for or as run fastest, if they fit the budget."""
        budget = self.memory_budget() if budget is None else budget
        if asked is None:
            return max(1, min(self.ideal_batch_bytes, budget) // row_bytes)
        return max(1, min(whole_number("batch_size", asked, 1), budget // row_bytes))

    def in_batches(
        self, total: int, size: int, work: Callable[[slice], _Result]
    ) -> Iterator[tuple[slice, _Result]]:
        """Call `work` on consecutive ranges, halving them when memory runs out. It must be safe to repeat."""
        start = 0
        while start < total:
            span = slice(start, min(start + size, total))
            try:
                with self.holding("even one row at a time"):
                    result = work(span)
            except NotEnoughMemoryError:
                if not (size := (span.stop - start) // 2):
                    raise
                logger.debug("Out of memory on %s: going on with batches of %d rows.", self.name, size)
                continue  # only past the handler does the traceback let go of the failed batch's arrays
            yield span, result
            start = span.stop

    def filled(self, result: np.ndarray, size: int, work: Callable[[slice], np.ndarray]) -> np.ndarray:
        """`result`, with the rows that `work` gives for each range."""
        for span, rows in self.in_batches(len(result), size, work):
            result[span] = rows
        return result

    @contextlib.contextmanager
    def holding(self, what: str) -> Iterator[None]:
        """Explains running out of memory."""
        try:
            yield
        except Exception as error:
            if isinstance(error, NotEnoughMemoryError) or not self.is_out_of_memory(error):
                raise
            raise NotEnoughMemoryError(
                f"The device {self.name} has too little free memory for {what}. "
                "Free some, or choose another device: `embeddings info` lists them."
            ) from error

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError)

    @abc.abstractmethod
    def upload(self, array: np.ndarray) -> DeviceArray:
        """The result may share the array's memory, so it must not be written to."""

    @abc.abstractmethod
    def download(self, array: DeviceArray) -> np.ndarray: ...

    def multiply(self, left: DeviceArray, right: DeviceArray) -> DeviceArray:
        """The product of two float32 matrices, to float32's full precision."""
        return left @ right

    def largest(self, scores: DeviceArray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns and values of each row's `count` largest entries, on the host and in any order.

        Among equals the earlier columns are taken.
        """
        # One more than is wanted shows whether a tie lies across the cut, which is rare.
        taken = min(count + 1, scores.shape[1])
        columns, values = map(self.download, self._any_largest(scores, taken))
        if taken == count:
            return columns, values
        each, least = np.arange(len(values)), values.argmin(axis=1)
        first_out = values[each, least]
        columns[each, least], values[each, least] = columns[:, -1], values[:, -1]
        columns, values = columns[:, :-1], values[:, :-1]
        for row in np.flatnonzero(values.min(axis=1) == first_out):
            whole = self.download(scores[int(row)])
            better, equal = np.flatnonzero(whole > first_out[row]), np.flatnonzero(whole == first_out[row])
            columns[row] = np.concatenate([better, equal[: count - len(better)]])
            values[row] = whole[columns[row]]
        return columns, values

    @abc.abstractmethod
    def _any_largest(self, scores: DeviceArray, count: int) -> tuple[DeviceArray, DeviceArray]:
        """As `largest`, on the device, and with any choice among equals."""

    @abc.abstractmethod
    def erf(self, array: DeviceArray) -> DeviceArray: ...


class NumpyDevice(Device):
    name = "cpu"
    xp = np

    def upload(self, array: np.ndarray) -> np.ndarray:
        return array

    def download(self, array: np.ndarray) -> np.ndarray:
        return array

    def _any_largest(self, scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        # Partitioning whole rows would cost several times the product that made them. So deal each row
        # into piles and take their maxima, in one vectorised pass: the best entries can lie only in the
        # piles with the best maxima, or among the few columns left over.
        rows, width = scores.shape
        depth = math.isqrt(width // count) // 2
        if depth < 2:
            return _partition(scores, count)
        piles = width // depth
        maxima = scores[:, : depth * piles].reshape(rows, depth, piles).max(axis=1)
        best_piles, _ = _partition(maxima, count)
        dealt = (best_piles[:, None, :] + piles * np.arange(depth)[:, None]).reshape(rows, -1)
        left_over = np.broadcast_to(np.arange(depth * piles, width), (rows, width % depth))
        candidates = np.hstack([dealt, left_over])
        places, values = _partition(take_from_rows(scores, candidates), count)
        return take_from_rows(candidates, places), values

    def erf(self, array: np.ndarray) -> np.ndarray:
        # NumPy has none. Abramowitz and Stegun's formula 7.1.26 is within 1.5e-7, float32's own precision.
        t = 1 / (1 + 0.3275911 * np.abs(array))
        tail = (((1.061405429 * t - 1.453152027) * t + 1.421413741) * t - 0.284496736) * t + 0.254829592
        return np.sign(array) * (1 - tail * t * np.exp(-array * array))


class TorchDevice(Device):
    """PyTorch's CPU device, and what its GPUs share with it."""

    def __init__(self, torch: ModuleType, name: str) -> None:
        self.xp, self.name = torch, name
        self._place = torch.device(name.removeprefix("torch:"))

    def is_out_of_memory(self, error: Exception) -> bool:
        # Only CUDA has an exception class for this; the others raise a plain RuntimeError.
        signs = ("out of memory", "can't allocate memory", "alloc_failed", "invalid buffer size")
        said = isinstance(error, RuntimeError) and any(sign in str(error).lower() for sign in signs)
        return said or super().is_out_of_memory(error)

    def upload(self, array: np.ndarray) -> DeviceArray:
        # PyTorch takes neither negative strides nor read-only memory.
        if not array.flags.writeable or any(stride < 0 for stride in array.strides):
            array = np.array(array, order="C")
        return self.xp.from_numpy(array).to(self._place)

    def download(self, array: DeviceArray) -> np.ndarray:
        return array.cpu().numpy()

    def multiply(self, left: DeviceArray, right: DeviceArray) -> DeviceArray:
        with self.xp.autocast(self._place.type, enabled=False):  # for this thread alone
            # The switch for TF32 is the whole process's, so it is left as it is: float64 ignores it.
            if self.has_float64 and self._rounds_products():
                return (left.double() @ right.double()).float()
            return left @ right

    def _rounds_products(self) -> bool:
        backends = self.xp.backends
        try:
            backend = backends.cuda if self._place.type == "cuda" else backends.mkldnn
            return backend.matmul.fp32_precision not in ("none", "ieee")
        except AttributeError:  # before PyTorch 2.9; from then on, this call fails if the newer way was used
            return self.xp.get_float32_matmul_precision() != "highest"

    def _any_largest(self, scores: DeviceArray, count: int) -> tuple[DeviceArray, DeviceArray]:
        values, columns = self.xp.topk(scores, count, dim=1, sorted=False)
        return columns, values

    def erf(self, array: DeviceArray) -> DeviceArray:
        return self.xp.erf(array)


class CudaDevice(TorchDevice):
    ideal_batch_bytes = 1 << 31

    def free_memory(self) -> int:
        cuda = self.xp.cuda
        pooled = cuda.memory_reserved(self._place) - cuda.memory_allocated(self._place)
        return int(cuda.mem_get_info(self._place)[0] + pooled)


class AppleDevice(TorchDevice):
    has_float64 = False
    ideal_batch_bytes = 1 << 29

    def free_memory(self) -> int:
        return max(0, self.xp.mps.recommended_max_memory() - self.xp.mps.current_allocated_memory())


def take_from_rows(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """As np.take_along_axis(matrix, columns, 1), at about three times its speed."""
    return matrix.take(columns + matrix.shape[1] * np.arange(len(matrix))[:, None])


def _partition(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    columns = np.argpartition(scores, -count, axis=1)[:, -count:]
    return columns, take_from_rows(scores, columns)
