"""One worker's door to the kernels: where it finds the rows, its scratch space, and running a job."""

import functools
import math
from collections.abc import Mapping

import numpy as np

from embeddings.errors import DivergenceError, StateError
from embeddings.kernels.learn import architectures, merge, mixing, positional, subwords, tile
from embeddings.kernels.learn.architectures import Hidden, Inputs
from embeddings.kernels.learn.mixing import GROUP
from embeddings.kernels.learn.passes import run_passes
from embeddings.kernels.learn.predict import Objective
from embeddings.kernels.learn.routines import scratch_stride
from embeddings.kernels.learn.rows import FROZEN, RowAddresses, add_to_rows, subtract, sum_rows
from embeddings.kernels.learn.sampling import AHEAD, Batch, Sampler, Text, sample_batch
from embeddings.training import tables as memory
from embeddings.training.jobs import PIECE_WORDS, Counters, Job
from embeddings.training.recipe import CONCATENATION, EACH, MEAN, SUM, WEIGHTED, Workload
from embeddings.training.tables import DOCUMENTS, NGRAMS, NODES, OUTPUTS, PADDING, POSITIONS, WORDS, Tables
from embeddings.training.tree import LONGEST_PATH

_COMBINATIONS = {
    EACH: architectures.MEAN,  # of a single input
    MEAN: architectures.MEAN,
    SUM: architectures.SUM,
    CONCATENATION: architectures.CONCATENATION,
}

# A noise word serves several centres before it is dropped, so its row is fetched, and taken from other
# cores, once for all of them. Its uses lie further apart than a window, so no word meets it twice.
_NOISE_USES = 5
_LEAST_NOISE_GAP, _MOST_NOISE_GAP = 11, 100  # beside a wider window's work, fetching its noise costs nothing
# A tag is in every window of its piece, and a rare word's long steps must not all come from one piece.
_PIECE_NOISE_GAP = PIECE_WORDS + 1
_POSITIONAL_NOISE_USES = 11  # with its two or three tiles, fresh rows would be most of its time
_SCORE_LIMIT = 300.0  # healthy scores have a root mean square under 10, and the sigmoid is flat from there

# Each worker's copy is stale by a job of every other worker. With many, only the very busiest rows, which
# settle within a single job, bear that without loss of quality.
_MOST_HOT_ROWS, _HOT_ROWS_OF_MANY = 1024, 32
_LEAST_HOT_USES = 6  # in a job; a row used less is cheaper to share than to copy and merge
_LEAST_HOT_JOB = 4096  # words; in shorter jobs workers see each other's work too seldom for their number
_LINE_FLOATS = 16  # private rows begin on cache lines
_EVEN_PULL, _OWN_PULL = 0.3, 2.0  # for each use, per unit of rate
_HARMLESS_PULL = 1.0  # of all the other workers together; so much cannot overshoot


