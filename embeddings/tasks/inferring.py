"""Vectors for new texts, streamed with the columns to write beside them."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from embeddings.io.tables.table_writer import Columns
from embeddings.models.dense.origins import shared_tags
from embeddings.models.dense.text_vectors import TextVectors
from embeddings.models.embedding import embedded_batches
from embeddings.models.inference import nearest_tags
from embeddings.scoring.devices.choosing import open_device

logger = logging.getLogger(__name__)

_LOG_SECONDS = 10


def inferred_rows(
    model: Any,
    corpus: Any,
    weighting: str | None,
    has_tags: bool,
    nearest: int | None,
    device: str,
    **settings: Any,
) -> Iterator[tuple[Columns, np.ndarray]]:
    """Each batch's own tags and `nearest` tags of the model, and its vectors."""
    count, due = 0, time.monotonic() + _LOG_SECONDS
    for tags, vectors in embedded_batches(model, corpus, weighting, **settings):
        if not count:  # the first batch settles these for the whole stream
            has_tags = has_tags or any(tags or ())
            if nearest:
                device = open_device(device, len(vectors) * model.dv.vectors.size).name
        columns = [("tag", list(map(joined_tags, tags or [()] * len(vectors))))] if has_tags else []
        yield columns + (_nearest(model, vectors, nearest, device) if nearest else []), vectors
        count += len(vectors)
        if time.monotonic() > due:
            due = time.monotonic() + _LOG_SECONDS
            logger.info("Inferred %s documents so far.", f"{count:,}")


def record_of(model: Any, corpus: Any, weighting: str | None, **settings: Any) -> dict[str, Any]:
    """How the vectors are made, for whatever is later fitted on them or scores them."""
    return TextVectors.for_texts(model, weighting, corpus).describe(**settings) | {"tags": shared_tags(model)}


def joined_tags(tags: Sequence[Any]) -> Any:
    return tags[0] if len(tags) == 1 else "|".join(map(str, tags))


def _nearest(model: Any, vectors: np.ndarray, topn: int, device: str) -> Columns:
    found = nearest_tags(model, vectors, topn, device)
    columns: Columns = []
    for rank in range(min(topn, len(model.dv))):
        tags, cosines = zip(*(pairs[rank] if pairs else (None, math.nan) for pairs in found), strict=True)
        columns.append((f"label_{rank + 1}", list(tags)))
        columns.append((f"similarity_{rank + 1}", np.array(cosines, np.float32)))
    return columns
