"""One worker's door to the kernels: its scratch space, and the function that runs a job."""

import math
import os
from collections.abc import Mapping

import numpy as np

from embeddings.errors import StateError
from embeddings.kernels.learn import architectures, merge, tile
from embeddings.kernels.learn.predict import AHEAD, Objective
from embeddings.kernels.learn.rows import FROZEN, Table
from embeddings.kernels.learn.sampling import Batch, Sampler, Text, sample_batch
from embeddings.kernels.learn.window import Inputs
from embeddings.training import tables as memory
from embeddings.training.jobs import Job, Tally
from embeddings.training.recipe import CONCATENATION, EACH, MEAN, SUM, Workload
from embeddings.training.tables import DOCUMENTS, NGRAMS, NODES, OUTPUTS, PADDING, WORDS, Tables

_COMBINATIONS = {MEAN: architectures.MEAN, SUM: architectures.SUM, CONCATENATION: architectures.CONCATENATION}

# A noise word serves several centres before it is dropped, so its row is fetched, and taken from other
# cores, once for all of them. Its uses lie further apart than a window, so no input meets it twice.
_NOISE_USES = int(os.environ.get("USES", 5))
_NOISE_GAP = int(os.environ.get("GAP", 11))

_MOST_PRIVATE_ROWS = int(os.environ.get("HOT", 1024))
_LEAST_PRIVATE_USES = 4  # in a job; a row used less is cheaper to share than to copy and merge
_LEAST_PRIVATE_JOB = 4096  # words; in shorter jobs workers see each other's work too seldom for their number
_PULL_PER_USE = float(os.environ.get("PULL", 2))


