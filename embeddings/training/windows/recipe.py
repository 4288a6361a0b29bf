"""The architecture, recipe and workload of a model that learns from windows of words."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from embeddings._messages import setting
from embeddings.errors import InputError, SettingError
from embeddings.kernels.learn.rows import HIGHEST_RATE, LOWEST_RATE, rounded_rates
from embeddings.kernels.learn.sampling import fill_alias_table
from embeddings.training.jobs import Counters, JobList
from embeddings.training.recipe import JOB_WORDS, Architecture, Recipe, Uses, Workload, check_rows
from embeddings.training.tables import NGRAMS, NODES, OUTPUTS, WORDS, Tables, TableSpec
from embeddings.training.windows.tree import LONGEST_PATH, Tree

EACH, MEAN, SUM, CONCATENATION = "each", "mean", "sum", "concatenation"
_USES_AT_THE_PLAIN_RATE = 1000  # in an epoch
_LEAST_THINNED_WORDS = 1000  # a smaller corpus keeps as many uses of a word as one of this size
LONGEST_BASKET = 10_000
_BLOCK_ROWS = 4096
_JOB_WORK = 3 * 10**9  # multiply-adds: under a tenth of a second, so that a stop request is seen soon


@dataclass(frozen=True)
class WindowArchitecture(Architecture):
    combination: str  # how an example's inputs predict: EACH by itself, or together
    window: int | None  # None for the whole sentence, 0 where words are no input
    concatenated_tags: int = 0
    row_rates: bool = False

    precompiler = "embeddings.training.windows.precompile"

    @property
    def trains_words(self) -> bool:
        return self.window != 0

    @property
    def buckets(self) -> int:
        return next((int(spec.rows) for spec in self.tables if spec.name == NGRAMS), 0)

    @cached_property
    def output_size(self) -> int:
        return next(spec.width or self.size for spec in self.tables if spec.is_output)


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowRecipe(Recipe):
    """With the way to sample from the vocabulary."""

    architecture: WindowArchitecture
    shrink_windows: bool
    negative: int
    ns_exponent: float
    sample: float
    tree: Tree | None = None
    ngrams: tuple[np.ndarray, np.ndarray] | None = None  # each word's start in the rows, and the rows

    needs_whole_documents = False

    @property
    def typical_targets(self) -> int:
        return 1 + self.negative + (0 if self.tree is None else 16)

    @cached_property
    def is_small(self) -> bool:
        """Whether what subsampling keeps of the text would fit one job. Shortcuts then save only a moment.

        And they cost most there: rows that are seldom used never leave their early growth, in which a step
        gains by building on the one before.
        """
        return bool(self.counts.sum() * self.kept_shares.sum() <= JOB_WORDS)

    @cached_property
    def keep_chances(self) -> np.ndarray:
        """Out of 2^32, by word."""
        sample = self.sample
        if sample < 1:  # by its shares, every word of a toy corpus is frequent, and none would be left
            sample = min(0.99, sample * max(1, _LEAST_THINNED_WORDS / max(1, self.counts.sum())))
        return (subsampling(self.counts, sample) * (2**32 - 1)).astype(np.uint64)

    @cached_property
    def kept_shares(self) -> np.ndarray:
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
            starts, nodes, labels = self.tree
            fits = len(labels) == words and np.diff(starts).max(initial=0) <= LONGEST_PATH
            check_rows("The tree", nodes, words, fits and _are_lists(starts, nodes, words))
        if self.ngrams is not None:
            starts, rows = self.ngrams
            check_rows("The n-gram index", rows, self.architecture.buckets, _are_lists(starts, rows, words))

    def sharing(self, **changes: object) -> Self:
        _ = self.alias, self.kept_shares, self.top_noise_share, self.is_small  # made once, for all copies
        _ = self.architecture.row_rates and self.rates_of_rows
        return super().sharing(**changes)

    def word_entries(self, rows: np.ndarray) -> np.ndarray:
        """The sampler's table, from the row (or -1) of each of a corpus's keys."""
        entries = self.keep_chances[rows] << np.uint64(32) | rows.astype(np.uint32)
        return np.concatenate([np.zeros(1, np.uint64), np.where(rows >= 0, entries, np.uint64(0))])

    @cached_property
    def own_entries(self) -> np.ndarray:
        """For a corpus whose ids are the model's rows."""
        return self.word_entries(np.arange(len(self.counts)))

    def workload(self, *arguments: Any) -> "WindowWorkload":
        return WindowWorkload(self, *arguments)

    def uses_of_rows(self, spec: TableSpec, words: Uses, tags: Uses | None) -> Uses:
        if lists := {NGRAMS: self.ngrams, NODES: self.tree}.get(spec.name):
            (starts, rows), count = lists[:2], self.shapes[spec.name][0]
            return Uses(*(np.bincount(rows, np.repeat(each, np.diff(starts)), count) for each in words))
        if spec.name == OUTPUTS:  # each example also draws noise, among the words that there are
            noise = self.negative * self.relative_noise() * self.top_noise_share
            earlier, new = (each * (self.keep_chances / 2**32) for each in words)
            return Uses(earlier + noise * earlier.sum() * (earlier > 0), new + noise * new.sum())
        return super().uses_of_rows(spec, words, tags)

    def even_out(self, update_rates: dict[str, np.ndarray]) -> None:
        """A vector is the mean of its rows. A new word's n-grams may be old, and its own row makes up."""
        if self.ngrams is not None:
            (starts, rows), own = self.ngrams, update_rates[WORDS]
            of_ngrams = np.diff(np.append(0, np.cumsum(update_rates[NGRAMS][rows]))[starts])
            update_rates[WORDS] = np.maximum(own, (1 + np.diff(starts)) * own - of_ngrams)

    def after_last_merge(self, tables: Tables, counters: Counters) -> None:
        if self.architecture.combination == EACH and not self.frozen and tables.keys() == {WORDS, OUTPUTS}:
            restore_balance(tables, counters.examples / max(1, counters.trained_words))


