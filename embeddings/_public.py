"""Marking what users hold, so that their pickles name a public path and modules stay free to move."""

from collections.abc import Callable
from typing import TypeVar

_Named = TypeVar("_Named")


def public(module: str = "embeddings") -> Callable[[_Named], _Named]:
    """For a class or function that `module` gives under the same name."""

    def mark(named: _Named) -> _Named:
        named.__module__ = module
        return named

    return mark
