"""Choosing which words get a vector."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from embeddings._checks import real_number, whole_number
from embeddings._messages import setting, warn
from embeddings._types import Key
from embeddings.errors import InputError, SettingError, WrongTypeError

RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = 0, 1, 2  # what a trim_rule returns, as in gensim
_VERDICTS = (None, RULE_DEFAULT, RULE_DISCARD, RULE_KEEP)
TrimRule = Callable[[Any, int, Any], int | None]

_logger = logging.getLogger(__name__)


class EmptyVocabularyError(InputError, RuntimeError):
    """No word is left to train. gensim raises a RuntimeError here."""


class VocabularyCut(TypedDict):
    """What one setting leaves of a corpus."""

    cut: str
    words: int
    tokens: int


@dataclass(frozen=True)
class Vocabulary:
    keys: list[Key]
    counts: np.ndarray  # int64
    effective_min_count: int
    report: dict[str, Any]
    places: np.ndarray  # of the keys, among those that they were chosen from


def select_vocabulary(
    keys: Sequence[Key],
    counts: ArrayLike,
    *,
    min_count: int,
    max_final_vocab: int | None = None,
    trim_rule: TrimRule | None = None,
    keep: Collection[Key] = (),
    sort: bool = True,
    total_words: int | None = None,
    allow_empty: bool = False,
    earlier: np.ndarray | int = 0,
) -> Vocabulary:
    """Keys come by falling count, and equal counts by key, so that the order of reading has no say.

    `max_final_vocab` raises the minimum count until the words fit, so equal counts share their fate.
    `trim_rule(word, count, min_count)` overrides both limits, and `keep` overrides everything.
    `total_words` is the length of the corpus, where pruning has left tokens out of `counts`.
    `earlier` counts are added to those, but are no tokens of this corpus in the report.
    """
    tokens = np.asarray(counts, np.int64)
    counts = tokens + earlier
    least = effective = int(np.ceil(real_number("min_count", min_count, 0)))
    total = max(int(tokens.sum()), total_words or 0)
    cuts: list[VocabularyCut] = []

    def record(cut: str, is_kept: np.ndarray) -> np.ndarray:
        cuts.append({"cut": cut, "words": int(is_kept.sum()), "tokens": int(tokens[is_kept].sum())})
        return is_kept

    is_kept = record(f"min_count={least}", counts >= least)
    if max_final_vocab is not None:
        most = whole_number("max_final_vocab", max_final_vocab, 1)
        if most < len(counts):
            effective = max(least, int(-np.partition(-counts, most)[most]) + 1)
        is_kept = record(f"max_final_vocab={most}", counts >= effective)
    if trim_rule is not None:
        verdicts = _verdicts(trim_rule, keys, counts, effective)
        is_kept = record("trim_rule", np.where(verdicts == RULE_DEFAULT, is_kept, verdicts == RULE_KEEP))
    if len(keep):
        is_kept = record("keep_words", is_kept | _is_listed(keys, keep))

    rows = np.flatnonzero(is_kept)
    if not len(rows) and not allow_empty:
        raise EmptyVocabularyError(_why_empty(counts, total, cuts))
    if sort:
        rows = by_falling_count(keys, counts, rows)
    report = {
        "words": len(counts),
        "tokens": total,
        "cuts": cuts,
        "kept_words": len(rows),
        "kept_tokens": cuts[-1]["tokens"],
        "effective_min_count": effective,
    }
    _log(report)
    return Vocabulary([keys[row] for row in rows.tolist()], counts[rows], effective, report, rows)


def by_falling_count(keys: Sequence[Key], counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`rows` in that order, and those of equal count by key."""
    integers = [row for row in rows.tolist() if not isinstance(keys[row], str)]
    strings = [row for row in rows.tolist() if isinstance(keys[row], str)]
    rows = np.array(sorted(integers, key=keys.__getitem__) + sorted(strings, key=keys.__getitem__), int)
    return rows[np.argsort(-counts[rows], kind="stable")]


def _verdicts(trim_rule: TrimRule, keys: Sequence[Key], counts: np.ndarray, min_count: int) -> np.ndarray:
    if not callable(trim_rule):
        raise WrongTypeError(f"trim_rule must be a function of (word, count, min_count), not {trim_rule!r}.")
    verdicts = [trim_rule(key, count, min_count) for key, count in zip(keys, counts.tolist(), strict=True)]
    for verdict in verdicts:
        # True would equal RULE_DISCARD, the opposite of what its author meant.
        if isinstance(verdict, bool | np.bool_) or verdict not in _VERDICTS:
            raise SettingError(
                f"trim_rule returned {verdict!r:.60}. It returns 2 to keep a word, 1 to discard it, "
                "and 0 or None to leave it to min_count."
            )
    return np.array([verdict or RULE_DEFAULT for verdict in verdicts], np.int64)


def _is_listed(keys: Sequence[Key], keep: Collection[Key]) -> np.ndarray:
    if isinstance(keep, str):
        raise WrongTypeError(f"keep_words takes a collection of words: write keep_words=[{keep!r:.60}].")
    wanted = set(keep)
    if absent := sorted(map(repr, wanted.difference(keys))):
        warn(
            f"{len(absent):,} of the words to keep do not occur in the corpus, and get no vector from it: "
            f"{', '.join(absent[:5])}. Give them as the pipeline writes them, such as in lower case."
        )
    return np.fromiter((key in wanted for key in keys), bool, len(keys))


def _why_empty(counts: np.ndarray, total: int, cuts: list[VocabularyCut]) -> str:
    if not total:
        return "The corpus is empty: it has 0 words. Check the input and the pipeline."
    cut = next(cut["cut"] for cut in cuts if not cut["words"])
    name = cut.partition("=")[0]
    fix = {"min_count": "Lower", "max_final_vocab": "Raise"}.get(name, "Change")
    return (
        f"No word is left in the vocabulary after {_as_setting(cut)}: the corpus has {total:,} tokens of "
        f"{len(counts):,} words, and the highest count is {counts.max(initial=0):,}. "
        f"{fix} {setting(name)}, or use more text."
    )


def _as_setting(cut: str) -> str:
    """A report spells each cut as Python would, such as min_count=5."""
    name, _, value = cut.partition("=")
    return setting(name, int(value)) if value else setting(name)


def _log(report: dict[str, Any]) -> None:
    _logger.info("Counted {tokens:,} tokens of {words:,} words.".format(**report))
    for cut in report["cuts"]:
        share = cut["tokens"] / max(1, report["tokens"])
        kept = f"{cut['words']:,} words and {cut['tokens']:,} tokens ({share:.1%})"
        _logger.info(f"After {_as_setting(cut['cut'])}: {kept}.")
