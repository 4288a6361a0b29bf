"""What a user may set: gensim's settings, and the options beyond them that docs/training.md describes."""

import difflib
import math
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self, TypedDict

from embeddings._checks import one_of, positive_number, real_number, whole_number
from embeddings._gensim_names import refuse_gensim_3
from embeddings._system import usable_cores
from embeddings._types import Key, PathLike
from embeddings.errors import SettingError, WrongTypeError
from embeddings.training.jobs import SHAPES
from embeddings.training.tables import DOCUMENTS, NGRAMS, OUTPUTS, WORDS

PRETRAINED = "pretrained"
MOST_WORKERS = 4096
UNSAVED_SCHEDULE = "a callable"
_SAVED = ("schedule", "warmup", "reproducible", "replicas", "rounds", "reread", "stall_timeout")
_Check = Callable[[str, Any], Any]


class Default:
    """Marks a default in a signature, to tell it from the same number when a caller gives it."""


class DefaultInt(Default, int):
    pass


class DefaultFloat(Default, float):
    pass


SG, EPOCHS, SAMPLE, NS_EXPONENT = DefaultInt(0), DefaultInt(5), DefaultFloat(1e-3), DefaultFloat(0.75)
# With uniform noise and no thinning, an output's score is a log probability, and so holds popularity.
FOR_RECOMMENDING = {"sg": 1, "ns_exponent": 0.0, "sample": 0.0, "epochs": 20}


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
    "window": _optional(partial(whole_number, least=0, most=2**31 - 1)),
    "negative": partial(whole_number, least=0, most=10_000),
    "epochs": partial(whole_number, least=1),
    "alpha": positive_number,
    "min_alpha": partial(real_number, least=0),
    "sample": lambda name, value: real_number(name, value or 0, 0),
    "ns_exponent": partial(real_number, least=-100, most=100),
    "min_count": lambda name, value: math.ceil(real_number(name, value, 0)),
    "max_vocab_size": _optional(partial(whole_number, least=1)),
    "max_final_vocab": _optional(partial(whole_number, least=1)),
    "max_waiting_words": _optional(partial(whole_number, least=1)),
    "seed": _seed,
    "workers": _workers,
    "batch_words": partial(whole_number, least=1),
    "dm_tag_count": partial(whole_number, least=1, most=1000),
    "shrink_windows": lambda name, value: bool(switch(name, value)),
    "compute_loss": lambda name, value: bool(switch(name, value)),
    "row_rates": lambda name, value: bool(switch(name, value)),
    "effort": partial(one_of, choices=("quick", "full")),
    "start": positive_number,
    "automatic": lambda _, names: list(names),
    "comment": _optional(lambda _, value: str(value)),
    **dict.fromkeys(("sg", "hs", "cbow_mean", "sorted_vocab", "dbow_words", "dm_concat"), switch),
}


def check_setting(name: str, value: Any) -> Any:
    return SETTINGS[name](name, value)


@dataclass(frozen=True)
class Settings:
    """A model's settings are plain attributes that programs edit, so each call takes them anew, checked."""

    vector_size: int
    window: int | None
    shrink_windows: bool
    sg: int
    cbow_mean: int
    hs: int
    negative: int
    ns_exponent: float
    sample: float
    epochs: int
    alpha: float
    min_alpha: float
    min_count: int
    max_vocab_size: int | None
    max_final_vocab: int | None
    sorted_vocab: int
    seed: int
    workers: int
    batch_words: int
    compute_loss: bool | None = None  # None from here on where the model has no such setting
    comment: str | None = None
    dbow_words: int | None = None
    dm_concat: int | None = None
    dm_tag_count: int | None = None
    row_rates: bool | None = None
    max_waiting_words: int | None = None
    effort: str | None = None
    start: float | None = None
    automatic: list[str] | None = None

    @classmethod
    def of(cls, model: Any) -> Self:
        return cls(**checked_settings(vars(model)))

    def __post_init__(self) -> None:
        if not (self.hs or self.negative):
            raise SettingError("With hs=0 and negative=0 nothing would be learned. Set hs=1, or negative=5.")
        if self.window == 0 and not (self.sg and self.dbow_words == 0):
            raise SettingError(
                "With window=0 no word has a context, so give a window= of 1 or more. Only DBOW needs "
                "none, unless it trains words too."
            )
        if self.dm_concat and not self.sg and self.window is None:
            raise SettingError(
                "dm_concat=1 lays the window's words side by side, so window= must be a number."
            )


