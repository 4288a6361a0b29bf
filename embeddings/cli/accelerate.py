"""embeddings accelerate: run a script as `python SCRIPT` does, with its gensim on our kernels.

runpy would take `__main__` away again before atexit's handlers and other threads have finished with it.
"""

import argparse
import builtins
import importlib.util
import io
import os
import pkgutil
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from embeddings.interop.accelerate.switch import GensimImportWatcher
from embeddings.io.tables.escaping import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Unlike a second positional argument, this keeps a `--` that follows the script.
    parser.add_argument(
        "script", nargs=argparse.PARSER, metavar="SCRIPT", help="a Python script, and then its own arguments"
    )


def run(arguments: argparse.Namespace) -> int:
    path = os.path.join(os.getcwd(), arguments.script[0])  # absolute but not normalized, as Python has it
    try:
        main, source = _main_module(path)
    except OSError as error:
        cause = f"Cannot run {arguments.script[0]}: {error.strerror}. Give a Python script's path."
        arguments.parser.exit(1, f"embeddings: error: {printable(cause)}\n")
    if not sys.flags.safe_path:
        del sys.path[0]
    if main.__spec__ or not sys.flags.safe_path:
        sys.path.insert(0, path if main.__spec__ else os.path.dirname(os.path.realpath(path)))
    sys.argv, sys.modules["__main__"] = arguments.script, main
    sys.meta_path.insert(0, GensimImportWatcher())
    try:
        code = pkgutil.read_code(io.BytesIO(source)) or compile(source, str(main.__file__), "exec")
        exec(code, vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        _hide_our_frames(error)
        raise  # Python reports it, and ends with the status or the signal that it calls for
    return 0


def _main_module(path: str) -> tuple[ModuleType, bytes]:
    """Its source or bytecode too. A folder or a zip file stands for the `__main__.py` in it."""
    spec: Any = (finder := pkgutil.get_importer(path)) and finder.find_spec("__main__")
    main = importlib.util.module_from_spec(spec) if spec else ModuleType("__main__")
    if not spec:
        vars(main).update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    vars(main).update(__builtins__=builtins, __annotations__={})
    return main, vars(main)["__loader__"].get_data(main.__file__)


def _hide_our_frames(error: BaseException) -> None:
    report, frames = sys.excepthook, error.__traceback__ and error.__traceback__.tb_next

    def report_the_scripts(*_: object) -> None:
        sys.excepthook = report
        report(type(error), error.with_traceback(frames), frames)

    sys.excepthook = report_the_scripts
