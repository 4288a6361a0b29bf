"""Running the kernels against frozen tables: vectors for new documents, and the loss on held-out text."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.kernels.learn.sampling import hash_documents
from embeddings.training.divergence import check_job
from embeddings.training.jobs import Tally, derive_seed
from embeddings.training.learner import Learner
from embeddings.training.recipe import Recipe, Workload
from embeddings.training.schedule import Schedule
from embeddings.training.tables import DOCUMENTS, Tables, padded_zeros
from embeddings.training.workers import run_tasks

_GROUP_WORDS = 16_384


class FrozenModel:
    """Takes corpora whose ids are the model's rows. It writes to none of the model's tables."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = replace(recipe, frozen={name: True for name in recipe.shapes if name != DOCUMENTS})
        self._entries = self._recipe.word_entries(np.arange(len(recipe.counts)))
        self._compiled = False

    def run(
        self,
        tables: Tables,
        corpus: EncodedCorpus,
        schedule: Schedule,
        epochs: int,
        seed: int,
        workers: int,
        stall_timeout: float | None,
    ) -> tuple[np.ndarray, Tally]:
        """Each document's vector, if the model has such, and the tally of the last epoch.

        A document's vector starts at zero, and one worker trains it with a seed made from its tokens,
        so it depends neither on the other documents nor on the number of workers.
        """
        offsets = corpus.sentence_starts[corpus.document_starts]
        marks = np.searchsorted(offsets, np.arange(0, corpus.word_count, _GROUP_WORDS))
        cuts = np.unique([0, *marks.tolist(), corpus.document_count]).tolist()
        seeds = np.empty(corpus.document_count, np.uint64)
        hash_documents(np.array(corpus.ids), np.array(offsets), seeds)
        passes = [(schedule(n / max(1, epochs - 1)), derive_seed(seed, n)) for n in range(epochs)]
        vectors = np.zeros((0 if self._recipe.tags is None else len(seeds), self._recipe.size), np.float32)
        tallies = [Tally()] * (len(cuts) - 1)

        def prepare(group: slice) -> tuple[Workload, np.ndarray, Learner]:
            workload = self._workload(corpus, group)
            learned = padded_zeros(workload.recipe.tags or 0, self._recipe.size)
            return (
                workload,
                learned,
                Learner(workload, tables | {DOCUMENTS: learned}, document_seeds=seeds[group]),
            )

        def infer(_: int, number: int) -> Iterator[str]:
            group = slice(cuts[number], cuts[number + 1])
            workload, learned, learner = prepare(group)
            for rate, epoch_seed in passes:
                tallies[number] = Tally()
                for job in workload.plan.in_order(rate, epoch_seed):
                    yield f"documents {group.start} to {group.stop - 1}"
                    tallies[number] += check_job(learner(job), job, workload.recipe)
            vectors[group] = learned

        if len(tallies) == 1:  # a thread would cost more than a short document does
            for _ in infer(0, 0):
                pass
        elif tallies:
            if not self._compiled:
                prepare(slice(0, 1))[2].compile()
                self._compiled = True
            run_tasks(len(tallies), infer, workers, stall_timeout)
        return vectors, sum(tallies, Tally())

    def _workload(self, corpus: EncodedCorpus, group: slice) -> Workload:
        """The group as a corpus of its own, in which each document is its own tag."""
        documents = corpus.document_starts[group.start : group.stop + 1]
        sentences = corpus.sentence_starts[documents[0] : documents[-1] + 1]
        count, slots = len(documents) - 1, max(1, self._recipe.concatenated_tags)
        part = replace(
            corpus,
            ids=corpus.ids[sentences[0] : sentences[-1]],
            sentence_starts=sentences - sentences[0],
            document_starts=documents - documents[0],
            tag_ids=np.repeat(np.arange(count, dtype=np.int32), slots),
            tag_starts=np.arange(count + 1) * slots,
        )
        recipe = self._recipe if self._recipe.tags is None else self._recipe.with_tags(count)
        return Workload(recipe, part, self._entries, np.arange(count, dtype=np.int32), shuffled=False)
