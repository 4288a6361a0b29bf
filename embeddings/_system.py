"""What this process may use of the machine."""

import contextlib
import math
import os
from pathlib import Path

from embeddings.errors import NotEnoughMemoryError

_CGROUP = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores left by the process's affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = (_CGROUP / "cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def available_memory() -> int | None:
    """Bytes that can still be allocated, or None where the system does not tell."""
    limits = []
    with contextlib.suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with contextlib.suppress(OSError, ValueError, KeyError):
        memory = _named_numbers(Path("/proc/meminfo"))
        limits.append((memory["MemAvailable:"] + memory["SwapFree:"]) * 1024)
    with contextlib.suppress(OSError, ValueError, KeyError):
        in_use = _named_numbers(_CGROUP / "memory.stat")["anon"]
        limits.append(int((_CGROUP / "memory.max").read_text()) - in_use)
    return min(limits, default=None)


def require_memory(needed: int, purpose: str, mend: str) -> None:
    available = available_memory()
    if available is not None and needed > available:
        raise NotEnoughMemoryError(
            f"{purpose} would take {format_bytes(needed)} of memory, "
            f"and {format_bytes(available)} is available. {mend}"
        )


def format_bytes(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:.0f} bytes"


def _named_numbers(path: Path) -> dict[str, int]:
    return {name: int(number) for name, number, *_ in map(str.split, path.read_text().splitlines())}
