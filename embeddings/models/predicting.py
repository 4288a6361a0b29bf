"""Predicting a word from its context, by the output layer."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import setting, warn
from embeddings._types import Key
from embeddings.corpus.arrays import offsets_of
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import Readable
from embeddings.errors import BlankDocumentWarning, StateError
from embeddings.io.tables.matrices import as_matrix, finite_rows
from embeddings.models.settings import Settings
from embeddings.models.state import ModelState, state_of
from embeddings.models.window_state import WindowState
from embeddings.scoring.devices.choosing import check_device, open_device
from embeddings.scoring.neighbours.exact import Neighbours, largest_products, without_empty_columns
from embeddings.scoring.neighbours.softmax import as_probabilities
from embeddings.training.tables import OUTPUT_TABLE
from embeddings.training.windows.recipe import CONCATENATION
from embeddings.vectors.key_filters import key_rows, listed, row_filter, row_lists
from embeddings.vectors.storage import storage_of


class OutputLayer:
    """A model as of one moment, as it predicts. `purpose` names the caller in errors."""

    def __init__(self, state: ModelState, settings: Settings, purpose: str) -> None:
        unable = f"{purpose} needs a whole model, with negative sampling and without {setting('dm_concat')}."
        if not isinstance(state, WindowState) or not settings.negative or state.held(OUTPUT_TABLE) is None:
            raise StateError(unable)
        self.state = state = state.followed()
        self.architecture, self._settings = state.architecture(settings), settings
        if self.architecture.combination == CONCATENATION:
            raise StateError(unable)
        state.require_usable()
        self.table = state.table(OUTPUT_TABLE, (len(state.wv), self.architecture.size))

    def hidden_rows(self, rows: np.ndarray, lengths: np.ndarray, all_before: bool = False) -> np.ndarray:
        return self.state.hidden_rows(self._settings, rows, lengths, all_before)

    def checked_table(self) -> np.ndarray:
        return finite_rows(self.table, slice(None), "syn1neg").astype(np.float32, copy=False)


def likeliest_words(model: object, context: Iterable[Key], topn: int) -> Any:
    layer = OutputLayer(state_of(model), Settings.of(model), "predict_output_word")
    storage_of(words := layer.state.wv).require_trained()
    rows = np.array([words.get_index(word, -1) for word in listed(context, "context_words_list")], np.int64)
    if rows.max(initial=-1) < 0:
        return warn("None of the context's words is in the vocabulary.")
    scores = layer.table @ layer.hidden_rows(rows, np.array([len(rows)]))[0]
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()
    best = np.argsort(-chances, kind="stable")[: whole_number("topn", topn, 0)]
    return [(words.index_to_key[row], chances[row]) for row in best]


def likeliest_rows(
    model: object, contexts: Any, topn: int, allowed: Any, exclude: Any, device: str
) -> Neighbours:
    layer = OutputLayer(state_of(model), Settings.of(model), "predict_output_words")
    whole_number("topn", topn, 0)
    check_device(device)
    among = row_filter(layer.state.wv, allowed, exclude)
    hidden, is_blank = _hidden_rows_of(layer, contexts)
    table = layer.checked_table()
    chosen = open_device(device, float(table.size) * len(hidden))
    rows, products = largest_products(table, hidden, topn, chosen, among)
    chances = as_probabilities(table, hidden, products, chosen)
    if is_blank.any():
        rows[is_blank], chances[is_blank] = -1, 0
        warn(
            f"{is_blank.sum():,} of {len(rows):,} contexts, first number {is_blank.argmax():,}, have no word "
            "of the vocabulary. Their rows are -1.",
            BlankDocumentWarning,
        )
    return without_empty_columns((rows, chances))


def _hidden_rows_of(layer: OutputLayer, contexts: Any) -> tuple[np.ndarray, np.ndarray]:
    """And whether each context is without a known word."""
    if isinstance(contexts, np.ndarray) and contexts.dtype.kind == "f":
        given = finite_rows(as_matrix(contexts, "contexts", layer.table.shape[1]), slice(None), "contexts")
        return given.astype(np.float32, copy=False), np.zeros(len(given), bool)
    storage_of(words := layer.state.wv).require_trained()
    if isinstance(contexts, Readable):
        corpus = encode(contexts, pipeline=layer.state.pipeline)
        rows = np.append(key_rows(words, list(corpus.keys), "contexts"), -1)[corpus.ids]  # -1 stays -1
        lengths = np.diff(corpus.sentence_starts[corpus.document_starts])
    else:
        rows, lengths = row_lists(words, listed(contexts, "contexts"), "contexts")
    known = np.diff(offsets_of(rows >= 0)[offsets_of(lengths)])
    return layer.hidden_rows(rows, lengths), known == 0
