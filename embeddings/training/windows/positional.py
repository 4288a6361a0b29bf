"""The tables and the learner of PositionalCBOW."""

import numpy as np

from embeddings.kernels.learn import positional, tile
from embeddings.kernels.learn.mixing import GROUP
from embeddings.kernels.learn.rows import add_to_rows, sum_rows
from embeddings.training import tables as memory
from embeddings.training.tables import WORDS, TableSpec
from embeddings.training.windows.learners import WindowLearner, read_only, unshared

POSITIONS = "positions"
WEIGHTED = "weighted"  # a combination of inputs: by their positions


def _favour_near_words(rows: np.ndarray) -> None:
    weights = np.abs(np.r_[-len(rows) // 2 : 0, 1 : len(rows) // 2 + 1]) ** -0.5
    rows[:] = (weights / weights.mean())[:, None]


# The vectors are made from these and the outputs, so the input rows are the model's own.
CONTEXT_TABLE = TableSpec(WORDS, "words", None, "input_rows", "input_rows", 1, WORDS, has_hot_rows=True)
# A row for each place in the window.
POSITION_TABLE = TableSpec(
    POSITIONS, 0, None, "position_weights", "position_weights", fill=_favour_near_words
)


class PositionalLearner(WindowLearner):
    _NOISE_USES = 11  # with its two or three tiles, fresh rows would be most of its time

    def _predict(self, spans: int, rate: np.float32) -> int:
        return positional.positions_predict(self._batch, spans, self._stretch, self._objective, rate)

    def _prepare(self) -> None:
        recipe, window = self._recipe, self._workload.window
        size, rows = self._size, positional.scratch_rows(window)
        words, hidden, gradients = (self._scratch(rows, size).ctypes.data for _ in range(3))
        self._stretch = positional.Stretch(
            positions=self._rows[POSITIONS],
            window=window,
            row_bytes=4 * size,
            words=words,
            hidden=hidden,
            gradients=gradients,
            pending=memory.zeros(2 * window, size),
            ones=self._ones(rows),
            shares=self._ones(rows),
            ends=unshared(GROUP),
            seen=np.zeros(positional.TALLIES, np.int32),
            rates=read_only(recipe.rates_of_rows, np.float32),
            sum_rows=sum_rows.address(size),
            convolve=positional.convolve.address(size),
            score_one=tile.score_one.address(size),
            scores_to_steps=tile.scores_to_steps.address(0, odds=max(1, recipe.negative)),
            step_one=tile.step_one.address(size, rated=True, fetched=tile.TARGETS),
            step_positions=positional.step_positions.address(size),
            add_to_rows=add_to_rows.address(size, rated=True),
        )
