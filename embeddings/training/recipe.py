"""What an engine knows of a model, whatever its kind. All but a learner can be pickled, for a cluster.

An `Architecture` has no vocabulary. A `Recipe` adds one, a `Workload` adds a corpus, and each worker runs
the workload's jobs through a `Learner` of its own.
"""

import copy
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import StateError
from embeddings.training.jobs import Counters, Job, JobList
from embeddings.training.tables import WORDS, Tables, TableSpec

JOB_WORDS = 131_072
# Between AdaGrad's 1/2, at which hierarchical softmax loses what it knew, and a running mean's 1.
_POWER = 0.75
# A new word has to catch up within one update, and learns from rows that hardly move towards it.
_NEW_WORDS_RATE = 2.0
Frozen = dict[str, bool | np.ndarray]  # by table: True if it is frozen whole, or else a uint8 flag a row


class Learner(Protocol):
    """One worker's way to train. It is made of a workload, the tables, `touched` and `sharers`.

    `touched` has, for some tables, a flag for each row, which the learner sets when it uses the row.
    `sharers` is the number of learners that train on these very tables at once.
    """

    def __call__(self, job: Job) -> Counters:
        """Learn from the job's pieces, as the recipe's `frozen` and `update_rates` allow."""

    def compile(self) -> None:
        """Do whatever is slow only the first time, before any clock or watchdog starts."""


@dataclass(frozen=True)
class Architecture:
    """Which tables a model has, and what trains them."""

    tables: tuple[TableSpec, ...]
    size: int
    learner: Callable[[Any, Tables, Tables, int], Learner]

    # A module whose main() compiles the learner's kernels: see `kernels/precompile.py`.
    precompiler: ClassVar[str | None] = None

    @property
    def trains_words(self) -> bool:
        return True

    @property
    def tables_by_tag(self) -> list[str]:
        return [spec.name for spec in self.tables if spec.rows == "tags"]

    def shapes(self, words: int, tags: int) -> dict[str, tuple[int, int]]:
        return {spec.name: spec.shape(words, tags, self.size) for spec in self.tables}


class Uses(NamedTuple):
    """By row: in the text that was learned before, and in an update's."""

    earlier: np.ndarray
    new: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """As it stands, this serves a model whose examples are whole documents."""

    architecture: Architecture
    counts: np.ndarray  # by word
    tags: int | None = None  # how many have rows; None where none could
    frozen: Frozen = field(default_factory=dict)
    update_rates: Mapping[str, np.ndarray] = field(default_factory=dict)  # by table, each row's factor

    needs_whole_documents: ClassVar[bool] = True

    @property
    def shapes(self) -> dict[str, tuple[int, int]]:
        return self.architecture.shapes(len(self.counts), self.tags or 0)

    @cached_property
    def kept_shares(self) -> np.ndarray:
        """The share of a corpus's tokens that each word makes up, after any subsampling."""
        return self.counts / max(1, self.counts.sum())

    def sharing(self, **changes: object) -> Self:
        """A copy with other `tags`, `frozen` or `update_rates`, which shares all that was derived so far."""
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def workload(self, *arguments: Any) -> "Workload":
        """`arguments` are those of a Workload after its recipe."""
        return Workload(self, *arguments)

    def uses_of_rows(self, spec: TableSpec, words: Uses, tags: Uses | None) -> Uses:
        """How often the text of an update, and the text before it, use each row of a table."""
        if spec.rows == "words":
            return words
        if spec.rows == "tags" and tags:
            return tags
        count = self.shapes[spec.name][0]
        return Uses(*(np.full(count, each.sum()) for each in words))  # every example uses these

    def even_out(self, update_rates: dict[str, np.ndarray]) -> None:
        """A chance to adjust an update's rates, where several rows make one vector."""

    def after_last_merge(self, tables: Tables, counters: Counters) -> None:
        """A chance to undo what merging replicas does to a new model."""


@dataclass(eq=False)
class Workload:
    """A recipe applied to a corpus. Kernels check no bounds, so the corpus's arrays are checked here.

    `word_rows` and `tag_rows` give the model's row for each of the corpus's keys and tags. A word that the
    model lacks has -1, and without `word_rows` the corpus's ids are rows already.
    """

    recipe: Recipe
    corpus: EncodedCorpus
    word_rows: np.ndarray | None = None
    tag_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    tag_chances: np.ndarray | None = None

    def __post_init__(self) -> None:
        recipe, corpus = self.recipe, self.corpus
        keys = len(recipe.counts if self.word_rows is None else self.word_rows)
        extent = corpus.check(keys, sys.maxsize if recipe.tags is None else len(self.tag_rows))
        self.longest_sentence, self.most_tags = extent.longest_sentence, 0
        if recipe.tags is not None:
            check_rows("The tags", self.tag_rows, recipe.tags)
            self.most_tags = extent.most_tags
        self.document_chances = None if self.tag_chances is None else _least_chances(corpus, self.tag_chances)
        self.plan = self._plan()

    def learner(self, tables: Tables, touched: Tables | None = None, sharers: int = 1) -> Learner:
        return self.recipe.architecture.learner(self, tables, touched or {}, sharers)

    def _plan(self) -> JobList:
        return JobList(
            self.corpus.sentence_starts, self.corpus.document_starts, JOB_WORDS, whole_documents=True
        )


def for_update(
    recipe: Recipe, words: Uses, tags: Uses | None, pretrained: np.ndarray, is_rate_given: bool
) -> Recipe:
    """The recipe with an update's rates, which respect what each row has already learned.

    A row sums up all of its uses so far, and at the full rate a little new text would overwrite that. So its
    rate is multiplied by a power of the share of its uses that are new. A table that is frozen whole holds
    only the rows that have learned something, or are `pretrained`.
    """
    rates, frozen = {}, dict(recipe.frozen)
    for spec in recipe.architecture.tables:
        earlier, new = recipe.uses_of_rows(spec, words, tags)
        is_old = earlier > 0
        rates[spec.name] = np.divide(new, earlier + new, np.ones(len(new)), where=is_old) ** _POWER
        if spec.name == WORDS and recipe.architecture.trains_words:
            rates[WORDS][~is_old] = _NEW_WORDS_RATE
            is_old[pretrained] = True
        if frozen.get(spec.name) is True and not is_old.all():
            frozen[spec.name] = is_old.view(np.uint8)
    recipe.even_out(rates)
    return recipe.sharing(frozen=frozen, update_rates={} if is_rate_given else rates)


def check_rows(what: str, rows: np.ndarray, limit: int, is_otherwise_sound: bool = True) -> None:
    if not is_otherwise_sound or (len(rows) and not 0 <= rows.min() <= rows.max() < limit):
        raise StateError(
            f"{what} cannot be trained on: its arrays are damaged or were edited. Build it again."
        )


def _least_chances(corpus: EncodedCorpus, tag_chances: np.ndarray) -> np.ndarray:
    """A document with several labels is kept with the least of their probabilities."""
    chances = np.ones(corpus.document_count, np.float32)
    documents = np.repeat(np.arange(corpus.document_count), np.diff(corpus.tag_starts))
    np.minimum.at(chances, documents, tag_chances[corpus.tag_ids])
    return chances
