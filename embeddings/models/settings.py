"""Checks on gensim's settings. They are plain attributes that programs edit, so each run checks again."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from embeddings._checks import one_of, positive_number, real_number, whole_number
from embeddings._system import usable_cores
from embeddings.errors import SettingError
from embeddings.models.options import MOST_WORKERS

_Check = Callable[[str, Any], Any]


def switch(name: str, value: Any) -> int:
    return int(one_of(name, value, (0, 1)))


def _optional(check: _Check) -> _Check:
    return lambda name, value: None if value is None else check(name, value)


def _workers(name: str, value: Any) -> int:
    return usable_cores() if value in (None, -1) else whole_number(name, value, 1, MOST_WORKERS)


def _seed(name: str, value: Any) -> int:
    return 1 if value is None else whole_number(name, value, 0)


SETTINGS: dict[str, _Check] = {
    "vector_size": partial(whole_number, least=1, most=100_000),
    "window": _optional(partial(whole_number, least=1, most=2**31 - 1)),
    "negative": partial(whole_number, least=0, most=10_000),
    "epochs": partial(whole_number, least=1),
    "alpha": positive_number,
    "min_alpha": partial(real_number, least=0),
    "sample": lambda name, value: real_number(name, value or 0, 0),
    "ns_exponent": partial(real_number, least=-100, most=100),
    "min_count": lambda name, value: math.ceil(real_number(name, value, 0)),
    "max_vocab_size": _optional(partial(whole_number, least=1)),
    "max_final_vocab": _optional(partial(whole_number, least=1)),
    "seed": _seed,
    "workers": _workers,
    "batch_words": partial(whole_number, least=1),
    "dm_tag_count": partial(whole_number, least=1, most=1000),
    "shrink_windows": lambda name, value: bool(switch(name, value)),
    "compute_loss": lambda name, value: bool(switch(name, value)),
    "comment": _optional(lambda _, value: str(value)),
    **dict.fromkeys(("sg", "hs", "cbow_mean", "sorted_vocab", "dbow_words", "dm_concat"), switch),
}


def check_setting(name: str, value: Any) -> Any:
    return SETTINGS[name](name, value)


def checked_settings(model: Any) -> dict[str, Any]:
    """The model's settings as plain values that JSON can hold."""
    settings = {name: check_setting(name, value) for name, value in vars(model).items() if name in SETTINGS}
    if not (settings["hs"] or settings["negative"]):
        raise SettingError("With hs=0 and negative=0 nothing would be learned. Set hs=1, or negative=5.")
    if settings.get("dm_concat") and not settings["sg"] and settings["window"] is None:
        raise SettingError("dm_concat=1 lays the window's words side by side, so window must be a number.")
    return settings
