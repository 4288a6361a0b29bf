"""All that the kernels need to know of a model, and of its bond to one corpus. Both can be pickled."""

import copy
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import InputError, SettingError, StateError
from embeddings.kernels.learn.sampling import fill_alias_table
from embeddings.training.jobs import Plan
from embeddings.training.tables import DOCUMENTS, NGRAMS, NODES, OUTPUTS, PADDING, WORDS
from embeddings.training.tree import LONGEST_PATH, Tree

EACH, MEAN, SUM, CONCATENATION = "each", "mean", "sum", "concatenation"
LONGEST_BASKET = 10_000
_JOB_WORDS = 131_072
_JOB_WORK = 3 * 10**9  # multiply-adds: under a tenth of a second, so that a stop request is seen soon
_NO_ROWS = np.zeros(0, np.int32)


@dataclass(frozen=True, eq=False)
class Recipe:
    size: int
    combination: str  # how an example's inputs predict: EACH by itself, or together
    window: int | None  # None for the whole sentence, 0 where words are no input
    shrink_windows: bool
    negative: int
    ns_exponent: float
    sample: float
    counts: np.ndarray  # by word
    hs: bool = False
    tree: Tree | None = None  # this and the n-grams are left out where only the shapes are wanted
    ngrams: tuple[np.ndarray, np.ndarray] | None = None  # each word's start in the rows, and the rows
    buckets: int = 0
    tags: int | None = None  # rows of document vectors
    concatenated_tags: int = 0
    # By table: True if it is frozen whole, or else a uint8 flag for each row.
    frozen: dict[str, bool | np.ndarray] = field(default_factory=dict)

    @property
    def output_size(self) -> int:
        if self.combination == CONCATENATION:
            return (self.concatenated_tags + 2 * (self.window or 0)) * self.size
        return self.size

    @property
    def typical_targets(self) -> int:
        return 1 + self.negative + (0 if self.tree is None else 16)

    @property
    def shapes(self) -> dict[str, tuple[int, int]]:
        words = len(self.counts)
        wanted = {
            WORDS: (True, words, self.size),
            OUTPUTS: (self.negative > 0, words, self.output_size),
            NODES: (self.hs, words, self.output_size),
            NGRAMS: (self.buckets > 0, self.buckets, self.size),
            DOCUMENTS: (self.tags is not None, self.tags or 0, self.size),
            PADDING: (self.combination == CONCATENATION, 1, self.size),
        }
        return {name: (rows, size) for name, (used, rows, size) in wanted.items() if used}

    @cached_property
    def keep_chances(self) -> np.ndarray:
        """Out of 2^32, by word. A `sample` of 1 or more is a count rather than a share, as in gensim."""
        counts = np.maximum(self.counts, 1).astype(np.float64)
        if self.sample:
            threshold = self.sample * counts.sum() if self.sample < 1 else self.sample * (3 + 5**0.5) / 2
            chances = np.minimum(1, (np.sqrt(counts / threshold) + 1) * threshold / counts)
        else:
            chances = np.ones(len(counts))
        return (chances * (2**32 - 1)).astype(np.uint64)

    @cached_property
    def kept_shares(self) -> np.ndarray:
        """The share of a corpus's tokens that each word makes up after subsampling."""
        return self.counts / max(1, self.counts.sum()) * self.keep_chances / 2**32

    @cached_property
    def alias(self) -> np.ndarray:
        logs = self.ns_exponent * np.log(np.maximum(self.counts, 1))
        weights = np.exp(logs - logs.max())
        alias = np.empty(len(weights), np.uint64)
        fill_alias_table(weights / weights.mean(), alias)
        return alias

    def __post_init__(self) -> None:
        words = len(self.counts)
        if self.tree is not None:
            _check_lists("The tree", self.tree.starts, self.tree.nodes, words, words)
            if len(self.tree.labels) != words or np.diff(self.tree.starts).max(initial=0) > LONGEST_PATH:
                raise StateError("The tree does not fit the vocabulary. Call build_vocab() again.")
        if self.ngrams is not None:
            _check_lists("The n-gram index", *self.ngrams, words, self.buckets)

    def with_tags(self, count: int, frozen: dict[str, bool | np.ndarray] | None = None) -> "Recipe":
        """A copy for another table of documents. It shares the sampling tables, which are slow to make."""
        _ = self.alias, self.kept_shares
        other = copy.copy(self)
        vars(other).update(tags=count, frozen=self.frozen if frozen is None else frozen)
        return other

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
        longest = self.longest_sentence = _check_starts(
            "The corpus", corpus.sentence_starts, corpus.word_count
        )
        _check_starts("The corpus", corpus.document_starts, len(corpus.sentence_starts) - 1)
        _check_range("The corpus", corpus.ids, -1, len(word_entries) - 1)
        self.most_tags = self._check_tags() if recipe.tags is not None else 0

        if recipe.window is None and longest > LONGEST_BASKET:
            raise SettingError(
                f"window=None makes every token of a sentence the context of every other, up to "
                f"{LONGEST_BASKET:,} tokens, and one sentence has {longest:,}. Give window a number."
            )
        self.window = max(1, longest - 1) if recipe.window is None else recipe.window
        self.widest_context = 2 * self.window
        if recipe.combination != CONCATENATION:
            self.widest_context = min(self.widest_context, longest)
        self.most_inputs = self.most_tags + self.widest_context
        self.plan = Plan(corpus.sentence_starts, corpus.document_starts, self._job_words(), shuffled)

    def _job_words(self) -> int:
        recipe = self.recipe
        inputs, targets = 1 + self.most_inputs, recipe.typical_targets
        rows = inputs * targets if recipe.combination == EACH else inputs + targets
        rows += 0 if recipe.ngrams is None else 64
        return max(1, min(_JOB_WORDS, _JOB_WORK // (3 * rows * recipe.output_size)))

    def _check_tags(self) -> int:
        corpus, recipe = self.corpus, self.recipe
        most = _check_lists(
            "The tags", corpus.tag_starts, corpus.tag_ids, corpus.document_count, len(self.tag_rows)
        )
        _check_range("The tags", self.tag_rows, 0, recipe.tags or 0)
        if recipe.combination == CONCATENATION:
            counts = np.diff(corpus.tag_starts)
            for document in np.flatnonzero(counts != recipe.concatenated_tags)[:1]:
                raise InputError(
                    f"Document {document} has {counts[document]} tags, and dm_concat=1 needs exactly "
                    f"dm_tag_count={recipe.concatenated_tags} on each. Change the tags or dm_tag_count."
                )
        return most


def _document_chances(corpus: EncodedCorpus, tag_chances: np.ndarray) -> np.ndarray:
    """A document with several labels is kept with the least of their probabilities."""
    chances = np.ones(corpus.document_count, np.float32)
    documents = np.repeat(np.arange(corpus.document_count), np.diff(corpus.tag_starts))
    np.minimum.at(chances, documents, tag_chances[corpus.tag_ids])
    return chances


def _check_lists(what: str, starts: np.ndarray, items: np.ndarray, lists: int, limit: int) -> int:
    if len(starts) != lists + 1:
        raise _inconsistent(what)
    _check_range(what, items, 0, limit)
    return _check_starts(what, starts, len(items))


def _check_starts(what: str, starts: np.ndarray, end: int) -> int:
    """Offsets must rise from 0 to `end`. Returns the longest step."""
    if not len(starts) or starts[0] != 0 or starts[-1] != end:
        raise _inconsistent(what)
    longest, block = 0, 1 << 20
    for first in range(0, len(starts) - 1, block):
        steps = np.diff(starts[first : first + block + 1])
        if steps.min() < 0:
            raise _inconsistent(what)
        longest = max(longest, int(steps.max()))
    return longest


def _check_range(what: str, values: np.ndarray, least: int, limit: int) -> None:
    if len(values) and not (least <= values.min() and values.max() < limit):
        raise _inconsistent(what)


def _inconsistent(what: str) -> StateError:
    return StateError(f"{what} cannot be trained on: its arrays are damaged or were edited. Build it again.")
