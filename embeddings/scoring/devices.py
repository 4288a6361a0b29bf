"""From a device's name to the device: checking, choosing and listing."""

import ctypes
import functools
import logging
import os
import platform
import re
import sys
from typing import Any

from embeddings._extras import require
from embeddings._system import usable_cores
from embeddings.errors import DeviceError, MissingExtraError, SettingError
from embeddings.scoring.backends import AppleDevice, CudaDevice, Device, NumpyDevice, TorchDevice

logger = logging.getLogger(__name__)

# A CPU does this many multiply-adds in a fraction of a second: less than it takes to start a GPU.
_SMALL_JOB = 1e10
_NAME = re.compile(r"auto|cpu|torch:cpu|mps|cuda(:[0-9]{1,4})?")


class _NoTorchError(DeviceError, MissingExtraError):
    """A caller might look for either cause."""


def check_device(name: str) -> None:
    """Fail now, rather than after the long work that ends on this device."""
    if _checked_name(name) != "auto":
        open_device(name)


def open_device(name: str | Device, work: float = float("inf")) -> Device:
    """The device of this name. For "auto", the best one for a job of `work` multiply-adds."""
    if isinstance(name, Device):
        return name
    name = _checked_name(name)
    if name == "auto":
        device, reason = _choose(work)
        logger.info("Scoring on %s: %s.", device.name, reason)
        return device
    if name == "cpu":
        return NumpyDevice()
    try:
        torch = require("torch", "gpu", f"The device {name}")
    except MissingExtraError as error:
        raise _NoTorchError(f'{error}. Or use the device "cpu".') from error
    if name == "torch:cpu":
        return TorchDevice(torch, name)
    return _open_apple(torch) if name == "mps" else _open_cuda(torch, name)


def list_devices() -> list[dict[str, Any]]:
    """A record for each device present: name, description, total_memory and free_memory in bytes."""
    host_memory = _host_memory()
    devices: list[tuple[Device, str, int | None]] = [
        (NumpyDevice(), f"NumPy on {usable_cores()} cores", host_memory)
    ]
    if torch := _torch_if_installed():
        devices.append((TorchDevice(torch, "torch:cpu"), f"PyTorch {torch.__version__}", host_memory))
        for number, gpu in enumerate(_gpus(torch)):
            if gpu.name == "mps":
                devices.append((gpu, "Apple GPU", torch.mps.recommended_max_memory()))
            else:
                card = torch.cuda.get_device_properties(number)
                devices.append((gpu, card.name, card.total_memory))
    return [
        {"name": device.name, "description": text, "total_memory": total, "free_memory": device.free_memory()}
        for device, text, total in devices
    ]


def _checked_name(name: Any) -> str:
    spelled = str(name).strip().lower()  # str() also serves a torch.device
    if not _NAME.fullmatch(spelled):
        raise SettingError(
            f'device must be "auto", "cpu", "cuda", "cuda:N", "mps" or "torch:cpu", not {name!r}.'
        )
    return spelled


def _choose(work: float) -> tuple[Device, str]:
    if work < _SMALL_JOB:
        return NumpyDevice(), "the job is small"
    if "torch" not in sys.modules and not _has_gpu_driver():
        return NumpyDevice(), "no GPU was found"
    torch = _torch_if_installed()
    if torch is None:
        return NumpyDevice(), 'a GPU needs PyTorch (pip install ".[gpu]")'
    gpus = _gpus(torch)
    if not gpus:
        return NumpyDevice(), "PyTorch finds no GPU"
    return max(gpus, key=lambda gpu: gpu.free_memory()), "the GPU with the most free memory"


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


def _torch_if_installed() -> Any:
    try:
        return require("torch", "gpu", "A GPU")
    except MissingExtraError:
        return None


def _gpus(torch: Any) -> list[Device]:
    if torch.cuda.is_available():
        return [CudaDevice(torch, f"cuda:{number}") for number in range(torch.cuda.device_count())]
    return [AppleDevice(torch, "mps")] if torch.backends.mps.is_available() else []


def _open_cuda(torch: Any, name: str) -> Device:
    if not torch.cuda.is_available():
        mend = (
            "PyTorch finds no CUDA GPU. Check the driver (nvidia-smi) and CUDA_VISIBLE_DEVICES"
            if torch.backends.cuda.is_built()
            else f"PyTorch {torch.__version__} was built without CUDA. Install a CUDA build of PyTorch"
        )
        raise DeviceError(f'The device {name} is not there: {mend}, or use the device "cpu".')
    count = torch.cuda.device_count()
    number = torch.cuda.current_device() if name == "cuda" else int(name.removeprefix("cuda:"))
    if number >= count:
        present = ", ".join(f"cuda:{other}" for other in range(count))
        raise DeviceError(f"The device {name} is not there. Use one of {present}, cpu.")
    return CudaDevice(torch, f"cuda:{number}")


def _open_apple(torch: Any) -> Device:
    if not torch.backends.mps.is_available():
        raise DeviceError(
            'The device mps is not there: it needs a Mac with an Apple GPU. Use the device "cpu", '
            "or one that `embeddings info` lists."
        )
    return AppleDevice(torch, "mps")


def _host_memory() -> int | None:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, OSError, ValueError):
        return None