class Learner:
    """Runs jobs on `tables`. Several learners may share tables: see `SharedTables` for why that is sound.

    `touched` and `sharers` are as for `RowMap`. With `document_seeds`, what happens to a document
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
        self._workload, self._rows = workload, RowMap(workload, tables, touched or {}, sharers)
        self._kept: list[np.ndarray] = []  # scratch space, of which kernels hold bare addresses
        self._text = Text(
            _fixed(corpus.ids, np.int32),
            _fixed(corpus.sentence_starts),
            _fixed(corpus.document_starts),
            _fixed(workload.plan.pieces),
            _fixed(document_seeds, np.uint64),
            _fixed(workload.document_chances, np.float32),
        )
        gap = max(_LEAST_NOISE_GAP, workload.widest_context + 1)
        reuses = document_seeds is None and gap <= _MOST_NOISE_GAP and not recipe.is_small
        gap = _PIECE_NOISE_GAP if recipe.tags is not None or recipe.architecture.row_rates else gap
        uses = _POSITIONAL_NOISE_USES if recipe.architecture.combination == WEIGHTED else _NOISE_USES
        draws, noise_offsets = _noise_pattern(recipe.negative, uses if reuses else 1, gap)
        self._sampler = Sampler(
            words=_fixed(workload.word_entries, np.uint64),
            alias=_fixed(recipe.alias if recipe.negative else None, np.uint64),
            window=workload.window,
            shrink_windows=bool(
                recipe.shrink_windows
                and recipe.architecture.window
                and recipe.architecture.combination != CONCATENATION
            ),
            draws=draws,
            extra_draws=int(noise_offsets.max(initial=0)) + (AHEAD + GROUP) * draws,
            inputs=self._rows[WORDS],
            outputs=self._rows[OUTPUTS],
            words_are_inputs=workload.window > 0 and recipe.ngrams is None,
        )
        self._batch = self._empty_batch()
        tiles = GROUP * ((recipe.negative + LONGEST_PATH) // tile.TARGETS + 2)
        self._notepad = memory.zeros(tile.notepad_floats(tiles))
        self._inputs, self._objective = (
            self._describe_inputs(),
            self._describe_objective(noise_offsets, tiles),
        )
        self._rated = recipe.is_rated
        self._subwords = None if recipe.ngrams is None else self._describe_subwords(*recipe.ngrams)
        has_one_input = workload.window == 0 and workload.most_tags <= 1  # the other kernel is faster then
        combination = recipe.architecture.combination
        self._stretch = self._describe_stretch() if combination == WEIGHTED else None
        self._hidden, self._learn_many = None, 0
        if combination == EACH and not has_one_input:
            self._learn_many = tile.learn_many.address(recipe.architecture.size, rated=self._rated)
        elif combination != WEIGHTED:
            self._hidden = self._describe_hidden()

    def __call__(self, job: Job) -> Counters:
        return self.learn(
            job, *sample_batch(self._text, self._sampler, job.pieces, np.uint64(job.seed), self._batch)
        )

    def learn(self, job: Job, spans: int, *counts: int) -> Counters:
        """From the batch that was last sampled."""
        rate = np.float32(job.rate)
        tile.clear_notepad(self._notepad)
        self._rows.take()
        if self._subwords is not None:
            subwords.hold_words(self._subwords)
        arguments = (self._batch, spans, self._inputs, self._subwords, self._objective, rate)
        if self._stretch is not None:
            examples = positional.positions_predict(self._batch, spans, self._stretch, self._objective, rate)
        elif self._hidden is None:
            examples = architectures.each_predicts(*arguments, self._learn_many)
        else:
            examples = architectures.all_predict(*arguments, self._hidden)
        if self._rows.hot_rows:
            pulls = self._rows.pulls(job.rate)
            if self._subwords is not None:
                subwords.release_words(self._subwords, pulls)
            self._rows.publish(pulls)
        words, trained_words, documents, left_out = counts
        return Counters(
            words, trained_words, documents, left_out, examples, *self._totals(examples, job.rate)
        )

    def repeat(self, pieces: np.ndarray, rates: np.ndarray, seeds: np.ndarray) -> None:
        """A job of these pieces for each rate and seed. For a lone learner whose inputs predict together."""
        tile.clear_notepad(self._notepad)
        scratch = (self._batch, self._inputs, self._objective, self._hidden)
        self._totals(run_passes(self._text, self._sampler, *scratch, pieces, rates, seeds), rates[0])

    def _totals(self, examples: int, rate: float) -> tuple[float, float]:
        """The loss and the squared scores, unless they show divergence."""
        loss, squared_scores = tile.read_totals(self._notepad)
        if (
            not squared_scores <= _SCORE_LIMIT**2 * self._workload.recipe.typical_targets * examples
        ):  # or is NaN
            raise DivergenceError(
                f"Training diverged at a learning rate of {rate:g}: the scores are exploding or not "
                f"finite. Train a new model with a lower alpha, such as alpha={min(0.025, rate / 4):.2g}."
            )
        return loss, squared_scores

    def compile(self) -> None:
        """Run an empty job, so that compiling is over before any clock or watchdog starts."""
        self._rows.take()  # first what another process, which compiles the learning, leaves to this one
        self._rows.publish(self._rows.pulls(0.0))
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
            documents=self._rows[DOCUMENTS],
            padding=self._rows[PADDING],
            row_bytes=4 * recipe.architecture.size,
            window=workload.window,
            tag_starts=_fixed(corpus.tag_starts if tagged else None),
            tag_ids=_fixed(corpus.tag_ids if tagged else None, np.int32),
            tag_rows=_fixed(workload.tag_rows, np.int32),
            frozen_inputs=DOCUMENTS in frozen or (WORDS in frozen and workload.window > 0),
            frozen_targets=OUTPUTS in frozen or NODES in frozen,
            most_at_once=1 if recipe.is_small else tile.MOST_INPUTS,
            noise_copies=1 + recipe.top_noise_share * max(0, min(recipe.negative, tile.TARGETS) - 1),
            chosen=_unshared(GROUP, workload.most_inputs + GROUP),
            lent=_unshared(tile.TARGETS + tile.MOST_INPUTS),
            spares=self._scratch(tile.MOST_INPUTS, recipe.architecture.size).ctypes.data,
        )

    def _describe_objective(self, noise_offsets: np.ndarray, tiles: int) -> Objective:
        recipe = self._workload.recipe
        starts, nodes, labels = recipe.tree or (None, None, None)
        return Objective(
            nodes=self._rows[NODES],
            row_bytes=4 * recipe.architecture.output_size,
            negative=recipe.negative,
            draws=self._sampler.draws,
            noise_offsets=_fixed(noise_offsets),
            path_starts=_fixed(starts),
            path_nodes=_fixed(nodes, np.int32),
            path_labels=_fixed(labels),
            targets=_unshared(tiles * tile.TARGETS),
            labels=_unshared(tiles + 1),
            upcoming=_unshared(tile.TARGETS),
            spares=self._scratch(1 + tile.TARGETS, recipe.architecture.output_size).ctypes.data,
            notepad=self._notepad.ctypes.data,
        )

    def _describe_hidden(self) -> Hidden:
        architecture = self._workload.recipe.architecture
        masks = memory.zeros(self._workload.most_inputs + GROUP, GROUP)
        spread = add_to_rows if architecture.combination == CONCATENATION else mixing.spread_steps
        return Hidden(
            combination=_COMBINATIONS[architecture.combination],
            rows=self._scratch(2 * GROUP, architecture.output_size).ctypes.data,
            masks=masks,
            weights=masks if self._subwords is None else memory.zeros(*masks.shape),
            scales=memory.zeros(2, _LINE_FLOATS),
            examples=_unshared(GROUP, 2),
            mark_windows=mixing.mark_windows.address(0),
            mix_rows=mixing.mix_rows.address(architecture.size),
            score_one=tile.score_one.address(architecture.output_size),
            scores_to_steps=tile.scores_to_steps.address(0),
            step_one=tile.step_one.address(architecture.output_size, rated=self._rated),
            spread_steps=spread.address(architecture.size, rated=self._rated),
        )

    def _describe_stretch(self) -> positional.Stretch:
        recipe, window = self._workload.recipe, self._workload.window
        size, rows = recipe.architecture.size, positional.scratch_rows(window)
        words, hidden, gradients = (self._scratch(rows, size).ctypes.data for _ in range(3))
        return positional.Stretch(
            positions=self._rows[POSITIONS],
            window=window,
            row_bytes=4 * size,
            words=words,
            hidden=hidden,
            gradients=gradients,
            pending=memory.zeros(2 * window, size),
            ones=self._ones(rows),
            shares=self._ones(rows),
            ends=_unshared(GROUP),
            seen=np.zeros(positional.TALLIES, np.int32),
            rates=_fixed(recipe.rates_of_rows, np.float32),
            sum_rows=sum_rows.address(size),
            convolve=positional.convolve.address(size),
            score_one=tile.score_one.address(size),
            scores_to_steps=tile.scores_to_steps.address(0, odds=max(1, recipe.negative)),
            step_one=tile.step_one.address(size, rated=True, fetched=tile.TARGETS),
            step_positions=positional.step_positions.address(size),
            add_to_rows=add_to_rows.address(size, rated=True),
        )

    def _describe_subwords(self, starts: np.ndarray, rows: np.ndarray) -> subwords.Subwords:
        workload, recipe = self._workload, self._workload.recipe
        ring = 1 << (workload.widest_context + GROUP).bit_length()
        # A held word learns for the length of a job, which a frozen one must not.
        held = 0 if recipe.frozen.keys() & {WORDS, NGRAMS} else self._rows.hot_rows
        most_rows = 1 + int(np.diff(starts).max())
        return subwords.Subwords(
            words=self._rows[WORDS],
            ngrams=self._rows[NGRAMS],
            row_bytes=4 * recipe.architecture.size,
            starts=_fixed(starts),
            rows=_fixed(rows, np.int32),
            held=held,
            averages=self._scratch(2 * (held + ring), recipe.architecture.size).reshape(held + ring, 2, -1),
            ring_mask=ring - 1,
            listed=_unshared(most_rows),
            ones=self._ones(most_rows).ctypes.data,
            sum_rows=sum_rows.address(recipe.architecture.size),
            add_to_rows=add_to_rows.address(recipe.architecture.size, rated=self._rated),
            subtract=subtract.address(recipe.architecture.size),
        )

    def _scratch(self, rows: int, size: int) -> np.ndarray:
        self._kept.append(memory.zeros(rows, scratch_stride.py_func(4 * size) // 4))
        return self._kept[-1]

    def _ones(self, count: int) -> np.ndarray:
        self._kept.append(memory.zeros(count))
        self._kept[-1][:] = 1
        return self._kept[-1]


class RowMap:
    """Kernels check no bounds and hold bare addresses, so the tables are checked and kept alive here.

    `touched` holds, by table, a flag for each row, set when the row is used. Where several `sharers` train
    on the tables, the most frequent words are trained in copies, which `take` makes before a job and
    `publish` merges back.
    """

    def __init__(
        self, workload: Workload, tables: Tables, touched: Mapping[str, np.ndarray], sharers: int
    ) -> None:
        recipe = workload.recipe
        self._uses, self._sharers = _uses_of_hot_rows(workload, sharers), sharers
        self.hot_rows = len(self._uses)
        self._kept: list[object] = []
        rates = {name: recipe.rates_in(name) for name in recipe.shapes}
        if (word_rates := rates[WORDS]) is not None:  # a use pulls in proportion to its rate
            self._uses = self._uses * word_rates[: self.hot_rows]
        self._private: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        hot = {spec.name for spec in recipe.architecture.tables if spec.has_hot_rows}
        self._tables = {
            name: self._describe(
                name,
                tables[name],
                shape,
                recipe.frozen.get(name),
                rates[name],
                touched.get(name),
                sharers > 1 and name in hot,
            )
            for name, shape in recipe.shapes.items()
        }

    def __getitem__(self, name: str) -> RowAddresses:
        """A kernel never reads a table that its model lacks, so any other can stand in for that."""
        return self._tables.get(name, self._tables[WORDS])

    def take(self) -> None:
        for copies in self._private:
            merge.take_rows(*copies)

    def pulls(self, rate: float) -> np.ndarray:
        """For each hot row, the two pulls of `merge.reconcile` in a job at this rate."""
        even = 1 - np.exp(-_EVEN_PULL * rate * self._uses)
        even = np.maximum(0, even - _HARMLESS_PULL / max(1e-9, self._sharers - 1))
        return np.array(
            [even, np.maximum(0, np.minimum(1, _OWN_PULL * rate * self._uses) - even)], np.float32
        )

    def publish(self, pulls: np.ndarray) -> None:
        for copies in self._private:
            merge.publish_rows(*copies, pulls)

    def _describe(
        self,
        name: str,
        table: np.ndarray,
        shape: tuple[int, int],
        frozen: bool | np.ndarray | None,
        rates: np.ndarray | None,
        touched: np.ndarray | None,
        has_hot_rows: bool,
    ) -> RowAddresses:
        if table.shape != shape or not memory.suits_kernels(table, writing=frozen is not True):
            raise StateError(f"The table of {name} is not laid out for training as {shape} float32.")
        flags = frozen if isinstance(frozen, np.ndarray) else None
        for each in (flags, touched):
            if each is not None and (each.shape, each.strides) != (shape[:1], (1,)):
                raise StateError(f"The table of {name} needs one byte of flags for each of its rows.")
        if rates is not None and rates.shape != shape[:1]:
            raise StateError(f"The table of {name} needs one rate for each of its rows.")

        flags = flags if rates is None else None  # a frozen row's rate is 0
        private = table[:0]
        if has_hot_rows and self.hot_rows and frozen is not True:
            private = memory.zeros(self.hot_rows, -(-shape[1] // _LINE_FLOATS) * _LINE_FLOATS)
            self._private.append((table[: self.hot_rows], private, memory.zeros(*private.shape)))
        self._kept += [table, flags, touched, private, rates]
        return RowAddresses(
            address=table.ctypes.data,
            stride=4 * shape[1],
            private_rows=len(private),
            private_address=private.ctypes.data,
            private_stride=4 * private.shape[1],
            all_frozen=FROZEN if frozen is True else 0,
            frozen_flags=0 if flags is None else flags.ctypes.data,
            touched_flags=0 if touched is None else touched.ctypes.data,
            rates=0 if rates is None else rates.ctypes.data,
        )


def _uses_of_hot_rows(workload: Workload, sharers: int) -> np.ndarray:
    """For each row that is worth a private copy, how often one job uses it."""
    job_words = workload.plan.words / workload.plan.jobs
    most = max(_HOT_ROWS_OF_MANY, int(_MOST_HOT_ROWS / max(1, sharers - 1) ** 1.5))
    uses = job_words * workload.recipe.kept_shares[:most]
    return uses[np.logical_and.accumulate(uses >= _LEAST_HOT_USES) & (job_words >= _LEAST_HOT_JOB)]


@functools.lru_cache(16)
def _noise_pattern(negative: int, uses: int, gap: int) -> tuple[int, np.ndarray]:
    """How many noise words to draw for each centre, and the objective's `noise_offsets`."""
    if not negative:
        return 0, np.zeros(0, np.int64)
    draws, slots = math.ceil(negative / uses), np.arange(negative)[::-1]
    offsets = slots // draws * gap * draws + slots % draws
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
