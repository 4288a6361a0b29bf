"""One worker's door to the kernels: its scratch space, and the function that runs a job."""

import math
from collections.abc import Mapping

import numpy as np

from embeddings.kernels.learn import architectures, subwords, tile
from embeddings.kernels.learn.architectures import GROUP, Hidden, Inputs
from embeddings.kernels.learn.predict import Objective
from embeddings.kernels.learn.rows import scratch_stride
from embeddings.kernels.learn.sampling import AHEAD, Batch, Sampler, Text, sample_batch
from embeddings.training import tables as memory
from embeddings.training.jobs import Job, Tally
from embeddings.training.layout import Layout
from embeddings.training.recipe import CONCATENATION, EACH, MEAN, SUM, Workload
from embeddings.training.tables import DOCUMENTS, NGRAMS, NODES, OUTPUTS, PADDING, WORDS, Tables
from embeddings.training.tree import LONGEST_PATH

_COMBINATIONS = {
    EACH: architectures.MEAN,  # of a single input
    MEAN: architectures.MEAN,
    SUM: architectures.SUM,
    CONCATENATION: architectures.CONCATENATION,
}

# A noise word serves several centres before it is dropped, so its row is fetched, and taken from other
# cores, once for all of them. Its uses lie further apart than the usual window, so no word meets it twice.
_NOISE_USES = 5
_NOISE_GAP = 11


