"""A learner for each kernel: it holds one worker's scratch space, and tells the kernel where all lies."""

import functools
import math
from abc import ABC, abstractmethod

import numpy as np

from embeddings._messages import setting
from embeddings.errors import DivergenceError
from embeddings.kernels.learn import architectures, inputs, mixing, shared_noise, strands, subwords, tile
from embeddings.kernels.learn.inputs import Hidden, Inputs
from embeddings.kernels.learn.mixing import GROUP
from embeddings.kernels.learn.passes import run_passes
from embeddings.kernels.learn.predict import Objective
from embeddings.kernels.learn.routines import scratch_stride
from embeddings.kernels.learn.rows import add_to_rows, subtract, sum_rows
from embeddings.kernels.learn.sampling import AHEAD, Batch, Sampler, Text, sample_batch
from embeddings.training import tables as memory
from embeddings.training.jobs import PIECE_WORDS, Counters, Job
from embeddings.training.tables import DOCUMENTS, NGRAMS, NODES, OUTPUTS, PADDING, WORDS, Tables
from embeddings.training.windows.recipe import CONCATENATION, EACH, MEAN, SUM, WindowWorkload
from embeddings.training.windows.row_map import RowMap
from embeddings.training.windows.tree import LONGEST_PATH

_COMBINATIONS = {
    EACH: inputs.MEAN,  # of a single input
    MEAN: inputs.MEAN,
    SUM: inputs.SUM,
    CONCATENATION: inputs.CONCATENATION,
}

_LEAST_NOISE_GAP, _MOST_NOISE_GAP = 11, 100  # beside a wider window's work, fetching its noise costs nothing
# A tag is in every window of its piece, and a rare word's long steps must not all come from one piece.
_PIECE_NOISE_GAP = PIECE_WORDS + 1
_MOST_SHARED_NOISE = 25  # the routines for it are unrolled, and the notepad has no room for many more
_SCORE_LIMIT = 300.0  # healthy scores have a root mean square under 10, and the sigmoid is flat from there


