"""The small interface that all scoring is written over, with NumPy and PyTorch beneath.

Arrays on a device are used through what the two libraries spell alike: `@`, arithmetic, comparisons,
indexing, `.T`, `.sum(axis)` and the functions of `Device.xp` that take positional arguments.
"""

import abc
import math
from typing import Any

import numpy as np

from embeddings._system import available_memory

DeviceArray = Any
_ASSUMED_MEMORY = 1 << 31  # where the system does not tell


class Device(abc.ABC):
    name: str
    xp: Any  # the library's module
    has_float64 = True
    # Beyond this, a larger batch only falls out of the cache. A GPU does best with far more.
    ideal_batch_bytes = 1 << 25

    def free_memory(self) -> int:
        return available_memory() or _ASSUMED_MEMORY

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError)

    @abc.abstractmethod
    def upload(self, array: np.ndarray) -> DeviceArray:
        """The result may share the array's memory, so it must not be written to."""

    @abc.abstractmethod
    def download(self, array: DeviceArray) -> np.ndarray: ...

    @abc.abstractmethod
    def largest(self, scores: DeviceArray, count: int) -> tuple[DeviceArray, DeviceArray]:
        """The columns and values of the `count` largest entries of each row, in any order."""

    @abc.abstractmethod
    def erf(self, array: DeviceArray) -> DeviceArray: ...

    @abc.abstractmethod
    def release(self) -> None:
        """Hand the memory of dropped arrays back, for other programs to use."""


class NumpyDevice(Device):
    name = "cpu"
    xp = np

    def upload(self, array: np.ndarray) -> np.ndarray:
        return array

    def download(self, array: np.ndarray) -> np.ndarray:
        return array

    def largest(self, scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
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

    def release(self) -> None:
        """NumPy keeps no pool."""


class TorchDevice(Device):
    """PyTorch's CPU device, and what its GPUs share with it."""

    def __init__(self, torch: Any, name: str) -> None:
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

    def largest(self, scores: DeviceArray, count: int) -> tuple[DeviceArray, DeviceArray]:
        values, columns = self.xp.topk(scores, count, dim=1, sorted=False)
        return columns, values

    def erf(self, array: DeviceArray) -> DeviceArray:
        return self.xp.erf(array)

    def release(self) -> None:
        """The CPU allocator keeps no pool."""


class CudaDevice(TorchDevice):
    ideal_batch_bytes = 1 << 31

    def free_memory(self) -> int:
        cuda = self.xp.cuda
        pooled = cuda.memory_reserved(self._place) - cuda.memory_allocated(self._place)
        return int(cuda.mem_get_info(self._place)[0] + pooled)

    def release(self) -> None:
        self.xp.cuda.empty_cache()


class AppleDevice(TorchDevice):
    has_float64 = False
    ideal_batch_bytes = 1 << 29

    def free_memory(self) -> int:
        return max(0, self.xp.mps.recommended_max_memory() - self.xp.mps.current_allocated_memory())

    def release(self) -> None:
        self.xp.mps.empty_cache()


def take_from_rows(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """As np.take_along_axis(matrix, columns, 1), at about three times its speed."""
    return matrix.take(columns + matrix.shape[1] * np.arange(len(matrix))[:, None])


def _partition(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    columns = np.argpartition(scores, -count, axis=1)[:, -count:]
    return columns, take_from_rows(scores, columns)