class Learner:
    """Runs jobs on `tables`. Several learners may share tables: see `SharedTables` for why that is sound.

    `touched` and `sharers` are as for `Layout`. With `document_seeds`, what happens to a document
    depends on nothing else in the corpus.
    """

    def __init__(
        self,
        workload: Workload,
        tables: Tables,
        touched: Mapping[str, np.ndarray] | None = None,
        sharers: int = 1,
        document_seeds: np.ndarray | None = None,
    ) -> None:
        recipe, corpus = workload.recipe, workload.corpus
        self._workload, self._layout = workload, Layout(workload, tables, touched or {}, sharers)
        self._kept: list[np.ndarray] = []  # scratch space, of which kernels hold bare addresses
        self._text = Text(
            _fixed(corpus.ids, np.int32),
            _fixed(corpus.sentence_starts),
            _fixed(corpus.document_starts),
            _fixed(workload.plan.pieces),
            _fixed(document_seeds, np.uint64),
            _fixed(workload.document_chances, np.float32),
        )
        draws, noise_offsets = _noise_pattern(recipe.negative, _NOISE_USES if document_seeds is None else 1)
        self._sampler = Sampler(
            words=_fixed(workload.word_entries, np.uint64),
            alias=_fixed(recipe.alias if recipe.negative else None, np.uint64),
            window=workload.window,
            shrink_windows=bool(
                recipe.shrink_windows and recipe.window and recipe.combination != CONCATENATION
            ),
            draws=draws,
            extra_draws=int(noise_offsets.max(initial=0)) + (AHEAD + GROUP) * draws,
            inputs=self._layout[WORDS],
            outputs=self._layout[OUTPUTS],
            words_are_inputs=workload.window > 0 and recipe.ngrams is None,
        )
        self._batch = self._empty_batch()
        tiles = GROUP * ((recipe.negative + LONGEST_PATH) // tile.TARGETS + 2)
        self._notepad = memory.zeros(tile.notepad_floats(tiles))
        self._inputs, self._objective = (
            self._describe_inputs(),
            self._describe_objective(noise_offsets, tiles),
        )
        self._subwords = None if recipe.ngrams is None else self._describe_subwords(*recipe.ngrams)
        has_one_input = workload.window == 0 and workload.most_tags <= 1  # the other kernel is faster then
        self._hidden = self._describe_hidden() if recipe.combination != EACH or has_one_input else None

    def __call__(self, job: Job) -> Tally:
        spans, *counts = sample_batch(self._text, self._sampler, job.pieces, np.uint64(job.seed), self._batch)
        rate = np.float32(job.rate)
        tile.clear_notepad(self._notepad)
        self._layout.take()
        if self._subwords is not None:
            subwords.hold_words(self._subwords)
        arguments = (self._batch, spans, self._inputs, self._subwords, self._objective, rate)
        if self._hidden is None:
            examples = architectures.each_predicts(*arguments)
        else:
            examples = architectures.all_predict(*arguments, self._hidden)
        if self._layout.hot_rows:
            pulls = self._layout.pulls(job.rate)
            if self._subwords is not None:
                subwords.release_words(self._subwords, pulls)
            self._layout.publish(pulls)
        words, trained_words, documents, left_out = counts
        return Tally(words, trained_words, documents, left_out, examples, *tile.read_totals(self._notepad))

    def compile(self) -> None:
        """Run an empty job, so that compiling is over before any clock or watchdog starts."""
        self(Job(np.zeros(0, np.int64), 0.0, 0))

    def _empty_batch(self) -> Batch:
        workload, plan = self._workload, self._workload.plan
        centres = plan.pieces_per_job * plan.longest_piece
        # A piece may begin inside one sentence and end inside another, and reach far into both.
        context = 2 * min(workload.window, workload.longest_sentence)
        words = centres + plan.pieces_per_job * (context + 2) + AHEAD + GROUP
        return Batch(
            words=np.zeros(words, np.int32),
            states=np.zeros(words, np.uint64),
            reaches=np.zeros(words, np.int32),
            input_rows=np.zeros(words, np.int64),
            output_rows=np.zeros(words, np.int64),
            noise_rows=np.zeros(words * self._sampler.draws + self._sampler.extra_draws, np.int64),
            spans=np.zeros((centres, 5), np.int64),
        )

    def _describe_inputs(self) -> Inputs:
        workload, recipe, corpus = self._workload, self._workload.recipe, self._workload.corpus
        tagged, frozen = recipe.tags is not None, recipe.frozen
        return Inputs(
            documents=self._layout[DOCUMENTS],
            padding=self._layout[PADDING],
            row_bytes=4 * recipe.size,
            window=workload.window,
            tag_starts=_fixed(corpus.tag_starts if tagged else None),
            tag_ids=_fixed(corpus.tag_ids if tagged else None, np.int32),
            tag_rows=_fixed(workload.tag_rows, np.int32),
            frozen_inputs=DOCUMENTS in frozen or (WORDS in frozen and workload.window > 0),
            frozen_targets=OUTPUTS in frozen or NODES in frozen,
            chosen=_unshared(GROUP, workload.most_inputs + 1),
            lent=_unshared(tile.TARGETS + tile.MOST_INPUTS),
            spares=self._scratch(tile.MOST_INPUTS, recipe.size).ctypes.data,
        )

    def _describe_objective(self, noise_offsets: np.ndarray, tiles: int) -> Objective:
        recipe = self._workload.recipe
        starts, nodes, labels = recipe.tree or (None, None, None)
        return Objective(
            nodes=self._layout[NODES],
            row_bytes=4 * recipe.output_size,
            negative=recipe.negative,
            draws=self._sampler.draws,
            noise_offsets=_fixed(noise_offsets),
            path_starts=_fixed(starts),
            path_nodes=_fixed(nodes, np.int32),
            path_labels=_fixed(labels),
            targets=_unshared(tiles * tile.TARGETS),
            labels=_unshared(tiles + 1),
            spares=self._scratch(1 + tile.TARGETS, recipe.output_size).ctypes.data,
            notepad=self._notepad.ctypes.data,
        )

    def _describe_hidden(self) -> Hidden:
        recipe = self._workload.recipe
        return Hidden(
            combination=_COMBINATIONS[recipe.combination],
            rows=self._scratch(1 + GROUP, recipe.output_size).ctypes.data,
            weights=self._ones(self._workload.most_inputs),
            examples=_unshared(GROUP, 3),
        )

    def _describe_subwords(self, starts: np.ndarray, rows: np.ndarray) -> subwords.Subwords:
        workload, recipe = self._workload, self._workload.recipe
        ring = 1 << (workload.widest_context + GROUP).bit_length()
        # A held word learns for the length of a job, which a frozen one must not.
        held = 0 if recipe.frozen.keys() & {WORDS, NGRAMS} else self._layout.hot_rows
        most_rows = 1 + int(np.diff(starts).max())
        return subwords.Subwords(
            words=self._layout[WORDS],
            ngrams=self._layout[NGRAMS],
            row_bytes=4 * recipe.size,
            starts=_fixed(starts),
            rows=_fixed(rows, np.int32),
            held=held,
            averages=self._scratch(2 * (held + ring), recipe.size).reshape(held + ring, 2, -1),
            ring_mask=ring - 1,
            listed=_unshared(most_rows),
            ones=self._ones(most_rows).ctypes.data,
        )

    def _scratch(self, rows: int, size: int) -> np.ndarray:
        self._kept.append(memory.zeros(rows, scratch_stride.py_func(4 * size) // 4))
        return self._kept[-1]

    def _ones(self, count: int) -> np.ndarray:
        self._kept.append(memory.zeros(count))
        self._kept[-1][:] = 1
        return self._kept[-1]


def _noise_pattern(negative: int, uses: int) -> tuple[int, np.ndarray]:
    """How many noise words to draw for each centre, and the objective's `noise_offsets`."""
    if not negative:
        return 0, np.zeros(0, np.int64)
    draws, slots = math.ceil(negative / uses), np.arange(negative)[::-1]
    offsets = slots // draws * _NOISE_GAP * draws + slots % draws
    return draws, np.pad(offsets, (1, -(1 + negative) % tile.TARGETS), "edge")


def _fixed(array: np.ndarray | None, dtype: type = np.int64) -> np.ndarray:
    """A read-only view: numba would compile a second kernel for a mapped array beside a writable one."""
    view: np.ndarray = np.ascontiguousarray([] if array is None else array, dtype).view()
    view.flags.writeable = False
    return view


def _unshared(*shape: int) -> np.ndarray:
    """Scratch integers that share no cache line with another worker's."""
    margin = 16
    return np.zeros(math.prod(shape) + 2 * margin, np.int64)[margin:-margin].reshape(shape)
