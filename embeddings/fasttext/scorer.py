"""Running the kernels for one model, from any number of threads."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from embeddings.fasttext.tables import dictionary_of, empty_slots, output_layer_of, weights_of
from embeddings.io.vector_files.fasttext_classifier import ClassifierFile, matrix_rows
from embeddings.io.vector_files.vector_input import cut_short
from embeddings.kernels.fasttext.labels import EVERY_LABEL, LabelRoom, label_room
from embeddings.kernels.fasttext.predict import (
    IN_DOUBT,
    NO_ROWS,
    Predictions,
    Workspace,
    predict_from_mean,
    predict_texts,
)
from embeddings.kernels.fasttext.sums import TOKEN_BLOCK, Memo, block_room, sum_rows
from embeddings.kernels.fasttext.tokens import PADDING, list_text_rows, list_word_ngrams, room_for
from embeddings.training.tables import zeros

_USUAL_BYTES = 1 << 17  # a longer text gets scratch arrays for the one call
_MEMO_BYTES, _MEMO_WORDS = 1 << 25, 1 << 18  # the most for each thread
_BLOCK_NUMBERS = 1 << 18


class Desk(NamedTuple):
    """What one thread at a time works with."""

    run: Callable[..., int]
    space: Workspace
    # For a single text. Python reads and writes single numbers quicker through the views.
    starts: np.ndarray
    out: Predictions
    views: tuple[memoryview, memoryview, memoryview, np.ndarray]


class TextScorer:
    """Texts are bytes here, with their line ends written as tokens. k is at most the number of labels."""

    def __init__(self, model: ClassifierFile, name: str) -> None:
        self.model, self.name = model, name
        self._dictionary, self._layer = dictionary_of(model.head), output_layer_of(model)
        self._weights = weights_of(model, self._layer, name)
        # A thread takes a desk and puts it back. That needs no lock, so a fork cannot find one held.
        self._free_desks: list[Desk] = []

    def predict_one(
        self, text: bytes, k: int, threshold: float, dtype: np.dtype
    ) -> tuple[list[int], np.ndarray]:
        """The labels' numbers, and their probabilities as `dtype`."""
        run, space, starts, out, (bounds, counts, labels, probabilities) = desk = self._take_desk()
        bounds[1] = length = len(text)
        if length > _USUAL_BYTES:
            space = space._replace(text_room=room_for(self._dictionary, length))
        if run(self._dictionary, self._weights, space, text + PADDING, starts, k, threshold, out):
            self._settle(text, k, threshold, space.label_room, out, 0)
        found = 0 if counts[0] == NO_ROWS else counts[0]
        result = labels[:found].tolist(), probabilities[:found].astype(dtype)
        self._free_desks.append(desk)
        return result

    def predict_many(self, texts: list[bytes], ending: bytes, k: int, threshold: float) -> Predictions:
        """`ending` follows each text."""
        run, space, *_ = desk = self._take_desk()
        starts = np.zeros(len(texts) + 1, np.int64)
        starts[1:] = np.fromiter(map(len, texts), np.int64, len(texts)) + len(ending)
        if (longest := int(starts.max())) > _USUAL_BYTES:
            space = space._replace(text_room=room_for(self._dictionary, longest))
        data, out = ending.join([*texts, PADDING]), self._predictions(len(texts), k)
        if run(self._dictionary, self._weights, space, data, starts.cumsum(), k, threshold, out):
            for place in np.flatnonzero(out.found == IN_DOUBT).tolist():
                self._settle(texts[place] + ending, k, threshold, space.label_room, out, place)
        self._free_desks.append(desk)
        return out

    def text_rows(self, text: bytes) -> np.ndarray:
        room = room_for(self._dictionary, len(text))
        return room.rows[: list_text_rows(self._dictionary, text + PADDING, room)]

    def ngram_rows(self, word: bytes) -> np.ndarray:
        room = room_for(self._dictionary, len(word))
        return room.rows[: list_word_ngrams(self._dictionary, word, room)]

    def mean_of(self, rows: np.ndarray) -> np.ndarray:
        """Added up in fastText's order, and so with its rounding."""
        inputs, total = self.model.inputs, np.zeros(self.model.head.settings.size, np.float32)
        if isinstance(inputs, np.ndarray):
            sum_rows(inputs, rows, total)
        elif self._weights and not self._weights.is_logits:
            sum_rows(self._weights.table, rows, total)
        else:
            step = max(1, _BLOCK_NUMBERS // len(total))
            for start in range(0, len(rows), step):
                with np.errstate(all="ignore"):
                    decoded = np.ascontiguousarray(matrix_rows(inputs, rows[start : start + step]))
                sum_rows(decoded, np.arange(len(decoded), dtype=np.uint32), total)
        return total * np.float32(1 / max(1, len(rows)))

    def _settle(
        self, text: bytes, k: int, threshold: float, room: LabelRoom, out: Predictions, place: int
    ) -> None:
        """Predict again for a text that is in doubt, by the slow way that rounds as fastText does."""
        if not len(rows := self.text_rows(text)):
            out.found[place] = NO_ROWS
            return
        logits, results = np.empty_like(self._layer.norms), (out.labels[place], out.probabilities[place])
        out.found[place] = predict_from_mean(
            self._layer, self.mean_of(rows), logits, room, k, threshold, *results
        )
        if out.found[place] == IN_DOUBT:
            raise cut_short(self.name, "its numbers are so large that their sums overflow")

    def _predictions(self, count: int, k: int) -> Predictions:
        shape = count, self.model.head.label_count if k == EVERY_LABEL else k
        return Predictions(np.empty(count, np.int64), np.empty(shape, np.int32), np.empty(shape, np.float32))

    def _take_desk(self) -> Desk:
        try:
            return self._free_desks.pop()
        except IndexError:
            return self._new_desk()

    def _new_desk(self) -> Desk:
        space = self._new_workspace(self._weights.table.shape[1] if self._weights else 1)
        starts, out = np.zeros(2, np.int64), self._predictions(1, EVERY_LABEL)
        views = starts.data, out.found.data, out.labels[0].data, out.probabilities[0]
        if self._weights is None:
            return Desk(_doubt_all, space, starts, out, views)
        # Calling the compiled code itself spares working out the arguments' types for each text.
        example = self._dictionary, self._weights, space, b"", starts, 1, 0.0, out
        return Desk(_compiled(tuple(map(numba.typeof, example))), space, starts, out, views)

    def _new_workspace(self, width: int) -> Workspace:
        words = min(_MEMO_WORDS, _MEMO_BYTES // (32 + 4 * width))
        count = (1 << max(1, words).bit_length() - 1) + TOKEN_BLOCK if self._dictionary.max_n else 0
        return Workspace(
            Memo(empty_slots(count), zeros(count, width)),
            room_for(self._dictionary, _USUAL_BYTES),
            block_room(),
            label_room(self.model.head.label_count),
            np.empty(width, np.float32),
        )


@functools.cache
def _compiled(types: tuple[Any, ...]) -> Callable[..., int]:
    return predict_texts.compile(types)


def _doubt_all(*arguments: Any) -> int:
    """In place of the quick kernel, for a model that has no table for it."""
    arguments[-1].found[:] = IN_DOUBT
    return 1
