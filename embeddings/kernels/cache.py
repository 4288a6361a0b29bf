"""Compiled code on disk: a checksummed file for each piece, named by all that it depends on.

numba's own cache does not serve. It misses an edit to a helper in another file, raises on a damaged file,
ignores a folder that it cannot write to, and shares an index that two processes may overwrite.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.registry import cpu_target
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

from embeddings.kernels.simd import LANES

_KERNELS = Path(__file__).parent
_SHAPE_NO_CODE = {_KERNELS / "precompile.py", _KERNELS / "cache.py"}
_DIGEST_BYTES = hashlib.sha256().digest_size


class CachedCode:
    """The entry of one function for one `variant`, such as its arguments' types."""

    def __init__(self, function: Callable[..., Any], variant: Any) -> None:
        sources = source_hash(function)
        processor = cpu_target.target_context.codegen().magic_tuple(), LANES
        tools = numba.__version__, numba.config.OPT, numba.config.BOUNDSCHECK, sys.implementation.cache_tag
        key = repr((function.__module__, sources, variant, processor, tools))
        name = f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"
        self._paths = [folder / name for folder in _folders()[0]] if sources else []

    def load(self) -> Any:
        """None unless it is there and sound."""
        for path in self._paths:
            with contextlib.suppress(OSError):
                data = path.read_bytes()
                if hashlib.sha256(data[_DIGEST_BYTES:]).digest() == data[:_DIGEST_BYTES]:
                    return pickle.loads(data[_DIGEST_BYTES:])
        return None

    def save(self, code: Any) -> None:
        """A write that fails, or that meets another, leaves a wrong checksum and so does no harm."""
        if self._paths and writable_folder():
            data = dumps(code)
            with contextlib.suppress(OSError):
                self._paths[-1].write_bytes(hashlib.sha256(data).digest() + data)


def writable_folder() -> Path | None:
    """Where compiled code is kept, or None if every process must compile anew."""
    return _folders()[1] if _hash_of(_KERNELS) else None


def why_not_kept() -> str | None:
    """Why every process must compile anew, with the fix; None if compiled code is kept."""
    if not _hash_of(_KERNELS):
        return "To keep them, pack this program with the .py files of embeddings.kernels."
    return None if writable_folder() else "To keep them, set NUMBA_CACHE_DIR to a folder that can be written."


def source_hash(function: Callable[..., Any]) -> str:
    """A kernel may use helpers from its own folder and from the top of `kernels/`. Empty without sources."""
    return _hash_of(Path(function.__code__.co_filename).parent)


@functools.cache
def _hash_of(folder: Path) -> str:
    sources = sorted({*_KERNELS.glob("*.py"), *folder.glob("*.py")} - _SHAPE_NO_CODE)
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12] if sources else ""


@functools.cache
def _folders() -> tuple[list[Path], Path | None]:
    """Those to read, up to the first that can be written, and that one."""
    users = Path(AppDirs(appname="numba", appauthor=False).user_cache_dir, "embeddings")
    chosen = [Path(os.path.abspath(numba.config.CACHE_DIR), "embeddings")] if numba.config.CACHE_DIR else []
    beside = [] if hasattr(sys, "frozen") else [_KERNELS / "__pycache__"]  # a frozen program's may vanish
    folders = [*chosen, *beside, users]
    for count, folder in enumerate(folders, 1):
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            # On Windows, tempfile would try name after name in a protected folder, almost for ever.
            (probe := folder / f"{uuid.uuid4().hex}.probe").open("xb").close()
            probe.unlink()
            return folders[:count], folder
    return folders, None
