"""Unicode normalisation in linear time."""

import itertools
import unicodedata
from typing import Literal

import regex

_MANY = 200
_MANY_MARKS = regex.compile(rf"[\p{{M}}\uff9e\uff9f]{{{_MANY},}}")  # NFKC makes marks of those two


def normalized(form: str, text: str) -> str:
    """Python sorts a run of combining marks by insertion, so a long one is given to it sorted."""
    if len(text) >= _MANY:
        text = _MANY_MARKS.sub(lambda run: _decomposed("NFKD" if "K" in form else "NFD", run[0]), text)
    return unicodedata.normalize(form, text)  # type: ignore[arg-type]


def _decomposed(form: Literal["NFD", "NFKD"], marks: str) -> str:
    parts = "".join(unicodedata.normalize(form, mark) for mark in marks)
    runs = itertools.groupby(parts, lambda part: unicodedata.combining(part) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