class WindowLearner(ABC):
    """Samples a job's windows and noise words, which a subclass's kernel then learns from."""

    # A noise word serves several centres before it is dropped, so its row is fetched, and taken from other
    # cores, once for all of them. Its uses lie further apart than a window, so no word meets it twice.
    _NOISE_USES = 5

    def __init__(self, workload: WindowWorkload, tables: Tables, touched: Tables, sharers: int) -> None:
        recipe, corpus, document_seeds = workload.recipe, workload.corpus, workload.document_seeds
        self._workload, self._rows = workload, RowMap(workload, tables, touched, sharers)
        self._recipe, self._size, self._rated = recipe, recipe.architecture.size, recipe.is_rated
        self._kept: list[np.ndarray] = []  # scratch space, of which kernels hold bare addresses
        self._text = Text(
            read_only(corpus.ids, np.int32),
            read_only(corpus.sentence_starts),
            read_only(corpus.document_starts),
            read_only(workload.plan.pieces),
            read_only(document_seeds, np.uint64),
            read_only(workload.document_chances, np.float32),
        )
        gap = max(_LEAST_NOISE_GAP, workload.widest_context + 1)
        reuses = document_seeds is None and gap <= _MOST_NOISE_GAP and not recipe.is_small
        gap = _PIECE_NOISE_GAP if recipe.tags is not None or recipe.architecture.row_rates else gap
        draws, noise_offsets = _noise_pattern(recipe.negative, self._NOISE_USES if reuses else 1, gap)
        self._sampler = Sampler(
            words=read_only(workload.word_entries, np.uint64),
            alias=read_only(recipe.alias if recipe.negative else None, np.uint64),
            window=workload.window,
            shrink_windows=bool(
                recipe.shrink_windows
                and recipe.architecture.window
                and recipe.architecture.combination != CONCATENATION
            ),
            draws=draws,
            extra_draws=int(noise_offsets.max(initial=0)) + (AHEAD + GROUP) * recipe.negative,
            inputs=self._rows[WORDS],
            outputs=self._rows[OUTPUTS],
            words_are_inputs=workload.window > 0 and recipe.ngrams is None,
        )
        self._batch = self._empty_batch()
        tiles = GROUP * ((recipe.negative + LONGEST_PATH) // tile.TARGETS + 2)
        self._notepad = memory.zeros(tile.notepad_floats(tiles))
        self._objective = self._describe_objective(noise_offsets, tiles)
        self._subwords = None if recipe.ngrams is None else self._describe_subwords(*recipe.ngrams)
        self._prepare()

    def __call__(self, job: Job) -> Counters:
        return self.learn(
            job, *sample_batch(self._text, self._sampler, job.pieces, np.uint64(job.seed), self._batch)
        )

    def learn(self, job: Job, spans: int, *counts: int) -> Counters:
        """From the batch that was last sampled."""
        tile.clear_notepad(self._notepad)
        self._rows.take()
        if self._subwords is not None:
            subwords.hold_words(self._subwords)
        examples = self._predict(spans, np.float32(job.rate))
        if self._rows.hot_rows:
            pulls = self._rows.pulls(job.rate)
            if self._subwords is not None:
                subwords.release_words(self._subwords, pulls)
            self._rows.publish(pulls)
        words, trained_words, documents, left_out = counts
        loss, squared_scores = self._totals(examples, job.rate)
        return Counters(words, trained_words, documents, left_out, examples, loss, squared_scores)

    def compile(self) -> None:
        self._rows.take()  # first what another process, which compiles the learning, leaves to this one
        self._rows.publish(self._rows.pulls(0.0))
        self(Job(np.zeros(0, np.int64), 0.0, 0))

    @abstractmethod
    def _prepare(self) -> None:
        """Make what the kernel needs beside the batch and the objective."""

    @abstractmethod
    def _predict(self, spans: int, rate: np.float32) -> int:
        """Run the kernel over the batch, and return the number of examples."""

    def _totals(self, examples: int, rate: float) -> tuple[float, float]:
        """The loss and the squared scores, unless they show divergence."""
        loss, squared_scores = tile.read_totals(self._notepad)
        most = _SCORE_LIMIT**2 * self._recipe.typical_targets * examples
        if not squared_scores <= most:  # or is NaN
            lower = setting("alpha", float(f"{min(0.025, rate / 4):.2g}"))
            raise DivergenceError(
                f"Training diverged at a learning rate of {rate:g}: the scores are exploding or not "
                f"finite. Train a new model with a lower {setting('alpha')}, such as {lower}."
            )
        return loss, squared_scores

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

    def _describe_objective(self, noise_offsets: np.ndarray, tiles: int) -> Objective:
        recipe = self._recipe
        starts, nodes, labels = recipe.tree or (None, None, None)
        return Objective(
            nodes=self._rows[NODES],
            row_bytes=4 * recipe.architecture.output_size,
            negative=recipe.negative,
            draws=self._sampler.draws,
            noise_offsets=read_only(noise_offsets),
            path_starts=read_only(starts),
            path_nodes=read_only(nodes, np.int32),
            path_labels=read_only(labels),
            targets=unshared(tiles * tile.TARGETS),
            labels=unshared(tiles + 1),
            upcoming=unshared(tile.TARGETS),
            spares=self._scratch(1 + tile.TARGETS, recipe.architecture.output_size).ctypes.data,
            notepad=self._notepad.ctypes.data,
        )

    def _scratch(self, rows: int, size: int) -> np.ndarray:
        self._kept.append(memory.zeros(rows, scratch_stride.py_func(4 * size) // 4))
        return self._kept[-1]

    def _ones(self, count: int) -> np.ndarray:
        self._kept.append(memory.zeros(count))
        self._kept[-1][:] = 1
        return self._kept[-1]

    def _describe_inputs(self) -> Inputs:
        workload, recipe, corpus = self._workload, self._recipe, self._workload.corpus
        tagged, frozen = recipe.tags is not None, recipe.frozen
        return Inputs(
            documents=self._rows[DOCUMENTS],
            padding=self._rows[PADDING],
            row_bytes=4 * self._size,
            window=workload.window,
            tag_starts=read_only(corpus.tag_starts if tagged else None),
            tag_ids=read_only(corpus.tag_ids if tagged else None, np.int32),
            tag_rows=read_only(workload.tag_rows, np.int32),
            frozen_inputs=DOCUMENTS in frozen or (WORDS in frozen and workload.window > 0),
            frozen_targets=OUTPUTS in frozen or NODES in frozen,
            most_at_once=1 if recipe.is_small else tile.MOST_INPUTS,
            noise_copies=1 + recipe.top_noise_share * max(0, min(recipe.negative, tile.TARGETS) - 1),
            chosen=unshared(GROUP, workload.most_inputs + GROUP),
            lent=unshared(tile.TARGETS + tile.MOST_INPUTS),
            spares=self._scratch(tile.MOST_INPUTS, self._size).ctypes.data,
        )

    def _describe_hidden(self) -> Hidden:
        architecture = self._recipe.architecture
        masks = memory.zeros(strands.STRANDS, self._workload.most_inputs + GROUP, GROUP)
        spread = add_to_rows if architecture.combination == CONCATENATION else mixing.spread_steps
        rows, at_hand = self._scratch(strands.STRANDS * GROUP, architecture.output_size), unshared(GROUP)
        at_hand[:] = rows.ctypes.data
        self._kept.append(at_hand)
        return Hidden(
            combination=_COMBINATIONS[architecture.combination],
            rows=rows.ctypes.data,
            masks=masks,
            weights=masks if self._subwords is None else memory.zeros(*masks.shape),
            shares=memory.zeros(strands.STRANDS, GROUP),
            ones=self._ones(GROUP).ctypes.data,
            at_hand=at_hand.ctypes.data,
            mark_windows=mixing.mark_windows.address(0),
            mix_rows=mixing.mix_rows.address(self._size),
            spread_steps=spread.address(self._size, rated=self._rated),
        )

    def _describe_subwords(self, starts: np.ndarray, rows: np.ndarray) -> subwords.Subwords:
        workload, recipe = self._workload, self._recipe
        ring = 1 << (workload.widest_context + GROUP).bit_length()
        # A held word learns for the length of a job, which a frozen one must not.
        held = 0 if recipe.frozen.keys() & {WORDS, NGRAMS} else self._rows.hot_rows
        most_rows = 1 + int(np.diff(starts).max())
        return subwords.Subwords(
            words=self._rows[WORDS],
            ngrams=self._rows[NGRAMS],
            row_bytes=4 * self._size,
            starts=read_only(starts),
            rows=read_only(rows, np.int32),
            held=held,
            averages=self._scratch(2 * (held + ring), self._size).reshape(held + ring, 2, -1),
            ring_mask=ring - 1,
            listed=unshared(most_rows),
            ones=self._ones(most_rows).ctypes.data,
            sum_rows=sum_rows.address(self._size),
            add_to_rows=add_to_rows.address(self._size, rated=self._rated),
            subtract=subtract.address(self._size),
        )


class EachLearner(WindowLearner):
    """Each input predicts the centre by itself, as in skip-gram."""

    def _prepare(self) -> None:
        self._inputs = self._describe_inputs()
        # Even widths only, since each is a routine to compile.
        widths = (max(2, -(-counting.bit_length() // 2) * 2) for counting in range(1 << tile.TARGETS))
        self._learn_many = np.array(
            [tile.learn_many.address(self._size, rated=self._rated, width=width) for width in widths]
        )

    def _predict(self, spans: int, rate: np.float32) -> int:
        return architectures.each_predicts(
            self._batch, spans, self._inputs, self._subwords, self._objective, rate, self._learn_many
        )


class TogetherLearner(WindowLearner):
    """The inputs predict the centre together, as in CBOW and DM."""

    def repeat(self, pieces: np.ndarray, rates: np.ndarray, seeds: np.ndarray) -> None:
        """A job of these pieces for each rate and seed, in one call. Only for a lone learner."""
        tile.clear_notepad(self._notepad)
        scratch = (self._batch, self._inputs, self._objective, self._hidden, self._singles)
        self._totals(run_passes(self._text, self._sampler, *scratch, pieces, rates, seeds), rates[0])

    def _predict(self, spans: int, rate: np.float32) -> int:
        return architectures.all_predict(
            self._batch,
            spans,
            self._inputs,
            self._subwords,
            self._objective,
            rate,
            self._hidden,
            self._singles,
        )

    def _prepare(self) -> None:
        self._inputs, self._hidden = self._describe_inputs(), self._describe_hidden()
        width = self._recipe.architecture.output_size
        self._singles = architectures.Singles(
            ends=unshared(GROUP),
            score_one=tile.score_one.address(width),
            scores_to_steps=tile.scores_to_steps.address(0),
            step_one=tile.step_one.address(width, rated=self._rated),
        )


class StrandLearner(WindowLearner):
    """The same, where examples from distant parts of a job can share their noise words."""

    @staticmethod
    def suits(workload: WindowWorkload) -> bool:
        recipe = workload.recipe
        if recipe.architecture.combination not in (EACH, MEAN) or recipe.tree or recipe.ngrams:
            return False
        if recipe.frozen.get(OUTPUTS) is True or recipe.negative > _MOST_SHARED_NOISE:
            return False
        return StrandLearner.is_varied_enough(workload)

    @staticmethod
    def is_varied_enough(workload: WindowWorkload) -> bool:
        """The strands do not see each other's steps, so together they must seldom meet on a row."""
        recipe = workload.recipe
        if recipe.is_small:
            return False
        inputs_met = (strands.STRANDS - 1) * GROUP * workload.chance_of_same_input
        return max(inputs_met, GROUP * recipe.negative * recipe.top_noise_share) <= 1

    def _predict(self, spans: int, rate: np.float32) -> int:
        return strands.strands_predict(
            self._batch, spans, self._inputs, self._objective, rate, self._hidden, self._strands
        )

    def _prepare(self) -> None:
        self._inputs, self._hidden = self._describe_inputs(), self._describe_hidden()
        negative = self._recipe.negative
        variant = {"negative": negative, "windows": self._workload.window > 0}
        self._strands = strands.Strands(
            groups=np.zeros((len(self._batch.words) + strands.STRANDS, strands.GROUP_COLUMNS), np.int32),
            states=unshared(strands.STATE_ROWS, strands.STRANDS),
            slots=1 + negative // 2,
            score_shared=shared_noise.score_shared.address(self._size, **variant),
            scores_to_steps=tile.scores_to_steps.address(0),
            step_shared=shared_noise.step_shared.address(self._size, **variant, rated=self._rated),
        )


def plain_learner(workload: WindowWorkload, tables: Tables, touched: Tables, sharers: int) -> WindowLearner:
    """The one that suits the architecture's combination."""
    has_one_input = workload.window == 0 and workload.most_tags <= 1  # the other kernels are faster then
    if workload.recipe.architecture.combination == EACH and not has_one_input:
        return EachLearner(workload, tables, touched, sharers)
    learner = StrandLearner if StrandLearner.suits(workload) else TogetherLearner
    return learner(workload, tables, touched, sharers)


@functools.lru_cache(16)
def _noise_pattern(negative: int, uses: int, gap: int) -> tuple[int, np.ndarray]:
    """How many noise words to draw for each centre, and the objective's `noise_offsets`."""
    if not negative:
        return 0, np.zeros(0, np.int64)
    draws, slots = math.ceil(negative / uses), np.arange(negative)[::-1]
    offsets = slots // draws * gap * draws + slots % draws
    return draws, np.pad(offsets, (1, -(1 + negative) % tile.TARGETS), "edge")


def read_only(array: np.ndarray | None, dtype: type = np.int64) -> np.ndarray:
    """A read-only view: numba would compile a second kernel for a mapped array beside a writable one."""
    view: np.ndarray = np.ascontiguousarray([] if array is None else array, dtype).view()
    view.flags.writeable = False
    return view


def unshared(*shape: int) -> np.ndarray:
    """Scratch integers that share no cache line with another worker's."""
    margin = 16
    return np.zeros(math.prod(shape) + 2 * margin, np.int64)[margin:-margin].reshape(shape)