def checked_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that are settings, as plain values that JSON can hold."""
    return {name: check_setting(name, value) for name, value in dict(values).items() if name in SETTINGS}


class OptionKeywords(TypedDict, total=False):
    """The fields of `Options`, for editors."""

    progress: bool | None
    stall_timeout: float | None
    reread: bool | None
    device: str | None
    schedule: str | Callable[[float], float] | None
    warmup: float | None
    validation: Any
    validate_every: float | None
    validation_duty: float | None
    patience: int | None
    tolerance: float | None
    checkpoint: PathLike | None
    checkpoint_every: float | None
    resume: bool | None
    reproducible: bool | None
    replicas: int | None
    rounds: int | None
    client: Any
    pretrained: Any
    freeze: Any
    label_sample: Mapping[Any, float] | None
    keep_words: Iterable[Key] | None


@dataclass(frozen=True)
class Options:
    progress: bool | None = None
    stall_timeout: float | None = 120.0
    reread: bool = False
    device: str = "auto"

    schedule: str | Callable[[float], float] = "linear"
    warmup: float = 0.0

    validation: Any = None
    validate_every: float | None = None
    validation_duty: float | None = None
    patience: int | None = None
    tolerance: float | None = None

    checkpoint: PathLike | None = None
    checkpoint_every: float | None = None
    resume: bool = False

    reproducible: bool = False
    replicas: int | None = None
    rounds: int | None = None
    client: Any = None

    pretrained: Any = None
    freeze: Any = None

    label_sample: Mapping[Key, float] | None = None
    keep_words: Collection[Key] = ()

    def updated(self, given: Mapping[str, Any]) -> Self:
        names = [field.name for field in fields(self)]
        for name in given:
            refuse_gensim_3("keyword", name)
            if name not in names:
                near = difflib.get_close_matches(name, names, 1)
                hint = f"Did you mean {near[0]}?" if near else "Check its spelling, or leave it out."
                raise WrongTypeError(f"There is no argument {name!r}. {hint}")
        # None asks for the default, except that it turns the watchdog off.
        defaults = {name: getattr(Options, name) for name in given if given[name] is None}
        defaults.pop("stall_timeout", None)
        if "client" in defaults and not self.reproducible:  # these go with it
            given = {"replicas": None, "rounds": None, **given}
        options = replace(self, **{**given, **defaults})
        return replace(options, **options.checked())

    def to_data(self) -> dict[str, Any]:
        """Those that describe how the model learns. The rest belong to one process or one run."""
        data = {name: getattr(self, name) for name in _SAVED}
        if not self.reproducible:  # they were a cluster's
            data |= {"replicas": None, "rounds": None}
        data["schedule"] = UNSAVED_SCHEDULE if callable(self.schedule) else self.schedule
        data["label_sample"] = self.label_sample and [list(pair) for pair in self.label_sample.items()]
        return data

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        chances: dict[str, Any] = {"label_sample": data["label_sample"] and dict(data["label_sample"])}
        return cls(**data | chances)

    def checked(self) -> dict[str, Any]:
        """Refuse what cannot be used, and return the values as plain Python types."""
        checks: dict[str, Callable[[str, Any], Any]] = {
            "progress": _flag,
            "reread": _flag,
            "resume": _flag,
            "reproducible": _flag,
            "stall_timeout": positive_number,
            "warmup": lambda name, value: real_number(name, value, 0, 0.99),
            "validate_every": positive_number,
            "validation_duty": lambda name, value: real_number(name, value, 0, 1),
            "patience": lambda name, value: whole_number(name, value, 1),
            "tolerance": lambda name, value: real_number(name, value, 0),
            "validation": _validation,
            "checkpoint": _folder,
            "client": _client,
            "checkpoint_every": positive_number,
            "replicas": lambda name, value: whole_number(name, value, 1, MOST_WORKERS),
            "rounds": lambda name, value: whole_number(name, value, 1),
            "label_sample": _chances,
            "keep_words": _words,
        }
        if not callable(self.schedule) and self.schedule != UNSAVED_SCHEDULE:
            one_of("schedule", self.schedule, SHAPES)
        if self.device != "auto":
            from embeddings.scoring.devices.choosing import check_device

            check_device(self.device)
        self._needs("validation", "validate_every", "validation_duty", "patience")
        self._needs("patience", "tolerance")
        self._needs("checkpoint", "checkpoint_every", "resume")
        if self.client is None:
            self._needs("reproducible", "replicas", "rounds")
        if self.reproducible and self.validation_duty is not None:
            raise SettingError(
                "validation_duty goes by the clock, and with reproducible=True nothing may. "
                "Space the scores with validate_every instead."
            )
        values = vars(self)
        return {name: check(name, values[name]) for name, check in checks.items() if values[name] is not None}

    def _needs(self, required: str, *names: str) -> None:
        def is_set(name: str) -> bool:
            return getattr(self, name) is not None and getattr(self, name) is not False

        for name in names:
            if is_set(name) and not is_set(required):
                raise SettingError(
                    f"{name}= has no use without {required}=. Give {required}=, or leave {name}= out."
                )


def _flag(name: str, value: Any) -> bool:
    return bool(one_of(name, value, (False, True)))


def _client(name: str, value: Any) -> Any:
    if not (hasattr(value, "submit") and hasattr(value, "nthreads")) or value.asynchronous:
        raise WrongTypeError(
            f'{name} is a dask.distributed.Client that is not asynchronous, as in Client("tcp://host:8786"), '
            f"not {value!r:.60}."
        )
    return value


def _folder(name: str, value: Any) -> PathLike:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise WrongTypeError(f'{name} is the path of a folder, as in {name}="run", not {value!r}.')
    return value


def _validation(name: str, value: Any) -> Any:
    if not (callable(value) or isinstance(value, os.PathLike | Iterable)):
        raise WrongTypeError(
            f"{name} is the path of an analogy or word-pair file, held-out text, 'last-items', "
            f"or a function of the model, not {value!r:.60}."
        )
    return value


def _chances(name: str, value: Any) -> dict[Key, float]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str | numbers.Integral) for key in value):
        raise WrongTypeError(f'{name} maps tags to probabilities, as in {{"spam": 0.1}}, not {value!r:.60}.')
    return {
        label if isinstance(label, str) else int(label): real_number(f"{name}[{label!r}]", chance, 0, 1)
        for label, chance in value.items()
    }


def _words(name: str, value: Any) -> tuple[Key, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise WrongTypeError(f"{name} takes a list of words: write {name}=[{value!r}].")
    return tuple(value)


def parse_freeze(freeze: Any) -> dict[str, Any]:
    """`freeze` as a mapping from a table's name to True, PRETRAINED or a list of keys."""
    if freeze is None or isinstance(freeze, bool):
        return {WORDS: True} if freeze else {}
    tables = (WORDS, OUTPUTS, DOCUMENTS, NGRAMS)
    if isinstance(freeze, str):
        one_of("freeze, unless it is a list of words,", freeze, (*tables, PRETRAINED))
        return {WORDS: PRETRAINED} if freeze == PRETRAINED else {freeze: True}
    parsed: dict[str, Any] = {}
    for name, rows in (freeze if isinstance(freeze, Mapping) else {WORDS: freeze}).items():
        one_of("A table in freeze", name, tables)
        if isinstance(rows, bool) or (name == WORDS and isinstance(rows, str) and rows == PRETRAINED):
            parsed[name] = rows
        elif name in (WORDS, DOCUMENTS) and not isinstance(rows, str) and hasattr(rows, "__iter__"):
            parsed[name] = list(rows)
        else:
            raise SettingError(f"freeze[{name!r}] must be True or, for words and documents, a list of keys.")
    return {name: rows for name, rows in parsed.items() if rows is not False}
