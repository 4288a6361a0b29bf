"""All that the kernels need to know of a model, and of its bond to one corpus. Both can be pickled."""

import copy
import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import InputError, SettingError, StateError
from embeddings.kernels.learn.rows import HIGHEST_RATE, LOWEST_RATE, rounded_rates
from embeddings.kernels.learn.sampling import fill_alias_table
from embeddings.training.jobs import JobList
from embeddings.training.tables import NODES, OUTPUTS, WORDS, TableSpec
from embeddings.training.tree import LONGEST_PATH, Tree

EACH, MEAN, SUM, CONCATENATION = "each", "mean", "sum", "concatenation"
WEIGHTED = "weighted"  # by position
_USES_AT_THE_PLAIN_RATE = 1000  # in an epoch
_LEAST_THINNED_WORDS = 1000  # a smaller corpus keeps as many uses of a word as one of this size
LONGEST_BASKET = 10_000
_JOB_WORDS = 131_072
_JOB_WORK = 3 * 10**9  # multiply-adds: under a tenth of a second, so that a stop request is seen soon
_NO_ROWS = np.zeros(0, np.int32)


@dataclass(frozen=True)
class Architecture:
    """Which tables a model has, and how an example's inputs meet its targets. It knows of no vocabulary."""

    tables: tuple[TableSpec, ...]
    size: int
    combination: str  # how an example's inputs predict: EACH by itself, or together
    window: int | None  # None for the whole sentence, 0 where words are no input
    buckets: int = 0
    concatenated_tags: int = 0
    spread: float | None = None  # of the input rows as they start; None for word2vec's
    row_rates: bool = False

    @property
    def output_size(self) -> int:
        if self.combination == CONCATENATION:
            return (self.concatenated_tags + 2 * (self.window or 0)) * self.size
        return self.size

    def shapes(self, words: int, tags: int) -> dict[str, tuple[int, int]]:
        rows = {
            "words": words,
            "tags": tags,
            "buckets": self.buckets,
            "places": 2 * (self.window or 0),
            "one": 1,
        }
        return {
            spec.name: (rows[spec.rows], self.output_size if spec.is_output else self.size)
            for spec in self.tables
        }


