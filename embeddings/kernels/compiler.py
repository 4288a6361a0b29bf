"""The one decorator that compiles kernels, and keeps their cache honest."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_KERNELS = Path(__file__).parent


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that Python calls: serial, without the GIL, and cached where possible.

    Kernels check no bounds. Whoever calls one checks its arrays first.
    """
    if function is None:
        return functools.partial(kernel, **options)
    # numba invalidates a cache only when the function's own file changes, so an edited helper in
    # another file would leave stale code running. The name, which keys the cache, covers them all.
    function.__qualname__ += "_" + _source_hash(Path(function.__code__.co_filename).parent)
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process instead
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that only kernels call, to be inlined into them."""
    if function is None:
        return functools.partial(helper, **options)
    defaults = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **(defaults | options))(function)


@functools.cache
def _source_hash(folder: Path) -> str:
    """A kernel may use helpers from its own folder and from the top of `kernels/`."""
    digest = hashlib.sha256()
    for source in sorted({*_KERNELS.glob("*.py"), *folder.glob("*.py")}):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]
