"""What gives an index its vectors: our own vectors or model, of which it keeps a copy, or any embed()."""

import copy
import io
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from embeddings._types import TextsLike
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import InputError, WrongTypeError
from embeddings.models.base import Model
from embeddings.models.index.documents import Lists
from embeddings.models.inspection import infers, kind_of, word_vectors
from embeddings.models.kinds import KINDS
from embeddings.scoring.neighbours.cosines import unit
from embeddings.text.pipeline import Pipeline, pack_pipeline
from embeddings.vectors.averaging import Averager, stacked
from embeddings.vectors.keyed import KeyedVectors, unpack_vectors
from embeddings.vectors.packing import pack_vectors

_PREFIX = "encoder."


class CanEmbed(Protocol):
    def embed(self, texts: list[str], /) -> Any:
        """A row of numbers for each text."""


def kept(encoder: CanEmbed) -> Any:
    """A copy of what is ours: after more training, its vectors would no longer match the documents'."""
    if isinstance(encoder, type):
        raise WrongTypeError(f"encoder is the class {encoder.__name__}. Give a trained one, or leave it out.")
    if not callable(getattr(encoder, "embed", None)):
        raise WrongTypeError(
            f"encoder needs a method embed(texts), which {encoder!r:.60} lacks. For a file, give "
            "embeddings.load(path), and for a function, types.SimpleNamespace(embed=function)."
        )
    if not is_ours(encoder):
        return encoder
    return copy.deepcopy(encoder if infers(encoder) else word_vectors(encoder))


def is_ours(encoder: object) -> bool:
    """A program's subclass is not, if it embeds in a way of its own."""
    return getattr(type(encoder), "embed", None) in (Model.embed, KeyedVectors.embed)


def unit_vectors(encoder: Any, texts: TextsLike | EncodedCorpus, is_blank: np.ndarray) -> np.ndarray:
    """A text that `is_blank` gets zeros, whatever the encoder makes of it."""
    if is_ours(encoder) and isinstance(encoder, KeyedVectors):
        batches = Averager(encoder, None, subwords=True).quiet_batches(texts)
        return stacked(((None, unit(vectors)) for _, vectors in batches), encoder.vector_size)
    given = encoder.embed(texts)
    try:
        vectors = np.array(given, np.float32)
    except (TypeError, ValueError):
        vectors = np.zeros(0, np.float32)
    if vectors.ndim != 2 or len(vectors) != len(is_blank) or not vectors.shape[1]:
        raise InputError(
            f"The encoder's embed() gave {given!r:.60} for {len(is_blank):,} texts. It has to give a row of "
            "numbers for each, all of one length."
        )
    vectors[is_blank] = 0
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        text = texts[is_finite.argmin()] if isinstance(texts, list) else "a text"
        raise InputError(f"The encoder's embed() gave NaN or infinity for {text!r:.60}. Have it give zeros.")
    return unit(vectors)


def vectors_of_texts(encoder: CanEmbed, texts: Lists, is_blank: np.ndarray) -> np.ndarray:
    vectors, done = None, 0
    for batch in texts.batches():
        rows = unit_vectors(encoder, batch, is_blank[done : done + len(batch)])
        vectors = np.empty((len(is_blank), rows.shape[1]), np.float32) if vectors is None else vectors
        vectors[done : (done := done + len(batch))] = of_width(rows, vectors.shape[1])
    assert vectors is not None
    return vectors


def of_width(vectors: np.ndarray, width: int) -> np.ndarray:
    if vectors.shape[1] != width:
        raise InputError(
            f"The encoder gave vectors of {vectors.shape[1]:,} dimensions, and the index holds vectors of "
            f"{width:,}. Use the encoder that it was built with, or build it again."
        )
    return vectors


def pack_encoder(encoder: CanEmbed | None) -> tuple[dict[str, Any] | None, dict[str, np.ndarray]]:
    """Nothing for another program's, which only that program could save."""
    if is_ours(encoder) and isinstance(encoder, KeyedVectors):
        vectors, tensors = pack_vectors(encoder, "wv", ignore=None)
        pipeline, phrases = pack_pipeline(encoder.pipeline)
        metadata, tensors = {"kind": "KeyedVectors", "wv": vectors, "pipeline": pipeline}, tensors | phrases
    elif is_ours(encoder) and isinstance(encoder, Model):
        encoder.save(file := io.BytesIO())
        metadata, tensors = (
            {"kind": kind_of(encoder).name},
            {"file": np.frombuffer(file.getbuffer(), np.uint8)},
        )
    else:
        return None, {}
    return metadata, {_PREFIX + name: tensor for name, tensor in tensors.items()}


def unpack_encoder(metadata: Mapping[str, Any] | None, tensors: Mapping[str, np.ndarray]) -> CanEmbed | None:
    if metadata is None:
        return None
    own = {name.removeprefix(_PREFIX): tensor for name, tensor in tensors.items() if name.startswith(_PREFIX)}
    if metadata["kind"] in KINDS:
        model = KINDS[metadata["kind"]].model_class().load(io.BytesIO(own["file"].data))
        model.workers = None  # this machine's, and not those of the one that trained
        return model
    vectors = unpack_vectors("wv", metadata, own)
    vectors.pipeline = metadata["pipeline"] and Pipeline.from_data(metadata["pipeline"], own)
    return vectors
