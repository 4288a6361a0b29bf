"""Model.embed: a vector for each new text, from any model."""

from collections.abc import Iterator
from typing import Any

from embeddings._checks import advice, warn
from embeddings.errors import RandomVectorsWarning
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
    state = state_of(model).snapshot()
    if getattr(model, "dbow", False) and not (model.dbow_words or len(state.pretrained_rows)):
        words, without = advice("dbow_words=1", "--dbow-words"), advice("weighting", "--weighting")
        message = f"The word vectors are random: DBOW trains them only with {words}. Leave out {without}."
        warn(message, RandomVectorsWarning)
    return Averager(state.wv, weighting, subwords).batches(texts, state.pipeline)
