"""The paths by which programs and pickles reach our objects, which stay while modules move."""

from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

_Lookup = Callable[[str], Any]  # a module's `__getattr__`
_Named = TypeVar("_Named")


def public(module: str = "embeddings") -> Callable[[_Named], _Named]:
    """For a class or function that `module` gives under the same name. Pickles then name that module."""

    def mark(named: _Named) -> _Named:
        named.__module__ = module
        return named

    return mark


class AliasFinder:
    """Makes modules that have no file. It stands last on `sys.meta_path`, so it is asked for no others."""

    def __init__(self, is_alias: Callable[[str], bool], names_in: Callable[[str], _Lookup]) -> None:
        self._is_alias, self._names_in = is_alias, names_in

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        loader: Any = self
        is_ours = name.startswith("embeddings.") and self._is_alias(name.removeprefix("embeddings."))
        return ModuleSpec(name, loader, is_package=True) if is_ours else None

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary module will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = self._names_in(module.__name__)