class Learner:
    """Runs jobs on `tables`. Several learners may share tables: see `SharedTables` for why that is sound.

    `touched` holds, by table, a flag for each row, set when the row is used. With `private_rows`, the
    most frequent words are trained in a copy of this learner's own, and merged back after every job.
    With `document_seeds`, what happens to a document depends on nothing else in the corpus.
    """

    def __init__(
        self,
        workload: Workload,
        tables: Tables,
        touched: Mapping[str, np.ndarray] | None = None,
        private_rows: bool = False,
        document_seeds: np.ndarray | None = None,
    ) -> None:
        recipe, corpus = workload.recipe, workload.corpus
        self._workload = workload
        self._kept: list[object] = []  # kernels hold bare addresses, so the arrays are kept alive here
        self._private: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._pulls = _pulls_on_hot_rows(workload) if private_rows else np.zeros(0, np.float32)
        self._tables = {
            name: self._describe(name, tables[name], shape, (touched or {}).get(name))
            for name, shape in recipe.shapes.items()
        }
        self._text = Text(
            _fixed(corpus.ids, np.int32),
            _fixed(corpus.sentence_starts),
            _fixed(corpus.document_starts),
            _fixed(workload.plan.pieces),
            _fixed(document_seeds, np.uint64),
            _fixed(workload.document_chances, np.float32),
        )
        uses = _NOISE_USES if document_seeds is None else 1
        draws, slots = math.ceil(recipe.negative / uses), np.arange(recipe.negative)
        delays = (slots[::-1] // max(1, draws)) * _NOISE_GAP
        noise_offsets = delays * draws + slots[::-1] % max(1, draws)
        self._sampler = Sampler(
            _fixed(workload.word_entries, np.uint64),
            _fixed(recipe.alias if recipe.negative else None, np.uint64),
            workload.window,
            recipe.shrink_windows and recipe.window is not None and recipe.combination != CONCATENATION,
            draws,
            (int(delays.max(initial=0)) + AHEAD + 1) * draws,
        )
        self._batch = self._empty_batch()
        self._notepad = memory.zeros(tile.NOTEPAD_FLOATS)
        self._inputs, self._objective = self._describe_inputs(), self._describe_objective(noise_offsets)
        self._hidden = None
        if recipe.combination != EACH:
            rows = (self._scratch(1, recipe.output_size) for _ in range(2))
            self._hidden = architectures.Hidden(_COMBINATIONS[recipe.combination], *rows)

    def __call__(self, job: Job) -> Tally:
        spans, *counts = sample_batch(self._text, self._sampler, job.pieces, np.uint64(job.seed), self._batch)
        words, trained_words, documents, left_out = counts
        tile.clear_totals(self._notepad)
        for shared, private, taken in self._private:
            taken[:] = shared
            private[:] = taken
        arguments = (self._batch, spans, self._inputs, self._objective, np.float32(job.rate))
        if self._hidden is None:
            examples = architectures.each_predicts(*arguments)
        else:
            examples = architectures.all_predict(*arguments, self._hidden)
        for shared, private, taken in self._private:
            merge.publish_rows(shared, private, taken, self._pulls, np.float32(job.rate))
        return Tally(words, trained_words, documents, left_out, examples, *tile.read_totals(self._notepad))

    def compile(self) -> None:
        """Run an empty job, so that compiling is over before any clock or watchdog starts."""
        self(Job(np.zeros(0, np.int64), 0.0, 0))

    def _describe(
        self, name: str, table: np.ndarray, shape: tuple[int, int], touched: np.ndarray | None
    ) -> Table:
        frozen = self._workload.recipe.frozen.get(name, False)
        readable = table.dtype == np.float32 and table.strides[1] == 4 and table.flags.aligned
        if table.shape != shape or not (readable if frozen is True else memory.is_padded(table)):
            raise StateError(f"The table of {name} is not laid out for training as {shape} float32.")
        flags = frozen if isinstance(frozen, np.ndarray) else None
        for each in (flags, touched):
            if each is not None and (each.shape, each.strides) != (shape[:1], (1,)):
                raise StateError(f"The table of {name} needs one byte of flags for each of its rows.")
        self._kept += [table, flags, touched]

        private = None
        if len(self._pulls) and name in (WORDS, OUTPUTS, NODES) and frozen is not True:
            shared = memory.with_padding(table)[: len(self._pulls)]
            private = memory.zeros(*shared.shape)
            self._private.append((shared, private, memory.zeros(*shared.shape)))
        return Table(
            address=table.ctypes.data,
            stride=table.strides[0],
            private_rows=0 if private is None else len(private),
            private_address=_address(private),
            all_frozen=FROZEN if frozen is True else 0,
            frozen_flags=_address(flags),
            touched_flags=_address(touched),
        )

    def _table(self, *names: str) -> Table:
        """The first of these tables that the model has. A kernel never reads a table that it lacks."""
        return next(self._tables[name] for name in (*names, WORDS) if name in self._tables)

    def _empty_batch(self) -> Batch:
        workload, plan = self._workload, self._workload.plan
        centres = plan.pieces_per_job * plan.longest_piece
        words = centres + plan.pieces_per_job * (workload.widest_context + 2) + AHEAD + 2
        noise = words * self._sampler.draws + self._sampler.extra_draws
        return Batch(
            words=np.zeros(words, np.int32),
            states=np.zeros(words, np.uint64),
            reaches=np.zeros(words, np.int32),
            noise=np.zeros(noise, np.int32),
            spans=np.zeros((centres, 5), np.int64),
        )

    def _describe_inputs(self) -> Inputs:
        workload, recipe, corpus = self._workload, self._workload.recipe, self._workload.corpus
        ngram_starts, ngram_rows = recipe.ngrams or (None, None)
        tagged = recipe.tags is not None
        ring_slots = 1 << (workload.widest_context + 1).bit_length() if recipe.ngrams else 1
        return Inputs(
            *(self._table(name) for name in (WORDS, NGRAMS, DOCUMENTS, PADDING)),
            row_bytes=4 * recipe.size,
            window=workload.window,
            ngram_starts=_fixed(ngram_starts),
            ngram_rows=_fixed(ngram_rows, np.int32),
            tag_starts=_fixed(corpus.tag_starts if tagged else None),
            tag_ids=_fixed(corpus.tag_ids if tagged else None, np.int32),
            tag_rows=_fixed(workload.tag_rows, np.int32),
            any_frozen=DOCUMENTS in recipe.frozen or (WORDS in recipe.frozen and workload.window > 0),
            addresses=np.zeros(len(self._batch.words), np.int64),
            chosen=_unshared(workload.most_tags + workload.widest_context + 2),
            lent=_unshared(tile.TARGETS + tile.MOST_INPUTS),
            spares=self._scratch(tile.MOST_INPUTS, recipe.size),
            ring=self._scratch(2 * ring_slots, recipe.size),
            ring_mask=ring_slots - 1,
        )

    def _describe_objective(self, noise_offsets: np.ndarray) -> Objective:
        recipe = self._workload.recipe
        starts, nodes, labels = recipe.tree or (None, None, None)
        tiles = (recipe.negative + 64) // tile.TARGETS + 2
        spares = self._scratch(1 + tile.TARGETS, recipe.output_size)
        targets = _unshared(tiles * tile.TARGETS)
        targets[:] = spares  # a place that is never filled points to the row of zeros
        return Objective(
            outputs=self._table(OUTPUTS, NODES),
            nodes=self._table(NODES),
            row_bytes=4 * recipe.output_size,
            noise_offsets=_fixed(noise_offsets),
            draws=self._sampler.draws,
            path_starts=_fixed(starts),
            path_nodes=_fixed(nodes, np.int32),
            path_labels=_fixed(labels),
            targets=targets,
            labels=_unshared(tiles),
            spares=spares,
            notepad=self._notepad.ctypes.data,
        )

    def _scratch(self, rows: int, size: int) -> int:
        scratch = memory.padded_zeros(rows, size)
        self._kept.append(scratch)
        return scratch.ctypes.data


def _pulls_on_hot_rows(workload: Workload) -> np.ndarray:
    """For each row that is worth a private copy, how hard one job pulls on it, per unit of rate."""
    recipe, plan = workload.recipe, workload.plan
    job_words, hot = plan.words / plan.jobs, slice(_MOST_PRIVATE_ROWS)
    shares = recipe.counts[hot] / max(1, recipe.counts.sum())
    uses = job_words * shares * recipe.keep_chances[hot] / 2**32
    worthwhile = np.logical_and.accumulate(uses >= _LEAST_PRIVATE_USES) & (job_words >= _LEAST_PRIVATE_JOB)
    return (_PULL_PER_USE * uses[worthwhile]).astype(np.float32)


def _fixed(array: np.ndarray | None, dtype: type = np.int64) -> np.ndarray:
    """A read-only view: numba would compile a second kernel for a mapped array beside a writable one."""
    view = np.ascontiguousarray([] if array is None else array, dtype).view()
    view.flags.writeable = False
    return view


def _unshared(length: int) -> np.ndarray:
    """Scratch integers that share no cache line with another worker's."""
    margin = 16
    return np.zeros(length + 2 * margin, np.int64)[margin:-margin]


def _address(array: np.ndarray | None) -> int:
    return 0 if array is None else array.ctypes.data
