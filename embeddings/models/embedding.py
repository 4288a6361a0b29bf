"""Model.embed: a vector for each new text, from any model."""

from collections.abc import Iterator
from typing import Any

from embeddings.models.state import state_of
from embeddings.vectors.averaging import Averager, Embedded
from embeddings.vectors.keyed import KeyedVectors


def infers(model: Any, weighting: str | None) -> bool:
    """Whether a text's vector is inferred, and is no mean of its words'."""
    return weighting is None and hasattr(model, "infer_vectors")


def embedded_batches(
    model: Any, texts: Any, weighting: str | None, subwords: bool = True, **settings: Any
) -> Iterator[Embedded]:
    """What `embed` stacks, for a model or for vectors. `settings` are those of inference."""
    if isinstance(model, KeyedVectors):
        return Averager(model, weighting, subwords).batches(texts)
    if infers(model, weighting):
        from embeddings.models.inference import infer_texts  # which word models never load

        return infer_texts(model, texts, **settings)
    return Averager(state_of(model).snapshot().wv, weighting, subwords).batches(texts)
