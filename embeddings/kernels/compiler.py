"""The decorators that compile kernels, with as little work as numba allows, and only once."""

import functools
import gc
import logging
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys

from embeddings.kernels.cache import CachedCode, source_hash, why_not_kept, writable_folder
from embeddings.kernels.precompile import Precompiler

logger = logging.getLogger(__name__)

_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_precompiler = Precompiler()


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that Python calls: serial, without the GIL, and cached where possible.

    Kernels check no bounds. Whoever calls one checks its arrays first. They return only numbers: numba runs
    Python code to hand an array over, and a Ctrl-C that is waiting then turns into a SystemError.
    """
    if function is None:
        return functools.partial(kernel, **options)
    compiled = _Kernel(function, targetoptions=_OPTIONS | {"nogil": True} | options)
    compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that only kernels call, to be inlined into them."""
    if function is None:
        return functools.partial(helper, **options)
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True} | options
    return _Helper(function, targetoptions=options, pipeline_class=_HelperCompiler)


def cached_library(function: Callable[..., Any], variant: Any, build: Callable[[Any], None]) -> Any:
    """The machine code that `build` adds to an empty library. `function` and `variant` identify it."""
    codegen, entry = cpu_target.target_context.codegen(), CachedCode(function, variant)
    if (code := entry.load()) is not None:
        return codegen.unserialize_library(code)
    library = codegen.create_library(function.__name__)
    library.enable_object_caching()
    build(library)
    entry.save(library.serialize_using_object_code())
    return library


class _Kernel(CPUDispatcher):
    def enable_caching(self) -> None:
        self._cache = _KernelCache(self.py_func)

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            was_collecting, was_disabled = gc.isenabled(), numba.config.DISABLE_JIT
            try:
                gc.disable()  # compiling makes millions of objects that stay alive, which it would go through
                numba.config.DISABLE_JIT = 0  # that is for debugging one's own code; ours is not Python
                return super().compile(signature)
            finally:
                numba.config.DISABLE_JIT = was_disabled
                if was_collecting:
                    gc.enable()


class _KernelCache(NullCache, CompileResultCacheImpl):
    """numba's way to turn a kernel into data and back, with our own files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        source_hash(function)  # of the files as they were imported

    def load_overload(self, signature: Any, context: Any) -> Any:
        entry = self._entry(signature)
        if (code := entry.load()) is None:
            _announce()
            if writable_folder():
                code = _precompiler.on_miss(self._function.__module__, entry.load)
        if code is None:
            return None
        rtsys.initialize(context)  # all that compiled code needs of numba's slow start
        return self.rebuild(context, code)

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses in this process
            self._entry(signature).save(self.reduce(result))

    def _entry(self, signature: Any) -> CachedCode:
        return CachedCode(self._function, [str(argument) for argument in signature])


@functools.cache
def _announce() -> None:
    """As with progress: in the log if that is on, and otherwise only on a terminal."""
    kept = why_not_kept() or "Later runs reuse them."
    message = f"Compiling kernels for this machine, which takes some seconds. {kept}"
    if logger.isEnabledFor(logging.INFO):
        logger.info(message)
    elif sys.stderr is not None and sys.stderr.isatty():
        print(message, file=sys.stderr)


class _Helper(CPUDispatcher):
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """numba would compile it again for each constant argument, such as the 0 that a count starts from."""
        return super().get_call_template(tuple(map(numba.types.unliteral, arguments)), keywords)

    def add_overload(self, result: Any) -> None:
        self.overloads[tuple(result.signature.args)] = result


class _HelperCompiler(Compiler):
    """Stops at LLVM's code. The kernel that takes it in is optimized and made into machine code anyway."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _HelperLibrary(context.codegen(), function.__name__)
        result = super().compile_extra(function)._replace(entry_point=functools.partial(_refuse, function))
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class _HelperLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _refuse(function: Callable[..., Any], *_: Any) -> None:
    raise TypeError(f"Only kernels can call {function.__name__}. From Python, call its py_func.")