@dataclass(frozen=True, eq=False)
class Recipe:
    """An architecture with a vocabulary, and the way to sample from that."""

    architecture: Architecture
    shrink_windows: bool
    negative: int
    ns_exponent: float
    sample: float
    counts: np.ndarray  # by word
    tree: Tree | None = None
    ngrams: tuple[np.ndarray, np.ndarray] | None = None  # each word's start in the rows, and the rows
    tags: int | None = None  # rows of document vectors
    # By table: True if it is frozen whole, or else a uint8 flag for each row.
    frozen: dict[str, bool | np.ndarray] = field(default_factory=dict)
    # By table, in an update: what each row's rate is multiplied by.
    update_rates: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def typical_targets(self) -> int:
        return 1 + self.negative + (0 if self.tree is None else 16)

    @property
    def shapes(self) -> dict[str, tuple[int, int]]:
        return self.architecture.shapes(len(self.counts), self.tags or 0)

    @cached_property
    def is_small(self) -> bool:
        """Whether all the model's text would fit one job. Shortcuts then save only a moment an epoch.

        And they cost most there: rows that are seldom used never leave their early growth, in which a step
        gains by building on the one before.
        """
        return bool(self.counts.sum() <= _JOB_WORDS)

    @cached_property
    def keep_chances(self) -> np.ndarray:
        """Out of 2^32, by word."""
        sample = self.sample
        if sample < 1:  # by its shares, every word of a toy corpus is frequent, and none would be left
            sample = min(0.99, sample * max(1, _LEAST_THINNED_WORDS / max(1, self.counts.sum())))
        return (subsampling(self.counts, sample) * (2**32 - 1)).astype(np.uint64)

    @cached_property
    def kept_shares(self) -> np.ndarray:
        """The share of a corpus's tokens that each word makes up after subsampling."""
        return self.counts / max(1, self.counts.sum()) * self.keep_chances / 2**32

    @cached_property
    def rates_of_rows(self) -> np.ndarray:
        return row_rates(np.maximum(self.counts, 1) * subsampling(self.counts, self.sample))

    @property
    def is_rated(self) -> bool:
        """Whether rows have rates of their own. Without those, targets are frozen only all together."""
        some_outputs = any(isinstance(self.frozen.get(name), np.ndarray) for name in (OUTPUTS, NODES))
        return self.architecture.row_rates or bool(self.update_rates) or some_outputs

    def rates_in(self, table: str) -> np.ndarray | None:
        """Each row's rate as a multiple of the schedule's, which is 0 if it is frozen. None for all 1."""
        factors = [self.update_rates[table]] if table in self.update_rates else []
        if self.architecture.row_rates and table in (WORDS, OUTPUTS):
            factors.append(self.rates_of_rows)
        if self.is_rated and isinstance(flags := self.frozen.get(table), np.ndarray):
            factors.append(flags == 0)
        return rounded_rates(np.prod(factors, axis=0)) if factors else None

    @cached_property
    def alias(self) -> np.ndarray:
        weights = self.relative_noise()
        alias = np.empty(len(weights), np.uint64)
        fill_alias_table(weights / weights.mean(), alias)
        return alias

    @cached_property
    def top_noise_share(self) -> float:
        """The chance of drawing the likeliest noise word."""
        return float(1 / self.relative_noise().sum())

    def relative_noise(self) -> np.ndarray:
        """Each word's chance of being drawn as noise, over the likeliest one's."""
        logs = self.ns_exponent * np.log(np.maximum(self.counts, 1))
        return np.exp(logs - logs.max())

    def __post_init__(self) -> None:
        words = len(self.counts)
        if self.tree is not None:
            _check_lists("The tree", self.tree.starts, self.tree.nodes, words, words)
            if len(self.tree.labels) != words or np.diff(self.tree.starts).max(initial=0) > LONGEST_PATH:
                raise StateError("The tree does not fit the vocabulary. Call build_vocab() again.")
        if self.ngrams is not None:
            _check_lists("The n-gram index", *self.ngrams, words, self.architecture.buckets)

    def sharing(self, **changes: Any) -> "Recipe":
        """A copy with other `tags`, `frozen` or `update_rates`, and the same sampling tables."""
        _ = self.alias, self.kept_shares, self.top_noise_share, self.is_small
        _ = self.architecture.row_rates and self.rates_of_rows
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def with_frozen(self, frozen: dict[str, bool | np.ndarray]) -> "Recipe":
        """The sampling tables are kept in one place, whichever of the two recipes makes them."""
        return self.sharing(frozen=frozen) if frozen or self.frozen else self

    def word_entries(self, rows: np.ndarray) -> np.ndarray:
        """The sampler's table, from the row (or -1) of each of a corpus's keys."""
        entries = self.keep_chances[rows] << np.uint64(32) | rows.astype(np.uint32)
        return np.concatenate([np.zeros(1, np.uint64), np.where(rows >= 0, entries, np.uint64(0))])


