"""From a device's name to the device: checking, choosing and listing."""

import contextlib
import ctypes
import functools
import logging
import math
import os
import platform
import re
import sys
from types import ModuleType
from typing import Any

import numpy as np

from embeddings._extras import require
from embeddings._messages import setting, warn
from embeddings._system import format_bytes, total_memory, usable_cores
from embeddings.errors import DeviceError, MissingExtraError, SettingError
from embeddings.scoring.devices.backends import AppleDevice, CudaDevice, Device, NumpyDevice, TorchDevice

logger = logging.getLogger(__name__)

# A CPU does this many multiply-adds in a fraction of a second: less than it takes to start a GPU.
_SMALL_JOB = 1e10
_LEAST_FREE_BYTES = 1 << 28  # with less, a GPU's libraries have no room for their own work
_NAME = re.compile(r"auto|cpu|torch:cpu|mps|cuda(:0|:[1-9][0-9]{0,3})?")


class _NoTorchError(DeviceError, MissingExtraError):
    """A caller might look for either cause."""


def check_device(name: str) -> None:
    """Fail now, rather than after the long work that ends on this device."""
    if _checked_name(name) != "auto":
        open_device(name)


def open_device(name: str, work: float = math.inf, float64: bool = False) -> Device:
    """The device of this name. For "auto", the best one for a job of `work` multiply-adds."""
    name = _checked_name(name)
    if name == "auto" and work >= _SMALL_JOB:
        return _choose_gpu(float64) or NumpyDevice()
    if name in ("auto", "cpu"):
        return NumpyDevice()
    use_cpu = f"Or use {setting('device', 'cpu')}."
    try:
        torch = require("torch", "gpu", f"The device {name}")
    except MissingExtraError as error:
        raise _NoTorchError(f"{error}. {use_cpu}") from error
    if name == "torch:cpu":
        return TorchDevice(torch, name)
    gpus = _gpus(torch)
    gpu = next((each for each in gpus if name in (each.name, each.name.partition(":")[0])), None)
    if gpu is None:
        raise DeviceError(f"The device {name} is not there: {_why_absent(torch, name, gpus)}. {use_cpu}")
    fault = "this job needs float64" if float64 and not gpu.has_float64 else _fault_of(gpu)
    if fault:
        raise DeviceError(f"The device {gpu.name} cannot be used: {fault}. Choose another GPU. {use_cpu}")
    return gpu


def list_devices() -> list[dict[str, Any]]:
    """A record for each device present: name, description, total_memory and free_memory in bytes."""
    host = total_memory(), NumpyDevice().free_memory()
    rows: list[tuple[str, str, int | None, int]] = [("cpu", f"NumPy on {usable_cores()} cores", *host)]
    with contextlib.suppress(MissingExtraError):
        torch = require("torch", "gpu", "A GPU")
        rows.append(("torch:cpu", f"PyTorch {torch.__version__}", *host))
        for gpu in sorted(_gpus(torch), key=lambda gpu: (len(gpu.name), gpu.name)):
            if fault := _fault_of(gpu):
                rows.append((gpu.name, f"cannot be used: {fault}", None, 0))
            elif gpu.name == "mps":
                rows.append((gpu.name, "Apple GPU", torch.mps.recommended_max_memory(), gpu.free_memory()))
            else:
                card = torch.cuda.get_device_properties(int(gpu.name.removeprefix("cuda:")))
                rows.append((gpu.name, card.name, card.total_memory, gpu.free_memory()))
    fields = "name", "description", "total_memory", "free_memory"
    return [dict(zip(fields, row, strict=True)) for row in rows]


def _checked_name(name: object) -> str:
    spelled = str(name).strip().lower()  # str() also serves a torch.device
    if not _NAME.fullmatch(spelled):
        raise SettingError(
            f'{setting("device")} must be "auto", "cpu", "cuda", "cuda:N", "mps" or "torch:cpu", '
            f"not {name!r}."
        )
    return spelled


def _choose_gpu(float64: bool) -> Device | None:
    """The first that works. Merely asking a GPU for its free memory takes hundreds of megabytes of it."""
    if "torch" not in sys.modules and not _has_gpu_driver():
        return None
    try:
        torch = require("torch", "gpu", "Scoring on a GPU")
    except MissingExtraError as error:
        logger.info("Scoring on cpu. %s", error)
        return None
    for gpu in _gpus(torch):
        if float64 and not gpu.has_float64:
            continue
        if not (fault := _fault_of(gpu, _LEAST_FREE_BYTES)):
            logger.info("Scoring on %s.", gpu.name)
            return gpu
        warn(f"The device {gpu.name} is passed over: {fault}. To skip GPUs, give {setting('device', 'cpu')}.")
    return None


def _fault_of(gpu: Device, least_free: int = 0) -> str | None:
    """PyTorch also lists a GPU that is too old for it, is full, or was opened before a fork."""
    try:
        ones = gpu.upload(np.ones((2, 2), np.float32))
        gpu.largest(gpu.multiply(ones, ones + 1), 1)
        free = gpu.free_memory()
    except Exception as error:  # their classes differ by driver and by version
        return (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
    return None if free >= least_free else f"only {format_bytes(free)} of its memory is free"


@functools.cache
def _has_gpu_driver() -> bool:
    """Importing PyTorch takes seconds, which a machine without a GPU should not pay to learn so."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # AMD's driver, which PyTorch's ROCm builds also call "cuda"
    return True


def _gpus(torch: ModuleType) -> list[Device]:
    """The caller's current one comes first."""
    if not torch.cuda.is_available():
        return [AppleDevice(torch, "mps")] if torch.backends.mps.is_available() else []
    numbers, current = range(torch.cuda.device_count()), 0
    with contextlib.suppress(Exception):  # `_fault_of` will tell why
        current = torch.cuda.current_device()
    return [CudaDevice(torch, f"cuda:{number}") for number in sorted(numbers, key=lambda n: n != current)]


def _why_absent(torch: ModuleType, name: str, gpus: list[Device]) -> str:
    if gpus:
        return f"there is only {', '.join(sorted(gpu.name for gpu in gpus))}"
    if name == "mps":
        return "it needs a Mac with an Apple GPU"
    if torch.backends.cuda.is_built():
        return "PyTorch finds no CUDA GPU. Check the driver (nvidia-smi) and CUDA_VISIBLE_DEVICES"
    return f"PyTorch {torch.__version__} was built without CUDA. Install a CUDA build of PyTorch"
