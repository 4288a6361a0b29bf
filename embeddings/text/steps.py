"""The base of all pipeline steps, and the steps that change or drop single tokens."""

import contextlib
import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar, dataclass_transform

import regex

from embeddings._checks import one_of, whole_number
from embeddings._extras import require
from embeddings._messages import advice
from embeddings._public import public
from embeddings.errors import InputError, SettingError, StateError, WrongTypeError
from embeddings.text.word_lists import listed_words

_INVISIBLE = re.compile("[\u00ad\u200e\u200f\u2060\ufeff]")  # marks that editors leave inside words
_ACCENTS = regex.compile(r"([\p{Latin}\p{Greek}\p{Cyrillic}])\p{Mn}+")
_PUNCTUATION = regex.compile(r"[\p{P}$+<=>^`|~]+")
_NUMBER = regex.compile(r"\d+(?:[.,]\d+)*")
_INTEGER = regex.compile(r"[-+]?[0-9]{1,30}")
_MANY = 200
_MANY_MARKS = regex.compile(rf"[\p{{M}}\uff9e\uff9f]{{{_MANY},}}")  # NFKC makes marks of those two
_ENGLISH_STOP_WORDS = """
    a about after again all also am an and any are as at be because been before being between both but by
    can could did do does doing down during each few for from further had has have having he her here hers
    him his how i if in into is it its me more most my no nor not of off on once only or other our ours out
    over own same she should so some such than that the their theirs them then there these they this those
    through to too under until up very was we were what when where which while who whom why will with would
    you your yours
"""


@dataclass(frozen=True)
class Step:
    """A step's fields are its settings, and are all that is saved of it."""

    _is_filter: ClassVar[bool] = False  # drops tokens on purpose, so on_empty="raise" lets it
    _takes_text: ClassVar[bool] = False  # may stand before the tokenizer
    _takes_tokens: ClassVar[bool] = True  # may stand after it

    def __call__(self, text: str) -> Any:
        raise NotImplementedError

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _apply_to_all(self, tokens: list[str]) -> list[Any]:
        return list(map(self.__call__, tokens))

    def _to_data(self) -> dict[str, Any]:
        return {"step": type(self).__name__, **dataclasses.asdict(self)}

    @classmethod
    def _from_data(cls, fields: dict[str, Any]) -> "Step":
        return cls(**fields)


BUILT_IN_STEPS: dict[str, type[Step]] = {}  # by the name under which each is saved
_Step = TypeVar("_Step", bound=Step)


@dataclass_transform(frozen_default=True)
def built_in(kind: type[_Step]) -> type[_Step]:
    """For a step that `embeddings.text` gives, and that is saved as data."""
    BUILT_IN_STEPS[kind.__name__] = kind
    return public("embeddings.text")(dataclass(frozen=True)(kind))


@built_in
class Normalize(Step):
    """Unicode normalisation. Also removes soft hyphens and direction marks, and straightens apostrophes."""

    form: str = "NFKC"
    _takes_text = True

    def __post_init__(self) -> None:
        one_of("form", self.form, ("NFC", "NFD", "NFKC", "NFKD"))

    def __call__(self, text: str) -> str:
        return text if text.isascii() else normalized(self.form, _INVISIBLE.sub("", text).replace("’", "'"))


@built_in
class Lowercase(Step):
    """`turkish=True` lowers I to the dotless ı, as Turkish and Azerbaijani do."""

    turkish: bool = False
    _takes_text = True

    def __call__(self, text: str) -> str:
        # str.lower() alone would leave a combining dot on the i.
        return (text.replace("I", "ı") if self.turkish else text).replace("İ", "i").lower()

    def _apply_to_all(self, tokens: list[str]) -> list[Any]:
        if self.turkish or "İ" in "".join(tokens):
            return super()._apply_to_all(tokens)
        return list(map(str.lower, tokens))