@dataclass(eq=False)
class WindowWorkload(Workload):
    """With `document_seeds`, what happens to a document depends on nothing else in the corpus."""

    recipe: WindowRecipe
    document_seeds: np.ndarray | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        recipe, rows, architecture = self.recipe, self.word_rows, self.recipe.architecture
        self.word_entries = recipe.own_entries if rows is None else recipe.word_entries(rows)
        if architecture.window is None and self.longest_sentence > LONGEST_BASKET:
            raise SettingError(
                f"{setting('window', None)} makes every token of a sentence the context of every other, up "
                f"to {LONGEST_BASKET:,} tokens, and one sentence has {self.longest_sentence:,}. "
                f"Give {setting('window', ...)} a number."
            )
        if wanted := architecture.concatenated_tags:
            counts = np.diff(self.corpus.tag_starts)
            for document in np.flatnonzero(counts != wanted)[:1]:
                raise InputError(
                    f"Document {document} has {counts[document]} tags, and {setting('dm_concat', 1)} needs "
                    f"exactly {setting('dm_tag_count', wanted)} on each. "
                    f"Change the tags or {setting('dm_tag_count')}."
                )

    @cached_property
    def window(self) -> int:
        window = self.recipe.architecture.window
        return max(1, self.longest_sentence - 1) if window is None else window

    @cached_property
    def widest_context(self) -> int:
        is_padded = self.recipe.architecture.combination == CONCATENATION
        return 2 * self.window if is_padded else min(2 * self.window, self.longest_sentence)

    @property
    def most_inputs(self) -> int:
        return self.most_tags + self.widest_context

    @cached_property
    def chance_of_same_input(self) -> float:
        """How much of an example's inputs another example, drawn anywhere, has too."""
        corpus, shares = self.corpus, self.recipe.kept_shares
        chance = self.widest_context / 2 * np.square(shares / shares.sum()).sum()
        if self.recipe.tags is not None:
            lengths = np.diff(corpus.sentence_starts[corpus.document_starts]) / max(1, corpus.word_count)
            chance += np.square(
                np.bincount(corpus.tag_ids, np.repeat(lengths, np.diff(corpus.tag_starts)))
            ).sum()
        return float(chance)

    def _plan(self) -> JobList:
        recipe, corpus = self.recipe, self.corpus
        inputs, targets = 1 + self.most_inputs, recipe.typical_targets
        rows = inputs * targets if recipe.architecture.combination == EACH else inputs + targets
        rows += 0 if recipe.ngrams is None else 64
        job_words = max(1, min(JOB_WORDS, _JOB_WORK // (3 * rows * recipe.architecture.output_size)))
        shuffled = self.document_seeds is None
        # A tag that is the only input gets through its early growth sooner if its steps come in one run.
        spares = shuffled and recipe.is_small and not recipe.architecture.trains_words
        return JobList(
            corpus.sentence_starts, corpus.document_starts, job_words, shuffled, spares_documents=spares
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


def restore_balance(tables: Tables, inputs_at_once: float) -> None:
    """Shorten skip-gram's merged inputs along their common direction, and lengthen the outputs alike.

    Most targets are noise, so the inputs and the outputs each learn a common direction, whose product is the
    bias of every score. Any split of that product scores alike, but the inputs' part adds to all cosines.
    On one table the noise of the steps decides: n inputs step a shared target at once, which drives the
    outputs' part to about the root of n times the inputs'. Merging averages that noise away and leaves the
    parts equal.
    """
    common, opposed = (tables[name].mean(axis=0, dtype=float) for name in (WORDS, OUTPUTS))
    square, bias = (common * common).sum(), -(common * opposed).sum()
    # Where the outputs' part is much the smaller, the common direction is no bias, and is left alone.
    if not square / 2 < bias < square * math.sqrt(inputs_at_once):
        return
    scale, direction = math.sqrt(bias / square / math.sqrt(inputs_at_once)), common / math.sqrt(square)
    for name, factor in ((WORDS, scale), (OUTPUTS, 1 / scale)):
        for start in range(0, len(tables[name]), _BLOCK_ROWS):
            rows = tables[name][start : start + _BLOCK_ROWS]
            along = (rows * direction).sum(axis=1, keepdims=True)  # BLAS's bits would vary with its threads
            rows += (factor - 1) * along * direction


def _are_lists(starts: np.ndarray, items: np.ndarray, count: int) -> bool:
    spans_all = len(starts) == count + 1 and starts[0] == 0 and starts[-1] == len(items)
    return bool(spans_all and (np.diff(starts) >= 0).all())
