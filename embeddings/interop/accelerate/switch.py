"""accelerate_gensim: putting our methods in the place of gensim's, and taking them out again."""

import functools
import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

from embeddings._extras import require
from embeddings._messages import warn
from embeddings._public import public

_HOOKS = {  # gensim's methods, and what in `methods.py` takes their place
    ("Word2Vec", "_train_epoch"): "train_on_iterable",
    ("Word2Vec", "_train_epoch_corpusfile"): "train_on_file",
    ("Doc2Vec", "infer_vector"): "infer_vector",
}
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
        for (kind, name), ours in _HOOKS.items():
            if (owner := getattr(gensim.models, kind), name) not in _installed:
                _installed[owner, name] = _hook(vars(owner)[name], ours)
                setattr(owner, name, _installed[owner, name])
    return acceleration


class GensimImportWatcher:
    """First on `sys.meta_path`, it accelerates gensim once a program imports that, and loads nothing sooner.

    It is never undone, since the program's threads may outlive its last line.
    """

    def find_spec(self, name: str, *where: Any) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if name == "gensim" and finder is not self)
        spec: Any = next(filter(None, (finder.find_spec(name, *where) for finder in others)), None)
        if spec and spec.loader:
            run_module = spec.loader.exec_module

            def run_and_accelerate(module: ModuleType) -> None:
                run_module(module)
                accelerate_gensim()

            spec.loader.exec_module = run_and_accelerate
        return spec


def _hook(original: Callable[..., Any], ours: str) -> Callable[..., Any]:
    @functools.wraps(original)
    def hook(*args: Any, **kwargs: Any) -> Any:
        if not _in_force:
            return original(*args, **kwargs)
        from embeddings.interop.accelerate import methods  # so late that a script can configure numba first

        return getattr(methods, ours)(original, *args, **kwargs)

    return hook