@built_in
class CaseFold(Step):
    """Unicode case folding, which goes further than Lowercase: "Straße" becomes "strasse"."""

    _takes_text = True

    def __call__(self, text: str) -> str:
        return text.replace("İ", "i").casefold()


@built_in
class StripAccents(Step):
    """Removes marks from Latin, Greek and Cyrillic letters. In other scripts they are vowels, and stay."""

    _takes_text = True

    def __call__(self, text: str) -> str:
        return text if text.isascii() else normalized("NFC", _ACCENTS.sub(r"\1", normalized("NFD", text)))


@built_in
class StripPunctuation(Step):
    """Removes punctuation wherever it stands: "don't" becomes "dont"."""

    _takes_text = True

    def __call__(self, text: str) -> str:
        return text if text.isalnum() else _PUNCTUATION.sub("", text)


@built_in
class FoldNumbers(Step):
    """Replaces each number, such as 1,234.5, so that all numbers share a vector."""

    replacement: str = "0"
    _takes_text = True

    def __call__(self, text: str) -> str:
        return text if text.isalpha() else _NUMBER.sub(lambda _: self.replacement, text)


@built_in
class Length(Step):
    """Keeps the tokens of `min` to `max` characters."""

    min: int = 1
    max: int | None = None
    _is_filter = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "min", whole_number("min", self.min, 0))
        if self.max is not None:
            object.__setattr__(self, "max", whole_number("max", self.max, max(1, self.min)))

    def __call__(self, text: str) -> str | None:
        return text if self.min <= len(text) <= (self.max or len(text)) else None


@dataclass(frozen=True)
class PatternStep(Step):
    pattern: str

    def __post_init__(self) -> None:
        if not isinstance(self.pattern, str):
            raise WrongTypeError(
                f"{self._name} takes its pattern as a string, with flags inline, as in (?i)."
            )
        try:
            self._compiled  # noqa: B018
        except regex.error as error:
            raise SettingError(f"{self.pattern!r} is not a regular expression: {error}.") from None

    @functools.cached_property
    def _compiled(self) -> regex.Pattern[str]:
        return regex.compile(self.pattern)

    def __getstate__(self) -> dict[str, str]:
        return {"pattern": self.pattern}  # a compiled one would name a private module of `regex`


@built_in
class Keep(PatternStep):
    """Keeps the tokens that a regular expression matches whole."""

    _is_filter = True

    def __call__(self, text: str) -> str | None:
        return text if self._compiled.fullmatch(text) else None


@built_in
class Drop(PatternStep):
    """Drops the tokens that a regular expression matches whole."""

    _is_filter = True

    def __call__(self, text: str) -> str | None:
        return None if self._compiled.fullmatch(text) else text


@built_in
class StopWords(Step):
    """Drops the given words, those in a file, or a short built-in list for "english".

    Letter case does not matter.
    """

    words: Any = "english"
    _is_filter = True

    def __post_init__(self) -> None:
        words = listed_words(self.words, _ENGLISH_STOP_WORDS.split())
        # The words themselves are saved, so that a changed built-in list cannot change a saved model.
        object.__setattr__(self, "words", tuple(sorted(set(words))))

    def __call__(self, text: str) -> str | None:
        return None if self._comparable(text) in self._lookup else text

    def __repr__(self) -> str:
        return f"StopWords(<{len(self._lookup)} words>)"

    @classmethod
    def _from_data(cls, fields: dict[str, Any]) -> "Step":
        """Saved words are not tidied or checked again: a model goes on tokenizing as it was trained to."""
        step = cls(())
        vars(step).update(words=tuple(fields["words"]), _is_checked=True)
        return step

    def _check_against(self, tokenizer: Callable[[str], list[str]]) -> None:
        """Refuse, on first use, a list of which this tokenizer cuts up half or more."""
        if vars(self).get("_is_checked"):
            return
        cut = [word for word in self.words if len(tokenizer(word)) > 1]
        if 2 * len(cut) >= max(1, len(self.words)):
            mend = advice(", or give StopWords the path of the file", ", one on each line")
            raise SettingError(
                f"Stop words such as {cut[0][:40]!r} can never match a token. List single words{mend}."
            )
        vars(self)["_is_checked"] = True

    @functools.cached_property
    def _lookup(self) -> frozenset[str]:
        return frozenset(map(self._comparable, self.words))

    @staticmethod
    def _comparable(word: str) -> str:
        return word.lower() if word.isascii() else Lowercase()(Normalize()(word))


