"""Running the kernels against frozen tables: vectors for new documents, and the loss on held-out text."""

import functools
import itertools
import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.kernels.learn.sampling import PIECE_TOKEN, hash_documents
from embeddings.training.jobs import Counters, Job, derive_seed
from embeddings.training.recipe import Learner
from embeddings.training.schedule import Schedule
from embeddings.training.tables import DOCUMENTS, Tables, zeros
from embeddings.training.windows.learners import TogetherLearner
from embeddings.training.windows.recipe import EACH, WindowRecipe, WindowWorkload
from embeddings.training.workers import run_tasks

_GROUP_WORDS = 16_384
_FEW_DOCUMENTS, _SHORT_WORDS = 16, 2048
_WORDS_IN_A_CALL = 2 * _GROUP_WORDS  # over all epochs; Ctrl-C has to wait for the call to end
_FIRST_PIECE = np.zeros(1, np.int64)


class Passes(NamedTuple):
    """How documents are gone over. The result depends on the first three."""

    schedule: Schedule
    epochs: int
    seed: int
    workers: int = 1
    stall_timeout: float | None = None


class FrozenModel:
    """Takes corpora whose ids are the model's rows. It writes to none of the model's tables."""

    def __init__(self, recipe: WindowRecipe) -> None:
        self._recipe = replace(recipe, frozen={name: True for name in recipe.shapes if name != DOCUMENTS})
        _ = self._recipe.own_entries  # made once, for the recipes of all groups
        self._idle: list[_ShortDocument] = []  # a caller takes one out while it uses it

    @classmethod
    def for_inference(cls, recipe: WindowRecipe) -> "FrozenModel":
        """New text teaches the word vectors nothing, so DBOW has no use for them here."""
        if recipe.architecture.combination == EACH:
            recipe = replace(recipe, architecture=replace(recipe.architecture, window=0))
        return cls(recipe)

    def vectors(self, tables: Tables, corpus: EncodedCorpus, passes: Passes) -> np.ndarray:
        """Those that `run` gives, without its setting up where there are only a few short documents."""
        count, starts = corpus.document_count, corpus.sentence_starts
        are_few_sentences = 0 < count <= _FEW_DOCUMENTS and len(starts) == count + 1
        if are_few_sentences and self._is_short(corpus.word_count, passes.epochs):
            documents = (corpus.ids[start:stop] for start, stop in itertools.pairwise(starts.tolist()))
            return np.array([self.short(tables, ids, passes) for ids in documents])
        return self.run(tables, corpus, passes)[0]

    def short(self, tables: Tables, ids: np.ndarray, passes: Passes) -> np.ndarray | None:
        """The vector of a document of one sentence, or None if that is too much for one call of a kernel."""
        if not self._is_short(len(ids), passes.epochs):
            return None
        try:
            document = self._idle.pop()
        except IndexError:
            document = None
        if document is None or any(map(operator.is_not, tables.values(), document.tables.values())):
            blank = one_sentence(np.full(_SHORT_WORDS, -1, np.int32))
            document = _ShortDocument(self._workload(blank, np.zeros(1, np.uint64)), tables)
        vector = document.infer(ids, *_rates_and_seeds(passes))
        self._idle.append(document)
        return vector

    def run(self, tables: Tables, corpus: EncodedCorpus, passes: Passes) -> tuple[np.ndarray, Counters]:
        """Each document's vector, if the model has such, and the counters of the last epoch.

        A document's vector starts at zero, and one worker trains it with a seed made from its tokens,
        so it depends neither on the other documents nor on the number of workers.
        """
        offsets = corpus.sentence_starts[corpus.document_starts]
        firsts = np.searchsorted(offsets, np.arange(0, corpus.word_count, _GROUP_WORDS))
        cuts = np.unique([0, *firsts.tolist(), corpus.document_count]).tolist()
        seeds = np.empty(corpus.document_count, np.uint64)
        hash_documents(np.array(corpus.ids), np.array(offsets), seeds)
        epochs = list(zip(*(each.tolist() for each in _rates_and_seeds(passes)), strict=True))
        vectors = np.zeros(
            (0 if self._recipe.tags is None else len(seeds), self._recipe.architecture.size), np.float32
        )
        counters = [Counters()] * (len(cuts) - 1)

        def prepare(group: slice) -> tuple[WindowWorkload, np.ndarray, Learner]:
            workload = self._workload(corpus.select(group), seeds[group])
            learned = zeros(workload.recipe.tags or 0, self._recipe.architecture.size)
            return workload, learned, workload.learner(tables | {DOCUMENTS: learned})

        def infer(_: int, number: int) -> Iterator[str]:
            group = slice(cuts[number], cuts[number + 1])
            workload, learned, learner = prepare(group)
            for rate, epoch_seed in epochs:
                counters[number] = Counters()
                for piece in range(len(workload.plan.pieces) - 1):
                    yield f"documents {group.start} to {group.stop - 1}"
                    counters[number] += learner(Job(np.array([piece]), rate, epoch_seed))
            vectors[group] = learned

        if len(counters) == 1:  # a thread would cost more than a short document does
            for _ in infer(0, 0):
                pass
        elif counters:
            prepare(slice(0, 1))[2].compile()
            run_tasks(len(counters), infer, passes.workers, passes.stall_timeout)
        return vectors, sum(counters, Counters())

    def _is_short(self, words: int, epochs: int) -> bool:
        is_little = words <= _SHORT_WORDS and (words + 1) * epochs <= _WORDS_IN_A_CALL
        return is_little and self._recipe.architecture.window is not None

    def _workload(self, part: EncodedCorpus, seeds: np.ndarray) -> WindowWorkload:
        """Each document is its own tag."""
        count, slots = part.document_count, max(1, self._recipe.architecture.concatenated_tags)
        part = replace(
            part,
            tag_ids=np.repeat(np.arange(count, dtype=np.int32), slots),
            tag_starts=np.arange(count + 1) * slots,
            tag_keys=range(count),
        )
        recipe = self._recipe if self._recipe.tags is None else self._recipe.sharing(tags=count)
        return WindowWorkload(recipe, part, tag_rows=np.arange(count, dtype=np.int32), document_seeds=seeds)


