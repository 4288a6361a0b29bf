"""Checks on single settings, advice that suits its reader, and warnings that point at the caller."""

import contextlib
import math
import numbers
import sys
import warnings
from collections.abc import Collection, Iterator
from typing import Any

from embeddings.errors import EmbeddingsWarning, SettingError, without_secrets

_in_the_shell = False  # of the whole process, since any thread may word a message


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if type(value) is int and least <= value <= most and abs(value) < 2**53:  # the usual case, found quickly
        return value
    if isinstance(value, numbers.Real) and least <= float(value) <= most and float(value).is_integer():
        return int(value if isinstance(value, numbers.Integral) else float(value))
    raise SettingError(f"{name} must be a whole number {_span(least, most)}, not {value!r}.")


def real_number(name: str, value: Any, least: float, most: float = math.inf) -> float:
    if isinstance(value, numbers.Real) and math.isfinite(value) and least <= float(value) <= most:
        return float(value)
    raise SettingError(f"{name} must be a finite number {_span(least, most)}, not {value!r}.")


def positive_number(name: str, value: Any) -> float:
    if isinstance(value, numbers.Real) and 0 < float(value) < math.inf:
        return float(value)
    raise SettingError(f"{name} must be a finite number above 0, not {value!r}.")


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    if value not in list(choices):
        raise SettingError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def advice(python: str, shell: str) -> str:
    """The words for whoever will read them. Ask when the message is made, not on import.

    A keyword whose flag has the same name needs none of this: `cli/messages.py` rewrites it.
    """
    return shell if _in_the_shell else python


def in_the_shell() -> bool:
    return _in_the_shell


@contextlib.contextmanager
def advising_the_shell(is_shell: bool) -> Iterator[None]:
    global _in_the_shell
    before, _in_the_shell = _in_the_shell, is_shell
    try:
        yield
    finally:
        _in_the_shell = before


def warn(message: str, category: type[Warning] = EmbeddingsWarning) -> None:
    """Warn in the name of the line that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("embeddings."):
        frame, level = frame.f_back, level + 1
    warnings.warn(without_secrets(message), category, stacklevel=level)


def _span(least: float, most: float) -> str:
    return f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
