"""accelerate_gensim: putting our methods in the place of gensim's, and taking them out again."""

import functools
import importlib
import os
import runpy
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, Self

from embeddings._extras import require
from embeddings._messages import warn
from embeddings._public import public
from embeddings.errors import MissingFileError

# gensim's class and method, and our module and function, which is given that method before its arguments.
_HOOKS = (
    ("Word2Vec", "_train_epoch", "epochs", "train_on_iterable"),
    ("Word2Vec", "_train_epoch_corpusfile", "epochs", "train_on_file"),
    ("Doc2Vec", "infer_vector", "inference", "infer_vector"),
)
_lock = threading.RLock()
_in_force: set["Acceleration"] = set()
_installed: dict[tuple[type, str], Any] = {}


class Acceleration:
    """One call of `accelerate_gensim`. gensim is itself again once every call is undone, in any order."""

    def undo(self) -> None:
        with _lock:
            _in_force.discard(self)
            for (owner, name), hook in list(_installed.items()):
                # A hook that another program has since wrapped must stay. It is idle from now on.
                if not _in_force and vars(owner)[name] is hook:
                    setattr(owner, name, _installed.pop((owner, name)).__wrapped__)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


@public()
def accelerate_gensim() -> Acceleration:
    """Run the training and inference of gensim's Word2Vec, Doc2Vec and FastText on this package's kernels.

    That holds for every thread, until the `with` block ends or the result's `undo()` is called.
    """
    gensim, acceleration = require("gensim", "gensim", "accelerate_gensim"), Acceleration()
    if gensim.__version__.split(".")[0] != "4":
        warn(f"gensim {gensim.__version__} is left as it is: only gensim 4 can be accelerated.")
        return acceleration
    with _lock:
        _in_force.add(acceleration)
        for kind, name, module, function in _HOOKS:
            if (owner := getattr(gensim.models, kind), name) not in _installed:
                _installed[owner, name] = _hook(vars(owner)[name], module, function)
                setattr(owner, name, _installed[owner, name])
    return acceleration


def run_script(script: str, arguments: Sequence[str]) -> None:
    """As `python SCRIPT ARGUMENTS`, with gensim accelerated. A script that raises ends the process."""
    if not os.path.exists(script):
        raise MissingFileError(f"Cannot run {script}: there is no such file. Give a Python script's path.")
    accelerate_gensim()  # never undone, since the script's threads may outlive it
    sys.argv = [script, *arguments]
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    try:
        runpy.run_path(script, run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


def _hook(original: Callable[..., Any], module: str, function: str) -> Callable[..., Any]:
    @functools.cache  # on first use, so that a script can still configure numba
    def ours() -> Any:
        return getattr(importlib.import_module(f"{__package__}.{module}"), function)

    @functools.wraps(original)
    def hook(*args: Any, **kwargs: Any) -> Any:
        return ours()(original, *args, **kwargs) if _in_force else original(*args, **kwargs)

    return hook
