"""What a key is, which spellings mean the same one, and near spellings for the error when there is none."""

import difflib
import enum
import itertools
import re
from collections.abc import Iterator, Mapping

import numpy as np

from embeddings._types import Key
from embeddings.errors import UnknownKeyError, WrongTypeError
from embeddings.io.vector_files.vector_input import INTEGER
from embeddings.text import Normalize, Pipeline

KEY_TYPES = (str, int, np.integer)
KeyLike = str | int | np.integer
LONGEST_SPELLING = 32  # characters of a word that count; a long address would otherwise outweigh its text
_SEARCHED_KEYS = 200_000  # the most frequent ones; any more would hold up the message
_LONGEST_WORD = 60
_NUMBER, _DIGIT = re.compile(r"-?[0-9]+(\.0)?"), re.compile("[0-9]")
_ANY_DIGIT = re.compile(r"\d")  # of any script
_NUMBERS_AMONG_WORDS = 0.1  # years and the like are a few in a hundred of a language's words


def plain_key(key: object) -> Key:
    if not isinstance(key, KEY_TYPES):
        raise WrongTypeError(
            f"A key is a string or an integer, and {key!r:.60} is a {type(key).__name__}. Rename it."
        )
    return str(key) if isinstance(key, str) else int(key)


def is_id(word: Key) -> bool:
    """Or a number. Another digit makes it another thing, so it is never matched loosely."""
    return bool(_ANY_DIGIT.search(str(word)))


class Integer(enum.Enum):
    """What an integer means among string keys."""

    KEY = enum.auto()  # the key that spells it
    ROW = enum.auto()  # a row's number, as in gensim
    UNCLEAR = enum.auto()


def meaning_of_integers(keys: list[Key]) -> Integer:
    """Words are told from ids by two signs: few of them are numbers, and most have no digit at all."""
    if len(words := [key for key in keys if isinstance(key, str)]) < len(keys):
        return Integer.KEY
    with_digits = list(filter(_DIGIT.search, words))
    if not (numbers := len(list(filter(_NUMBER.fullmatch, with_digits)))):
        return Integer.ROW
    signs = numbers <= _NUMBERS_AMONG_WORDS * len(keys), 2 * len(with_digits) < len(keys)
    return Integer.ROW if all(signs) else Integer.UNCLEAR if any(signs) else Integer.KEY


def same_spellings(key: object, pipeline: Pipeline | None) -> Iterator[Key]:
    """17 and "17" are one id, and a word is the one that the pipeline normalises it to."""
    if isinstance(key, str):
        if INTEGER.fullmatch(key):
            yield int(key)
        elif pipeline and not key.isascii():
            yield from (step(key) for step in pipeline.steps if isinstance(step, Normalize))
    elif isinstance(key, int | np.integer) and not isinstance(key, bool):
        yield str(key)


def unknown_key(key: object, known: Mapping[Key, int]) -> UnknownKeyError:
    return UnknownKeyError(_Explanation(key, known))


def _near_spellings(word: str, known: Mapping[Key, int]) -> list[str]:
    """Up to three known keys that the user may have meant, likeliest first."""
    forms = word.strip(), word.lower(), word.title(), word.upper(), word.replace(" ", "_")
    matcher, letters = difflib.SequenceMatcher(b=word.lower()), set(word.lower())
    likeness = {}
    for other in map(str, list(itertools.islice(known, _SEARCHED_KEYS))):
        if abs(len(other) - len(word)) <= 2 and len(letters ^ set(other.lower())) <= 3:
            matcher.set_seq1(other.lower())
            if matcher.quick_ratio() >= 0.75 and matcher.ratio() >= 0.7:
                # A swap of two letters is as likely a slip as one letter too many or too few.
                likeness[other] = matcher.ratio() + matcher.quick_ratio()
    likely = dict.fromkeys([*forms, *sorted(likeness, key=likeness.__getitem__, reverse=True)])
    return [key for key in likely if key in known][:3]


class _Explanation:
    """A message that is worked out only if read: programs catch KeyError in tight loops."""

    def __init__(self, key: object, known: Mapping[Key, int]) -> None:
        self._key, self._known = key, known

    def __str__(self) -> str:
        message = f"Key {self._key!r} not present among the {len(self._known):,} keys."
        is_word = isinstance(self._key, str) and len(self._key) <= _LONGEST_WORD
        if is_word and (near := _near_spellings(str(self._key), self._known)):
            return f"{message} Did you mean {' or '.join(map(repr, near))}?"
        return message

    def __repr__(self) -> str:
        return repr(str(self))

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)  # an error sent to another process does not take the vocabulary along