class Workload:
    """A recipe applied to a corpus. Kernels check no bounds, so the corpus's arrays are checked here."""

    def __init__(
        self,
        recipe: Recipe,
        corpus: EncodedCorpus,
        word_entries: np.ndarray,
        tag_rows: np.ndarray = _NO_ROWS,
        tag_chances: np.ndarray | None = None,
        shuffled: bool = True,
    ) -> None:
        self.recipe, self.corpus, self.word_entries = recipe, corpus, word_entries
        self.tag_rows = tag_rows
        self.document_chances = None if tag_chances is None else _document_chances(corpus, tag_chances)
        extent = corpus.check(len(word_entries) - 1, sys.maxsize if recipe.tags is None else len(tag_rows))
        longest = self.longest_sentence = extent.longest_sentence
        self.most_tags = 0 if recipe.tags is None else extent.most_tags
        if recipe.tags is not None:
            self._check_tags()

        if recipe.architecture.window is None and longest > LONGEST_BASKET:
            raise SettingError(
                f"window=None makes every token of a sentence the context of every other, up to "
                f"{LONGEST_BASKET:,} tokens, and one sentence has {longest:,}. Give window= a number."
            )
        self.window = (
            max(1, longest - 1) if recipe.architecture.window is None else recipe.architecture.window
        )
        self.widest_context = 2 * self.window
        if recipe.architecture.combination != CONCATENATION:
            self.widest_context = min(self.widest_context, longest)
        self.most_inputs = self.most_tags + self.widest_context
        self.plan = JobList(corpus.sentence_starts, corpus.document_starts, self._job_words(), shuffled)

    def _job_words(self) -> int:
        recipe = self.recipe
        inputs, targets = 1 + self.most_inputs, recipe.typical_targets
        rows = inputs * targets if recipe.architecture.combination == EACH else inputs + targets
        rows += 0 if recipe.ngrams is None else 64
        return max(1, min(_JOB_WORDS, _JOB_WORK // (3 * rows * recipe.architecture.output_size)))

    def _check_tags(self) -> None:
        _check_range("The tags", self.tag_rows, 0, self.recipe.tags or 0)
        if wanted := self.recipe.architecture.concatenated_tags:
            counts = np.diff(self.corpus.tag_starts)
            for document in np.flatnonzero(counts != wanted)[:1]:
                raise InputError(
                    f"Document {document} has {counts[document]} tags, and dm_concat=1 needs exactly "
                    f"dm_tag_count={wanted} on each. Change the tags or dm_tag_count."
                )


def subsampling(counts: np.ndarray, sample: float) -> np.ndarray:
    """Each word's chance of being kept. A `sample` of 1 or more is a count, not a share, as in gensim."""
    if not sample:
        return np.ones(len(counts))
    counts = np.maximum(counts, 1).astype(np.float64)
    threshold = sample * counts.sum() if sample < 1 else sample * (3 + 5**0.5) / 2
    return np.minimum(1, (np.sqrt(counts / threshold) + 1) * threshold / counts)


def row_rates(uses: np.ndarray) -> np.ndarray:
    """Each word's rate, as a multiple of the schedule's, from how often an epoch trains on it.

    The best steady rate for a row falls with the square root of its number of steps. AdaGrad learns that
    number as it goes, but here it is known beforehand, so there is no state to keep. But a word that makes
    up much of a small corpus is not rare: its steps come too close together to be long.
    """
    plain = min(_USES_AT_THE_PLAIN_RATE, uses.sum() / _USES_AT_THE_PLAIN_RATE)
    return rounded_rates(np.clip(np.sqrt(plain / uses), LOWEST_RATE, HIGHEST_RATE))


def _document_chances(corpus: EncodedCorpus, tag_chances: np.ndarray) -> np.ndarray:
    """A document with several labels is kept with the least of their probabilities."""
    chances = np.ones(corpus.document_count, np.float32)
    documents = np.repeat(np.arange(corpus.document_count), np.diff(corpus.tag_starts))
    np.minimum.at(chances, documents, tag_chances[corpus.tag_ids])
    return chances


def _check_lists(what: str, starts: np.ndarray, items: np.ndarray, lists: int, limit: int) -> None:
    if len(starts) != lists + 1 or starts[0] != 0 or starts[-1] != len(items) or (np.diff(starts) < 0).any():
        raise _inconsistent(what)
    _check_range(what, items, 0, limit)


def _check_range(what: str, values: np.ndarray, least: int, limit: int) -> None:
    if len(values) and not (least <= values.min() and values.max() < limit):
        raise _inconsistent(what)


def _inconsistent(what: str) -> StateError:
    return StateError(f"{what} cannot be trained on: its arrays are damaged or were edited. Build it again.")
