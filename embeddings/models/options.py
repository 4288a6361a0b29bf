"""The keywords that all three models take beyond gensim's. docs/training.md describes each."""

import difflib
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from embeddings._checks import one_of, positive_number, real_number, whole_number
from embeddings.errors import SettingError, WrongTypeError
from embeddings.evaluation.analogies import Analogies
from embeddings.evaluation.pairs import WordPairs
from embeddings.storage.atomic import PathLike
from embeddings.storage.keys import Key
from embeddings.training.schedule import SHAPES

MOST_WORKERS = 4096
UNSAVED_SCHEDULE = "a callable"
_SAVED = ("schedule", "warmup", "reproducible", "replicas", "rounds", "reread", "stall_timeout")
_GENSIM_3 = {"size": "vector_size", "iter": "epochs", "docvecs": "dv", "docvecs_mapfile": "dv_mapfile"}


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
            if name in _GENSIM_3:
                raise WrongTypeError(f"{name}= is gensim 3's name. Today's is {_GENSIM_3[name]}=.")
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
        return replace(options, **options._checked())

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

    def _checked(self) -> dict[str, Any]:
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
            from embeddings.scoring.devices import check_device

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
                    f"{name} has no use without {required}. Give {required}, or leave {name} out."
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
    if not (callable(value) or isinstance(value, os.PathLike | Iterable | Analogies | WordPairs)):
        raise WrongTypeError(
            f"{name} is the path of an analogy or word-pair file, held-out text, or a function of the model, "
            f"not {value!r:.60}."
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
