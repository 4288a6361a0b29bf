"""TextEncoder: word vectors whose sum finds a text, learned from the documents alone."""

import logging
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from embeddings._public import public
from embeddings._types import CorpusLike, PathLike, PathOrFile
from embeddings.corpus.arrays import gather_lists
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.pairs import Pair
from embeddings.corpus.truncation import TrimRule
from embeddings.kernels.learn.contrast import SCALE
from embeddings.kernels.learn.spans import LONGEST_PASSAGE
from embeddings.kernels.score.bags import Bags
from embeddings.models.base import Model, OwnTable
from embeddings.models.kinds import KINDS
from embeddings.models.settings import Settings
from embeddings.models.state import ModelState
from embeddings.models.training_input import AnyCorpus, rows_of
from embeddings.scoring.neighbours.cosines import lengths, unit
from embeddings.training.jobs import Counters
from embeddings.training.passages.learner import (
    NGRAM_ROWS,
    NGRAM_STEPS,
    OWN_ROWS,
    OWN_STEPS,
    PassageArchitecture,
    PassageLearner,
    PassageRecipe,
)
from embeddings.training.passages.start import CorpusBags, composed, start_rows
from embeddings.training.recipe import Architecture, Frozen
from embeddings.training.tables import NGRAMS, WORD_TABLE, WORDS, Tables, copy_of, for_kernels
from embeddings.vectors.lazy_tables import LazyTable, Rows
from embeddings.vectors.storage import grown, storage_of
from embeddings.vectors.word_shapes import WordShapes

logger = logging.getLogger(__name__)

_CHOSEN = ("epochs", "alpha", "temperature", "ngram_buckets")
_SHORT, _LONG = 12, 120  # words in a text
_MANY_PASSAGES = 20_000
_WARMUP = 0.1  # AdaGrad's first steps are its longest, and all rows take theirs at once


def settings_for(words: int, tokens: int, documents: int) -> dict[str, Any]:
    """The rule that docs/search.md states.

    Half of a short text says little about the other half, so it is learned gently, against a soft contrast.
    """
    length = min(LONGEST_PASSAGE, max(1, tokens / max(1, documents)))
    longness = min(1, max(0, math.log(length / _SHORT) / math.log(_LONG / _SHORT)))

    def between(short: float, long: float) -> float:
        return short * (long / short) ** longness

    epochs = between(3, 10) * min(1, (max(1, tokens) / length / _MANY_PASSAGES) ** -0.3)
    return {
        "epochs": max(1, round(epochs)),
        "alpha": round(between(0.25, 1.0), 2),
        "temperature": round(between(0.22, 0.13), 2),
        "ngram_buckets": min(max(2 * words, 1 << 12), 1 << 18),
    }


class _SummedTable(LazyTable):
    is_derived = True

    def __init__(self, own_rows: np.ndarray, ngram_rows: np.ndarray, spellings: Bags, moving: bool) -> None:
        self._own_rows, self._ngram_rows, self._spellings = own_rows, ngram_rows, spellings
        self.shape, self.is_moving = own_rows.shape, moving

    def __getitem__(self, rows: Rows) -> np.ndarray:
        wanted = np.arange(len(self))[rows] if isinstance(rows, slice) else np.ravel(rows) % len(self)
        ngrams, starts = gather_lists(self._spellings.words, self._spellings.starts, wanted)
        spellings = Bags(starts, ngrams, np.ones(len(ngrams), np.float32))
        vectors = composed(self._own_rows[wanted], for_kernels(self._ngram_rows, writing=False), spellings)
        return vectors[0] if isinstance(rows, int) else vectors


