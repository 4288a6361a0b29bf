"""A model's hit rate on the last items of documents, beside that of recommending what is popular."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from embeddings._checks import one_of, whole_number
from embeddings._messages import advice, setting
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.last_item_holdout import document_blocks
from embeddings.errors import InputError
from embeddings.models.predicting import OutputLayer
from embeddings.models.settings import Settings
from embeddings.models.state import ModelState, state_of
from embeddings.models.training_input import rows_of
from embeddings.scoring.devices.choosing import check_device
from embeddings.scoring.neighbours.exact import largest_products
from embeddings.scoring.neighbours.row_filters import RowFilter
from embeddings.vectors.evaluation.last_items import Cases, LastItems
from embeddings.vectors.storage import storage_of

logger = logging.getLogger(__name__)


def score_last_items(model: object, documents: Any, topn: int, repeats: bool, device: str) -> dict[str, Any]:
    rule = LastItems(whole_number("topn", topn, 1), bool(one_of("repeats", repeats, (False, True))))
    check_device(device)
    layer = recommending_layer(state_of(model), Settings.of(model))
    trial = HitRate(layer.state, encode(documents, pipeline=layer.state.pipeline), rule)
    advise_on_settings(Settings.of(model))
    counted = {"coverage": trial.known / trial.total, "known": trial.known, "total": trial.total}
    return {
        "measure": f"hit@{rule.topn}",
        "score": trial.of(layer, device),
        "baseline": trial.baseline,
        **counted,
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
            rows, _ = largest_products(
                table, hidden, self._rule.topn, device, RowFilter(None, cases.excluded)
            )
            hits += int((rows == cases.targets[:, None])[cases.lengths > 0].sum())
        return hits / self.total

    def _cases(self) -> Iterator[Cases]:
        for ids, lengths in document_blocks(self._corpus):
            yield self._rule.cases(self._rows[ids], lengths)
