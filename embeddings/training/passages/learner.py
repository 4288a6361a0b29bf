"""The tables, the recipe and the learner of a text encoder."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings.kernels.learn import contrast, spans
from embeddings.kernels.learn.rows import add_to_rows, sum_rows
from embeddings.training.jobs import Counters, Job
from embeddings.training.passages.plan import BATCH, PassageList
from embeddings.training.recipe import Architecture, Recipe, Workload, check_rows
from embeddings.training.tables import NGRAMS, WORDS, Tables, TableSpec, zeros

OWN_ROWS = TableSpec(WORDS, "words", None, "word_rows", "word_rows", 1, WORDS)
NGRAM_ROWS = TableSpec(NGRAMS, 0, None, "ngram_rows", "ngram_rows", 2, NGRAMS)  # a row for each bucket
# AdaGrad's state, which lasts, so that an update respects what each row has learned already.
OWN_STEPS = TableSpec("word steps", "words", None, "word_steps", "word_steps", None, WORDS, width=2)
NGRAM_STEPS = TableSpec("n-gram steps", 0, None, "ngram_steps", "ngram_steps", None, NGRAMS, width=2)
_NO_FLAGS = np.zeros(0, np.uint8)


@dataclass(frozen=True)
class PassageArchitecture(Architecture):
    temperature: float


@dataclass(frozen=True, eq=False, kw_only=True)
class PassageRecipe(Recipe):
    """Its `update_rates` have no use, since AdaGrad's sums do their work."""

    architecture: PassageArchitecture
    ngram_starts: np.ndarray  # int64 offsets into ngram_rows, by word
    ngram_rows: np.ndarray

    def workload(self, *arguments: Any) -> "PassageWorkload":
        return PassageWorkload(self, *arguments)


class PassageWorkload(Workload):
    recipe: PassageRecipe
    plan: PassageList

    def _plan(self) -> PassageList:
        recipe, words = self.recipe, len(self.recipe.counts)
        rows = np.append(-1, np.arange(words) if self.word_rows is None else self.word_rows)
        check_rows("The vocabulary", rows[rows >= 0], words, len(recipe.ngram_starts) == words + 1)
        check_rows("The n-grams", recipe.ngram_rows, recipe.shapes[NGRAMS][0])
        plan = PassageList(self.corpus)
        self.passages = spans.Passages(self.corpus.ids, rows.astype(np.int32), plan.examples)
        return plan


class PassageLearner:
    def __init__(self, workload: PassageWorkload, tables: Tables, touched: Tables, sharers: int) -> None:
        self._workload, recipe = workload, workload.recipe

        def rows(values: TableSpec, steps: TableSpec) -> contrast.AdaptiveRows:
            frozen = recipe.frozen.get(values.name, _NO_FLAGS)
            flags = np.ones(len(tables[values.name]), np.uint8) if isinstance(frozen, bool) else frozen
            used = (touched.get(spec.name, _NO_FLAGS) for spec in (values, steps))
            return contrast.AdaptiveRows(tables[values.name], tables[steps.name], flags, *used)

        own, ngrams = rows(OWN_ROWS, OWN_STEPS), rows(NGRAM_ROWS, NGRAM_STEPS)
        self._model = contrast.WordParts(own, ngrams, recipe.ngram_starts, recipe.ngram_rows)
        self._make_room(len(recipe.counts), recipe.architecture.size)

    def compile(self) -> None:
        self(Job(np.zeros(0, np.int64), 0.0, 0))

    def __call__(self, job: Job) -> Counters:
        """At a rate of 0 it only measures."""
        workload, model, bags, scratch = self._workload, self._model, self._bags, self._scratch
        count, temperature = len(job.pieces), workload.recipe.architecture.temperature
        words, known = spans.fill_bags(workload.passages, job.pieces, np.uint64(job.seed), bags)
        contrast.embed_bags(model, bags, count, words, scratch)
        examples, loss = contrast.find_errors(temperature, bags, count, scratch)
        if job.rate or not count:
            contrast.find_gradients(count, scratch)
            contrast.step_words(model, bags, count, words, float(job.rate), scratch)
        tokens, _, documents = (workload.plan.pieces[job.pieces + 1] - workload.plan.pieces[job.pieces]).sum(
            0
        )
        return Counters(int(tokens), known, int(documents), examples=examples, loss=loss)

    def _make_room(self, words: int, size: int) -> None:
        examples = self._workload.plan.examples
        longest = np.minimum(examples[:, 1::2] - examples[:, ::2], spans.LONGEST_PASSAGE).max(initial=0)
        batch = min(BATCH, contrast.ROWS_AT_ONCE * math.ceil(len(examples) / contrast.ROWS_AT_ONCE))
        entries = 2 * batch * int(longest)
        slots, terms = min(words, entries), 1 + int(np.diff(self._model.ngram_starts).max(initial=0))

        def floats(count: int) -> np.ndarray:
            return np.zeros(count, np.float32)

        self._bags = spans.BagPairs(
            starts=np.zeros(2 * batch + 1, np.int64),
            slots=np.zeros(entries, np.int32),
            weights=floats(entries),
            identities=np.zeros(2 * batch, np.uint64),
            words=np.zeros(slots, np.int32),
            entries=np.zeros(words, np.int32),
        )
        self._scratch = contrast.Scratch(
            words=zeros(slots, size),
            word_squares=floats(slots + 2),
            starts=np.zeros(slots + 2, np.int64),
            addresses=np.zeros(entries, np.int64),
            weights=floats(entries),
            units=zeros(2 * batch, size),
            lengths=floats(2 * batch),
            gradients=zeros(2 * batch, size),
            squares=floats(2 * batch),
            answers=zeros(size, BATCH),
            errors=zeros(batch, BATCH),
            gradient=zeros(size),
            terms=np.zeros(terms, np.int64),
            ones=np.ones(terms, np.float32),
            sum_rows=sum_rows.address(size),
            add_to_rows=add_to_rows.address(size),
            multiply_units=contrast.multiply.address(size),
            multiply_answers=contrast.multiply.address(BATCH),
        )
