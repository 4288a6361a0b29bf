"""Labels as people write them in tables: in several spellings, as numbers, or marked as missing."""

import collections
import logging
import re
import unicodedata
from collections.abc import Iterable

from embeddings.errors import InputError
from embeddings.io.tables.cells import is_missing_mark, looks_numeric

logger = logging.getLogger(__name__)

_LONGEST_FOLDED = 400


def folded(label: str) -> str:
    if len(label) <= _LONGEST_FOLDED:  # normalizing takes quadratic time in a run of combining marks
        label = unicodedata.normalize("NFKC", label)
    return " ".join(label.casefold().removesuffix(".").split())


def are_integers(labels: Iterable[str]) -> bool:
    return all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in labels)


def missing_marks(labels: set[str]) -> set[str]:
    """Those that stand for no label. NA is a class beside codes like EU, and None beside words like Mild."""
    marks = set(filter(is_missing_mark, labels))
    others = labels - marks
    if all(re.fullmatch(r"[A-Z]{2,5}", label) for label in others) and any(len(x) == 2 for x in others):
        marks.discard("NA")
    if not all(map(looks_numeric, others)):
        marks.discard("None")
    return marks


def one_spelling(labels: list[str], name: str) -> dict[str, str]:
    """For each label, the commonest of those that differ from it only in case, spacing or a period."""
    commonest: dict[str, str] = {}
    spellings = {}
    for label, _ in collections.Counter(labels).most_common():
        spellings[label] = other = commonest.setdefault(folded(label), label)
        if other != label and len(label) <= 2:
            raise InputError(
                f"{name} has the labels {other!r} and {label!r}, which may be one class or two symbols. "
                "Spell them alike, or give one another name."
            )
        if other != label:
            logger.info("Taking the label %r for %r.", label, other)
    return spellings
