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
from embeddings.training.tables import Tables, TableSpec

JOB_WORDS = 131_072
_NO_ROWS = np.zeros(0, np.int32)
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

    # A module whose main() compiles the learner's kernels: see `kernels/ahead.py`.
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

    def sharing(self, **changes: Any) -> Self:
        """A copy with other `tags`, `frozen` or `update_rates`, which shares all that was derived so far."""
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def workload(self, *arguments: Any) -> "Workload":
        """`arguments` are those of a Workload after its recipe."""
        return Workload(self, *arguments)

    def uses_of_rows(self, spec: TableSpec, words: Uses, tags: Uses | None) -> Uses:
        """For `update_rates.py`."""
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


class Workload:
    """A recipe applied to a corpus. Kernels check no bounds, so the corpus's arrays are checked here.

    `word_rows` and `tag_rows` give the model's row for each of the corpus's keys and tags. A word that the
    model lacks has -1, and without `word_rows` the corpus's ids are rows already.
    """

    def __init__(
        self,
        recipe: Recipe,
        corpus: EncodedCorpus,
        word_rows: np.ndarray | None = None,
        tag_rows: np.ndarray = _NO_ROWS,
        tag_chances: np.ndarray | None = None,
    ) -> None:
        self.recipe, self.corpus, self.word_rows, self.tag_rows = recipe, corpus, word_rows, tag_rows
        self.document_chances = None if tag_chances is None else _document_chances(corpus, tag_chances)
        keys = len(recipe.counts if word_rows is None else word_rows)
        extent = corpus.check(keys, sys.maxsize if recipe.tags is None else len(tag_rows))
        self.longest_sentence, self.most_tags = extent.longest_sentence, 0
        if recipe.tags is not None:
            check_range("The tags", tag_rows, recipe.tags)
            self.most_tags = extent.most_tags
        self.plan = self._plan()

    def learner(self, tables: Tables, touched: Tables | None = None, sharers: int = 1) -> Learner:
        return self.recipe.architecture.learner(self, tables, touched or {}, sharers)

    def _plan(self) -> JobList:
        return JobList(
            self.corpus.sentence_starts, self.corpus.document_starts, JOB_WORDS, whole_documents=True
        )


def check_range(what: str, rows: np.ndarray, limit: int) -> None:
    if len(rows) and not (rows.min() >= 0 and rows.max() < limit):
        raise inconsistent(what)


def inconsistent(what: str) -> StateError:
    return StateError(f"{what} cannot be trained on: its arrays are damaged or were edited. Build it again.")


def _document_chances(corpus: EncodedCorpus, tag_chances: np.ndarray) -> np.ndarray:
    """A document with several labels is kept with the least of their probabilities."""
    chances = np.ones(corpus.document_count, np.float32)
    documents = np.repeat(np.arange(corpus.document_count), np.diff(corpus.tag_starts))
    np.minimum.at(chances, documents, tag_chances[corpus.tag_ids])
    return chances