class EncoderState(ModelState):
    """`wv.vectors` is each word's own row plus its n-grams' rows. An edit to it goes into the own row."""

    kind = KINDS["TextEncoder"]
    TABLES = (OWN_ROWS, OWN_STEPS, NGRAM_ROWS, NGRAM_STEPS)

    def architecture(self, settings: Settings) -> PassageArchitecture:
        by_bucket = (replace(spec, rows=settings.ngram_buckets) for spec in (NGRAM_ROWS, NGRAM_STEPS))
        tables = (OWN_ROWS, OWN_STEPS, *by_bucket)
        return PassageArchitecture(tables, settings.vector_size, PassageLearner, settings.temperature)

    def recipe(self, settings: Settings) -> PassageRecipe:
        starts, rows, _ = self._spellings(settings.ngram_buckets)
        architecture = self.architecture(settings)
        return PassageRecipe(
            architecture=architecture, counts=self.counts(), ngram_starts=starts, ngram_rows=rows
        )

    def chosen_settings(self, settings: Settings, counts: np.ndarray) -> dict[str, Any]:
        found = settings_for(len(counts), self.corpus_total_words, self.corpus_count)
        if self.train_count:  # or the n-grams' rows would not survive the new vocabulary
            found["ngram_buckets"] = settings.ngram_buckets
        if chosen := {name: found[name] for name in settings.automatic}:
            shown = ", ".join(f"{name} {value:g}" for name, value in chosen.items())
            sizes = f"{self.corpus_count:,}", f"{self.corpus_total_words:,}"
            logger.info("For %s texts of %s words in all: %s.", *sizes, shown)
        return chosen

    def after_growth(self, settings: Settings, first: int, corpus: AnyCorpus | None) -> None:
        storage_of(self.wv).set_weighting("sum")
        if first == len(self.wv):
            return
        tables = self.tables(self.architecture(settings))
        tables[NGRAMS] = for_kernels(tables[NGRAMS], writing=False)
        bags = None
        if isinstance(corpus, EncodedCorpus):
            bags = CorpusBags(corpus, rows_of(self.wv, corpus.keys), len(self.wv))
        start_rows(
            tables, first, self._spellings(len(tables[NGRAMS])), self.counts(), self.corpus_count, bags
        )

    def held_out_loss(
        self, settings: Settings, corpus: EncodedCorpus, stall_timeout: float | None
    ) -> Callable[[], float | None]:
        workload = self.recipe(settings).workload(corpus)
        job = workload.plan.epoch(settings.seed, lambda _: 0.0)  # the same spans every time

        def loss() -> float | None:
            learner = workload.learner(self.tables(workload.recipe.architecture))
            return sum((learner(job(number)) for number in range(workload.plan.jobs)), Counters()).mean_loss

        return loss

    def frozen_rows(self, architecture: Architecture) -> Frozen:
        """A vector is held by holding its n-grams too. Its lock is in `wv`, as with Word2Vec."""
        tables = tuple(spec for spec in architecture.tables if spec.name == NGRAMS)
        found = super().frozen_rows(replace(architecture, tables=(WORD_TABLE, *tables)))
        if found.get(WORDS) is True:
            found[NGRAMS] = True
        elif WORDS in found and NGRAMS not in found:
            spellings = self._spellings(buckets := len(self.own_tables[NGRAM_ROWS.attribute]))
            held = spellings.words[np.asarray(found[WORDS], bool)[spellings.owners()]]
            found[NGRAMS] = np.isin(np.arange(buckets), held).view(np.uint8)
        steps = {WORDS: OWN_STEPS.name, NGRAMS: NGRAM_STEPS.name}
        return found | {steps[name]: rows for name, rows in found.items()}

    def start_from(self, rows: np.ndarray, vectors: np.ndarray, tables: Tables, is_new: bool) -> None:
        """Only their directions, since a word's length is its weight in a text."""
        now = self.composed_table()[rows]
        own = self.own_tables[OWN_ROWS.attribute][rows] + (unit(vectors) * lengths(now)[:, None] - now)
        self.write_own_rows(rows, {OWN_ROWS.attribute: own})
        self.compose()

    def compose(self, moving: bool = False) -> None:
        self.wv.vectors = self.composed_table(moving)

    def followed(self) -> Self:
        state = super().followed()
        storage = storage_of(state.wv)
        if not state.own_tables or not storage.is_made or storage.refusal:
            return state
        vectors = np.asarray(storage.table())
        if len(state.own_tables[OWN_ROWS.attribute]) < len(vectors):  # words were added to `wv` alone
            for spec in (OWN_ROWS, OWN_STEPS):
                state.hold(
                    spec, grown(copy_of(state.own_tables[spec.attribute]), len(vectors), page_aligned=True)
                )
        made = state.composed_table()[:]
        if made.shape == vectors.shape and (made != vectors).any():
            own, steps = (copy_of(state.own_tables[spec.attribute]) for spec in (OWN_ROWS, OWN_STEPS))
            own += vectors - made
            steps[steps[:, SCALE] == 0, SCALE] = steps[:, SCALE].max()  # an added word learns as a rare one
            state.hold(OWN_ROWS, own)
            state.hold(OWN_STEPS, steps)
            state.compose()
        return state

    def follow_vectors(self) -> None:
        self.commit(self.followed())

    def composed_table(self, moving: bool = False) -> _SummedTable:
        own, ngrams = (self.own_tables[spec.attribute] for spec in (OWN_ROWS, NGRAM_ROWS))
        return _SummedTable(own, ngrams, self._spellings(len(ngrams)), moving)

    def _spellings(self, buckets: int) -> Bags:
        """Each word's rows of n-grams."""
        shapes = storage_of(self.wv).fact_of_keys(WordShapes)
        return Bags(shapes.starts, shapes.hashes % np.int32(buckets), np.ones(len(shapes.hashes), np.float32))


@public()
class TextEncoder(Model):
    """Vectors for texts, learned from a corpus with no labels. `embed` gives them, at length 1.

    `corpus` is a Corpus, or a list of strings or of token lists. `pairs` adds texts that belong together,
    such as (question, answer), and may be given without a corpus. The corpus chooses each of `epochs`,
    `alpha`, `temperature` and `ngram_buckets` that is not given; `automatic` names those. The other
    arguments are Word2Vec's.
    """

    _STATE = EncoderState

    word_rows = OwnTable()
    word_steps = OwnTable()
    ngram_rows = OwnTable()
    ngram_steps = OwnTable()

    def __init__(
        self,
        corpus: CorpusLike | Collection[str] | None = None,
        corpus_file: PathOrFile | None = None,
        *,
        pairs: Iterable[Pair] | PathLike | None = None,
        vector_size: int = 256,
        epochs: int | None = None,
        alpha: float | None = None,
        temperature: float | None = None,
        ngram_buckets: int | None = None,
        min_alpha: float = 0.0001,
        min_count: int = 1,
        max_vocab_size: int | None = None,
        max_final_vocab: int | None = 300_000,
        max_waiting_words: int | None = None,
        sorted_vocab: int = 1,
        trim_rule: TrimRule | None = None,
        seed: int = 1,
        workers: int | None = None,
        callbacks: Iterable[object] = (),
        comment: str | None = None,
        **options: Any,
    ) -> None:
        arguments = dict(locals())
        automatic = [name for name in _CHOSEN if arguments[name] is None]
        usual = settings_for(30_000, 1_000_000, 5000)  # which stand in until there is a vocabulary
        arguments |= {name: usual[name] for name in automatic} | {"automatic": automatic}
        if pairs is not None and corpus is None and corpus_file is None:
            corpus = []
        self._start(corpus, arguments, {"warmup": _WARMUP, "pairs": pairs} | options)
        self._state.options = self._state.options.replaced(pairs=None)  # they belong to this corpus
