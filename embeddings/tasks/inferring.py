"""Vectors for new texts, streamed to a file with their tags and the model's nearest ones."""

import contextlib
import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from embeddings._messages import counted
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.inputs import input_of
from embeddings.corpus.lexicon import joined_tags
from embeddings.errors import InputError
from embeddings.io.tables.table_writer import Columns, array_writer, prediction_writer
from embeddings.models.base import Model
from embeddings.models.dense.text_vectors import TextVectors
from embeddings.models.doc2vec import nearest_tags
from embeddings.models.inspection import embedded_batches
from embeddings.scoring.devices.choosing import open_device
from embeddings.tasks.querying import chosen_vectors
from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)

_LOG_SECONDS = 10


def is_array_file(output: str | None) -> bool:
    return Path(output or "").suffix.lower() == ".npy"


def write_vectors(
    model: Model | KeyedVectors,
    corpus: Corpus,
    output: str | None,
    *,
    weighting: str | None,
    tags: Sequence[str] | None,
    nearest: int | None,
    no_vectors: bool,
    device: str,
    json: bool,
    **settings: float | None,
) -> None:
    """The keywords are the flags of `embeddings infer`, and `settings` those of inference."""
    record = TextVectors(model, weighting, texts=corpus).record(**settings) if output else None
    count, due, is_array = 0, time.monotonic() + _LOG_SECONDS, is_array_file(output)
    with contextlib.ExitStack() as stack:
        # An array holds only numbers, so its tags and labels go to standard output.
        write = stack.enter_context(prediction_writer(None if is_array else output, json, record))
        append = is_array and stack.enter_context(array_writer(str(output), model.vector_size, record))
        for own_tags, vectors in embedded_batches(model, corpus, weighting, subwords=True, **settings):
            if not count:  # the first batch settles these for the whole stream
                has_tags = tags or any(own_tags or ())
                if nearest:
                    device = open_device(device, vectors.size * len(chosen_vectors(model, True))).name
            columns = [("tag", list(map(joined_tags, own_tags or [()] * len(vectors))))] if has_tags else []
            columns += _nearest(model, vectors, nearest, device) if nearest else []
            if append:
                append(vectors)
            if not is_array or tags or nearest:
                write(columns if is_array or no_vectors else [*columns, ("vector", vectors)])
            count += len(vectors)
            if time.monotonic() > due:
                due = time.monotonic() + _LOG_SECONDS
                logger.info("Inferred %s documents so far.", f"{count:,}")
        if not count:
            raise InputError(f"There are no documents in {input_of(corpus).source!s:.300}.")
    logger.info("Inferred %s.", counted(count, "document"))


def _nearest(model: Model | KeyedVectors, vectors: np.ndarray, topn: int, device: str) -> Columns:
    found = nearest_tags(model, vectors, topn, device)
    columns: Columns = []
    for rank in range(min(topn, len(chosen_vectors(model, True)))):
        tags, cosines = zip(*(pairs[rank] if pairs else (None, math.nan) for pairs in found), strict=True)
        columns.append((f"label_{rank + 1}", list(tags)))
        columns.append((f"similarity_{rank + 1}", np.array(cosines, np.float32)))
    return columns
