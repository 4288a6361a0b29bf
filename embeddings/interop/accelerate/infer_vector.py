"""gensim's infer_vector, on our kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from embeddings.errors import EmbeddingsError, StateError
from embeddings.interop.accelerate.view import memo_of
from embeddings.models.settings import check_setting
from embeddings.training.schedule import Schedule
from embeddings.training.tables import DOCUMENTS
from embeddings.training.windows.frozen_tables import Passes


def infer_vector(
    original: Callable[..., np.ndarray],
    model: Any,
    doc_words: Any,
    alpha: float | None = None,
    min_alpha: float | None = None,
    epochs: int | None = None,
) -> np.ndarray:
    if not isinstance(doc_words, str):  # which gensim refuses
        doc_words = list(doc_words)
        try:
            vector = _infer(model, doc_words, {"alpha": alpha, "min_alpha": min_alpha, "epochs": epochs})
            # With nothing to learn from, gensim gives a small random vector, which callers can normalize.
            if vector.any():
                return vector
        except EmbeddingsError as reason:
            memo_of(model).leave_to_gensim("inference", reason)
    return original(model, doc_words, alpha, min_alpha, epochs)


def _infer(model: Any, words: list[Any], given: dict[str, Any]) -> np.ndarray:
    view, rows = memo_of(model).view_of(model, thoroughly=False), model.wv.key_to_index
    alpha, min_alpha, epochs = (check_setting(name, given[name] or getattr(model, name)) for name in given)
    ids = [rows[word] for word in words if word in rows]
    if ids and not 0 <= min(ids) <= max(ids) < len(view.recipe.counts):  # kernels check no bounds
        raise StateError("Its key_to_index names rows that it does not have.")
    tables = view.tables(model, writing=False, without=DOCUMENTS)
    passes = Passes(Schedule(alpha, min_alpha), epochs, view.settings.seed)
    vector = view.frozen_model.short(tables, np.array(ids, np.int32), passes)
    if vector is None:
        (corpus,) = view.row_encoder.batches([ids])
        return view.frozen_model.vectors(tables, corpus, passes)[0]
    return vector
