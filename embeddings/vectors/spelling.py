"""The error for an unknown key, with near spellings."""

import difflib
import itertools
from collections.abc import Mapping
from typing import Any

from embeddings.errors import UnknownKeyError

_SEARCHED_KEYS = 200_000  # the most frequent ones; any more would hold up the message
_LONGEST_WORD = 60


def unknown_key(key: Any, known: Mapping[Any, int]) -> UnknownKeyError:
    return UnknownKeyError(_Explanation(key, known))


def near_spellings(key: Any, known: Mapping[Any, int]) -> list[Any]:
    """Up to three known keys that the user may have meant, likeliest first."""
    word = str(key)
    if len(word) > _LONGEST_WORD:
        return []
    forms: list[Any] = [word, word.strip(), word.lower(), word.title(), word.upper(), word.replace(" ", "_")]
    if word.isdecimal():
        forms.append(int(word))
    matcher = difflib.SequenceMatcher(b=word.lower())
    letters, scored = set(word.lower()), []
    for rank, other in enumerate(list(itertools.islice(known, _SEARCHED_KEYS)) if key == word else []):
        if (
            isinstance(other, str)
            and abs(len(other) - len(word)) <= 2
            and len(letters ^ set(other.lower())) <= 3
        ):
            matcher.set_seq1(other.lower())
            if matcher.quick_ratio() >= 0.75 and matcher.ratio() >= 0.7:
                # A swap of two letters is as likely a slip as one letter too many or too few.
                scored.append((-matcher.ratio() - matcher.quick_ratio(), rank, other))
    found = [form for form in forms if form in known] + [other for *_, other in sorted(scored)]
    return list(dict.fromkeys(found))[:3]


class _Explanation:
    """A message that is worked out only if read: programs catch KeyError in tight loops."""

    def __init__(self, key: Any, known: Mapping[Any, int]) -> None:
        self._key, self._known = key, known

    def __str__(self) -> str:
        message = f"Key {self._key!r} not present among the {len(self._known):,} keys."
        if near := near_spellings(self._key, self._known):
            return f"{message} Did you mean {' or '.join(map(repr, near))}?"
        return message

    def __repr__(self) -> str:
        return repr(str(self))

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)  # an error sent to another process does not take the vocabulary along
