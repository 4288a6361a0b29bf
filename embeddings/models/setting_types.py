"""The types of settings: how a value is checked, and how the shell spells it."""

import math
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from embeddings._checks import one_of, positive_number, real_number, whole_number
from embeddings._messages import setting
from embeddings._system import usable_cores
from embeddings._types import PAIR_COLUMNS, Key, PathLike
from embeddings.errors import SettingError, WrongTypeError
from embeddings.training.schedule import SHAPES

if TYPE_CHECKING:
    from dask.distributed import Client

PRETRAINED = "pretrained"
MOST_WORKERS = 4096
_FREEZABLE = ("words", "outputs", "documents", "ngrams")
Freeze = dict[str, bool | str | list[Key]]  # by a table's name: True, PRETRAINED or a list of keys


class Type(NamedTuple):
    check: Callable[[str, Any], Any]  # of a name and a value. It gives the value as plain data, or raises
    parse: Callable[[str], Any] = str  # a flag's word; `bool` for a switch, which takes none
    metavar: str | None = None
    choices: tuple[str, ...] | None = None


def whole(least: int, most: float = math.inf) -> Type:
    return Type(partial(whole_number, least=least, most=most), int, "N")


def real(metavar: str, least: float, most: float = math.inf) -> Type:
    return Type(partial(real_number, least=least, most=most), float, metavar)


def positive(metavar: str) -> Type:
    return Type(positive_number, float, metavar)


def choice(*choices: str) -> Type:
    return Type(partial(one_of, choices=choices), choices=choices)


def optional(plain: Type) -> Type:
    def number(text: str) -> Any:  # argparse shows this name for a word that it cannot convert
        return None if text.lower() in ("none", "all") else plain.parse(text)

    def check(name: str, value: object) -> Any:
        return None if value is None else plain.check(name, value)

    return Type(check, number, plain.metavar or "{" + ",".join([*(plain.choices or ()), "none"]) + "}")


def _workers(name: str, value: Any) -> int:
    return usable_cores() if value in (None, -1) else whole_number(name, value, 1, MOST_WORKERS)


def _device(_: str, value: Any) -> str:
    if value != "auto":
        from embeddings.scoring.devices.choosing import check_device

        check_device(value)
    return value


def _client(name: str, value: "Client") -> "Client":
    if not (hasattr(value, "submit") and hasattr(value, "nthreads")) or value.asynchronous:
        raise WrongTypeError(
            f'{name} is a dask.distributed.Client that is not asynchronous, as in Client("tcp://host:8786"), '
            f"not {value!r:.60}."
        )
    return value


def _folder(name: str, value: object) -> PathLike:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise WrongTypeError(
            f"{setting(name)} is the path of a folder, as in {setting(name, 'run')}, not {value!r}."
        )
    return value


def _validation(name: str, value: object) -> object:
    if not (callable(value) or isinstance(value, os.PathLike | Iterable)):
        raise WrongTypeError(
            f"{name} is the path of an analogy or word-pair file, held-out text, 'last-items', "
            f"or a function of the model, not {value!r:.60}."
        )
    return value


def _chances(name: str, value: object) -> dict[Key, float]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str | numbers.Integral) for key in value):
        raise WrongTypeError(f'{name} maps tags to probabilities, as in {{"spam": 0.1}}, not {value!r:.60}.')
    return {
        label if isinstance(label, str) else int(label): real_number(f"{name}[{label!r}]", chance, 0, 1)
        for label, chance in value.items()
    }


def _words(name: str, value: object) -> tuple[Key, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise WrongTypeError(f"{name} takes a list of words: write {name}=[{value!r}].")
    return tuple(value)


def _pairs(name: str, value: Any) -> PathLike | list[tuple[Any, Any]]:
    if isinstance(value, str | os.PathLike):
        return value
    if isinstance(value, Mapping):
        value = value.items()
    elif hasattr(value, "itertuples"):  # a DataFrame
        columns = [each for wanted in PAIR_COLUMNS for each in value.columns if str(each).lower() == wanted]
        value = (value[columns] if len(columns) == 2 else value).itertuples(index=False, name=None)
    pairs = list(value) if isinstance(value, Iterable) else [value]
    for number, pair in enumerate(pairs):
        if (
            isinstance(pair, str | bytes | Mapping | Set)
            or not isinstance(pair, Collection)
            or len(pair) != 2
        ):
            raise WrongTypeError(
                f"{name} is a list of two texts each, as in [(question, answer)], and its item {number:,} is "
                f"{pair!r:.60}."
            )
    return [(question, answer) for question, answer in pairs]


def _freeze(_: str, freeze: object) -> Freeze:
    if freeze is None or isinstance(freeze, bool):
        return {"words": True} if freeze else {}
    if isinstance(freeze, str):
        one_of("freeze, unless it is a list of words,", freeze, (*_FREEZABLE, PRETRAINED))
        return {"words": PRETRAINED} if freeze == PRETRAINED else {freeze: True}
    parsed: Freeze = {}
    for name, rows in (freeze if isinstance(freeze, Mapping) else {"words": freeze}).items():
        one_of("A table in freeze", name, _FREEZABLE)
        if isinstance(rows, bool) or (name == "words" and isinstance(rows, str) and rows == PRETRAINED):
            parsed[name] = rows
        elif name in ("words", "documents") and not isinstance(rows, str) and isinstance(rows, Iterable):
            parsed[name] = list(rows)
        else:
            raise SettingError(f"freeze[{name!r}] must be True or, for words and documents, a list of keys.")
    return {name: rows for name, rows in parsed.items() if rows is not False}


SWITCH = Type(lambda name, value: int(one_of(name, value, (0, 1))), bool)  # gensim's are integers
BOOLEAN = Type(lambda name, value: bool(one_of(name, value, (False, True))), bool)
ROUNDED_UP = Type(lambda name, value: math.ceil(real_number(name, value, 0)), int, "N")
SHARE_OR_COUNT = Type(lambda name, value: real_number(name, value or 0, 0), float, "SHARE")
SEED = Type(lambda name, value: 1 if value is None else whole_number(name, value, 0), int, "N")
WORKERS = Type(_workers, int, "N")
TEXT = Type(lambda _, value: None if value is None else str(value), metavar="TEXT")
NAMES = Type(lambda _, names: list(names))
SCHEDULE = Type(
    lambda name, value: value if callable(value) else one_of(name, value, SHAPES), choices=tuple(SHAPES)
)
DEVICE = Type(_device)
CLIENT = Type(_client)
FOLDER = Type(_folder, metavar="DIR")
VALIDATION = Type(_validation, metavar="FILE")
CHANCES = Type(_chances, metavar="LABEL=CHANCE")
WORDS = Type(_words, metavar="FILE")
PAIRS = Type(_pairs, metavar="FILE")
FREEZE = Type(_freeze, choices=(*_FREEZABLE, PRETRAINED))
# These are checked where they are used.
ANY_INTEGER = Type(lambda _, value: value, int, "N")
ANY_SOURCE = Type(lambda _, value: value, metavar="FILE")