class _ShortDocument:
    """A learner over a corpus of one long sentence, whose arrays are rewritten to hold a shorter one."""

    def __init__(self, workload: WindowWorkload, tables: Tables) -> None:
        self.tables, self._corpus, self._pieces = tables, workload.corpus, workload.plan.pieces
        self._seed, self._vector = workload.document_seeds, zeros(1, workload.recipe.architecture.size)
        self._learner = TogetherLearner(workload, tables | {DOCUMENTS: self._vector}, {}, 1)

    def infer(self, ids: np.ndarray, rates: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        corpus = self._corpus
        corpus.ids[: len(ids)] = ids
        corpus.sentence_starts[1] = self._pieces[1, PIECE_TOKEN] = len(ids)
        hash_documents(corpus.ids, corpus.sentence_starts, self._seed)
        self._vector.fill(0)
        self._learner.repeat(_FIRST_PIECE, rates, seeds)
        return self._vector[0].copy()


def one_sentence(ids: np.ndarray) -> EncodedCorpus:
    return EncodedCorpus.untagged(ids, np.array([0, len(ids)]), np.arange(2), [])


@functools.lru_cache(16)
def _rates_and_seeds(passes: Passes) -> tuple[np.ndarray, np.ndarray]:
    schedule, epochs, seed, *_ = passes
    rates = np.array([schedule(n / max(1, epochs - 1)) for n in range(epochs)], np.float32)
    return rates, np.array([derive_seed(seed, n) for n in range(epochs)], np.uint64)