@built_in
class Stem(Step):
    """Snowball stemming. It expects lower case."""

    language: str = "english"

    def __post_init__(self) -> None:
        # A model must load without the extra, so its absence is reported only on use.
        with contextlib.suppress(ImportError):
            self._stemmer()

    def __call__(self, text: str) -> str:
        return str(self._apply_to_all([text])[0])

    def _apply_to_all(self, tokens: list[str]) -> list[Any]:
        try:
            return list(self._stemmer().stemWords(tokens))
        except UnicodeEncodeError:  # half of a surrogate pair, which JSON can carry
            return [token if regex.search(r"\p{Cs}", token) else self(token) for token in tokens]

    def _stemmer(self) -> Any:
        """A new one each time, since a stemmer has state and threads share the step."""
        library = require("Stemmer", "stem", "Stemming")
        try:
            return library.Stemmer(self.language, 0)
        except (KeyError, TypeError):
            known = ", ".join(library.algorithms())
            raise SettingError(f"There is no stemmer for {self.language!r}. Choose from: {known}.") from None


@built_in
class Integers(Step):
    """Makes each token an integer key, for files of ids. It must be the last step."""

    def __call__(self, text: str) -> int:
        if not _INTEGER.fullmatch(text):
            step = advice("Integers()", "--integers")
            raise InputError(f"The token {text[:40]!r} is not an integer. Correct it, or leave out {step}.")
        return int(text)


@built_in
class Function(Step):
    """The user's own callable. Only its name is saved, so a loaded one has no function."""

    function: Callable[[str], object] | None
    name: str = ""
    _takes_text = True

    def __post_init__(self) -> None:
        if not self.name:
            if not callable(self.function):
                raise WrongTypeError(f"A step must be callable, and {self.function!r} is not.")
            name = getattr(self.function, "__name__", type(self.function).__name__)
            object.__setattr__(self, "name", name)

    def __call__(self, text: str) -> Any:
        return self._require()(text)

    @property
    def _name(self) -> str:
        return self.name

    def _apply_to_all(self, tokens: list[str]) -> list[Any]:
        function = self._require()
        # map() would take a StopIteration from the function for the end of the tokens.
        return [function(token) for token in tokens]

    def _to_data(self) -> dict[str, Any]:
        return {"step": type(self).__name__, "function": None, "name": self.name}

    def _require(self) -> Callable[[str], object]:
        if self.function is None:
            raise StateError(
                f"The pipeline needs the Python callable {self.name!r}, which is not saved with a model. "
                f"Give it again with {advice('model.pipeline.supply(function)', '--supply MODULE:FUNCTION')}."
            )
        return self.function


def normalized(form: str, text: str) -> str:
    """In linear time. Python sorts a run of combining marks by insertion, so it gets a long one sorted."""
    if len(text) >= _MANY:
        text = _MANY_MARKS.sub(lambda run: _decomposed("NFKD" if "K" in form else "NFD", run[0]), text)
    return unicodedata.normalize(form, text)  # type: ignore[arg-type]


def _decomposed(form: Literal["NFD", "NFKD"], marks: str) -> str:
    parts = "".join(unicodedata.normalize(form, mark) for mark in marks)
    runs = itertools.groupby(parts, lambda part: unicodedata.combining(part) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
