"""What this process may use of the machine."""

import contextlib
import functools
import math
import os
import sys
from pathlib import Path

from embeddings.errors import NotEnoughMemoryError

if sys.platform != "win32":
    import resource

_CGROUP, _PROC = Path("/sys/fs/cgroup"), Path("/proc")
# In cgroup v2 and v1: the limit's file, and the line of memory.stat for what cannot be paged out.
_MEMORY_NAMES = {"memory.max": "anon", "memory.limit_in_bytes": "total_rss"}


def usable_cores() -> int:
    """The cores left by the process's affinity and the quotas of its container or job."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for path in _limit_files(_CGROUP, "cpu", "cpu.max", "cpu.cfs_quota_us"):
        with contextlib.suppress(OSError, ValueError):  # "max" is no limit, and so is -1
            quota, *period = map(int, path.read_text().split())
            period = period or [int(path.with_name("cpu.cfs_period_us").read_text())]
            cores = min(cores, math.ceil(quota / period[0])) if quota > 0 else cores
    return cores


def total_memory() -> int | None:
    with contextlib.suppress(AttributeError, OSError, ValueError):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return None


def available_memory() -> int | None:
    """Bytes that can still be allocated, or None where the system does not tell."""
    limits = [total] if (total := total_memory()) else []
    with contextlib.suppress(OSError, ValueError, KeyError):
        memory = _named_numbers(_PROC / "meminfo")
        limits.append((memory["MemAvailable:"] + memory["SwapFree:"]) * 1024)
    for path in _limit_files(_CGROUP, "memory", *_MEMORY_NAMES):
        with contextlib.suppress(OSError, ValueError, KeyError):
            limit = int(path.read_text())
            limits.append(limit - _named_numbers(path.with_name("memory.stat"))[_MEMORY_NAMES[path.name]])
    limits += _room_under_ulimits()
    return max(0, min(limits)) if limits else None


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


@functools.cache
def _limit_files(root: Path, controller: str, *names: str) -> list[Path]:
    """In this process's control group and all above it, since each one's limit binds."""
    folders = {root}
    with contextlib.suppress(OSError, ValueError):
        for line in (_PROC / "self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                # A container may be told its path on the host, and yet find its own group at the top.
                top, inner = root / controller if controllers else root, Path(group.lstrip("/"))
                folders |= {top / each for each in (inner, *inner.parents)}
    return [folder / name for folder in folders for name in names if os.path.exists(folder / name)]


def _room_under_ulimits() -> list[int]:
    """`ulimit -v` and `ulimit -d`, less what counts against each."""
    room = []
    if sys.platform != "win32":
        for kind, field in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                with contextlib.suppress(OSError):
                    pages = int((_PROC / "self/statm").read_text().split()[field])
                    room.append(limit - pages * resource.getpagesize())
    return room


def _named_numbers(path: Path) -> dict[str, int]:
    return {name: int(number) for name, number, *_ in map(str.split, path.read_text().splitlines())}
