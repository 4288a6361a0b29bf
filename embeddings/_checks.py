"""Checks on single settings."""

import math
import numbers
from collections.abc import Collection
from typing import Any

from embeddings._messages import setting
from embeddings.errors import SettingError


def whole_number(name: str, value: object, least: int, most: float = math.inf) -> int:
    if type(value) is int and least <= value <= most and abs(value) < 2**53:  # the usual case, found quickly
        return value
    if isinstance(value, numbers.Real) and least <= float(value) <= most and float(value).is_integer():
        return int(value if isinstance(value, numbers.Integral) else float(value))
    raise SettingError(f"{setting(name)} must be a whole number {_span(least, most)}, not {value!r}.")


def real_number(name: str, value: object, least: float, most: float = math.inf) -> float:
    if isinstance(value, numbers.Real) and math.isfinite(value) and least <= float(value) <= most:
        return float(value)
    raise SettingError(f"{setting(name)} must be a finite number {_span(least, most)}, not {value!r}.")


def positive_number(name: str, value: object) -> float:
    if isinstance(value, numbers.Real) and 0 < float(value) < math.inf:
        return float(value)
    raise SettingError(f"{setting(name)} must be a finite number above 0, not {value!r}.")


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    if value not in list(choices):
        raise SettingError(f"{setting(name)} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def _span(least: float, most: float) -> str:
    return f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
