"""Predicting a word from its context, by the output layer, and the hit rate of that on last items."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from embeddings._checks import one_of, whole_number
from embeddings._messages import advice, setting, warn
from embeddings._types import CorpusLike, Key
from embeddings.corpus.arrays import offsets_of
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import Readable
from embeddings.corpus.last_item_holdout import document_blocks
from embeddings.errors import BlankDocumentWarning, InputError, StateError
from embeddings.io.tables.matrices import as_matrix, finite_rows
from embeddings.models.settings import Settings
from embeddings.models.state import ModelState, state_of
from embeddings.models.training_input import rows_of
from embeddings.models.window_state import WindowState
from embeddings.scoring.devices.choosing import check_device, open_device
from embeddings.scoring.neighbours.exact import (
    Neighbours,
    as_probabilities,
    largest_products,
    without_empty_columns,
)
from embeddings.scoring.neighbours.row_filters import RowFilter
from embeddings.training.tables import OUTPUT_TABLE
from embeddings.training.windows.recipe import CONCATENATION
from embeddings.vectors.evaluation.last_items import Cases, LastItems
from embeddings.vectors.key_filters import Allowed, Excluded, key_rows, listed, row_filter, row_lists
from embeddings.vectors.storage import storage_of

logger = logging.getLogger(__name__)


class OutputLayer:
    """A model as of one moment, as it predicts. `purpose` names the caller in errors."""

    def __init__(self, state: ModelState, settings: Settings, purpose: str) -> None:
        unable = f"{purpose} needs a whole model, with negative sampling and without {setting('dm_concat')}."
        if not isinstance(state, WindowState):
            raise StateError(
                f"{purpose} needs a model that predicts words, which a {state.kind.name} does not."
            )
        if not settings.negative or state.held(OUTPUT_TABLE) is None:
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


def likeliest_words(model: object, context: Iterable[Key], topn: int) -> list[tuple[Key, float]] | None:
    layer = OutputLayer(state_of(model), Settings.of(model), "predict_output_word")
    storage_of(words := layer.state.wv).require_trained()
    rows = np.array([words.get_index(word, -1) for word in listed(context, "context_words_list")], np.int64)
    if rows.max(initial=-1) < 0:
        warn("None of the context's words is in the vocabulary.")
        return None
    scores = layer.table @ layer.hidden_rows(rows, np.array([len(rows)]))[0]
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()
    best = np.argsort(-chances, kind="stable")[: whole_number("topn", topn, 0)]
    return [(words.index_to_key[row], chances[row]) for row in best]


def likeliest_rows(
    model: object,
    contexts: CorpusLike | np.ndarray,
    topn: int,
    allowed: Allowed,
    exclude: Excluded,
    device: str,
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


def _hidden_rows_of(layer: OutputLayer, contexts: CorpusLike | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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


def score_last_items(
    model: object, documents: CorpusLike, topn: int, repeats: bool, device: str
) -> dict[str, Any]:
    rule = LastItems(whole_number("topn", topn, 1), bool(one_of("repeats", repeats, (False, True))))
    check_device(device)
    layer = recommending_layer(state_of(model), Settings.of(model))
    trial = HitRate(layer.state, encode(documents, pipeline=layer.state.pipeline), rule)
    advise_on_settings(Settings.of(model))
    return {
        "measure": f"hit@{rule.topn}",
        "score": trial.of(layer, device),
        "baseline": trial.baseline,
        "coverage": trial.known / trial.total,
        "known": trial.known,
        "total": trial.total,
    }


def recommending_layer(state: ModelState, settings: Settings) -> OutputLayer:
    layer = OutputLayer(state, settings, "The hit rate")
    if not layer.architecture.trains_words:
        storage_of(layer.state.wv).require_trained()
    return layer


def advise_on_settings(settings: Settings) -> None:
    """Noise that follows the counts, and thinning, both keep an item's frequency out of its score."""
    if settings.ns_exponent > 0 or settings.sample > 0:
        logger.info(
            "This model plays down frequent items, which costs hits. Try training with %s and %s.",
            setting("ns_exponent", 0),
            setting("sample", 0),
        )


def refuse_if_trained_on(state: ModelState, corpus: EncodedCorpus) -> None:
    """It was, if it last counted as many documents and items, and has each item at least as often."""
    sizes = (corpus.document_count, corpus.word_count)
    if not state.train_count or sizes != (state.corpus_count, state.corpus_total_words):
        return
    rows = rows_of(state.wv, corpus.keys)
    if (state.counts()[rows] >= corpus.counts)[rows >= 0].all():
        holding_out = setting("validation", "last-items")
        raise InputError(
            "The model was trained on these very documents, with their last items, so the hit rate would be "
            f"too high. Score other documents, or train a new model with {holding_out}, which holds those "
            "items out."
        )


class HitRate:
    """A trial of one vocabulary on a corpus that has its last items. Making one checks that it can run."""

    def __init__(self, state: ModelState, corpus: EncodedCorpus, rule: LastItems) -> None:
        self._corpus, self._rule = corpus, rule
        self._rows = np.append(rows_of(state.wv, corpus.keys), -1)  # so that -1 stays -1
        self.total = sum(int(np.count_nonzero(lengths > 1)) for _, lengths in document_blocks(corpus))
        if not self.total:
            raise InputError(
                f"None of the {corpus.document_count:,} documents has two items, so there is no last item to "
                f"predict. For a log with an item a row, give {setting('group_by', ...)} and "
                f"{setting('order_by', ...)}."
            )
        popular_hits, hits, self.known = rule.popular_hits(state.counts()), 0, 0
        for cases in self._cases():
            hits, self.known = hits + popular_hits(cases), self.known + len(cases.targets)
        if not self.known:
            repeats = advice(
                "repeats=True, or validation='last-items+repeats'", "--repeats (in train, last-items+repeats)"
            )
            raise InputError(
                f"None of the {self.total:,} last items could be hit: each is new to the model, or a repeat. "
                f"Read the documents as the model's corpus was read, or allow repeats with {repeats}."
            )
        self.baseline = hits / self.total
        refuse_if_trained_on(state, corpus)

    def of(self, layer: OutputLayer, device: str) -> float:
        table, hits = layer.checked_table(), 0
        for cases in self._cases():
            hidden = layer.hidden_rows(*cases.latest(layer.architecture.window or None), all_before=True)
            chosen = open_device(device, float(table.size) * len(hidden))
            rows, _ = largest_products(
                table, hidden, self._rule.topn, chosen, RowFilter(None, cases.excluded)
            )
            hits += int((rows == cases.targets[:, None])[cases.lengths > 0].sum())
        return hits / self.total

    def _cases(self) -> Iterator[Cases]:
        for ids, lengths in document_blocks(self._corpus):
            yield self._rule.cases(self._rows[ids], lengths)
