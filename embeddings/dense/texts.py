"""Texts as a dense model's rows: made by `embed`, in the same way when predicting as when fitting."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import embeddings
from embeddings._checks import advice, warn
from embeddings.errors import BlankDocumentWarning, InputError, WrongTypeError

_INT8_ROUNDING = 1 / 100  # of a row's largest number: half a step, and as much again from the row's scale


@dataclass
class TextVectors:
    """`model` is a model or word vectors, and `weighting` and `subwords` are its embed's."""

    model: Any
    weighting: str | None
    pretokenized: bool = False
    subwords: bool = True

    def __post_init__(self) -> None:
        if not hasattr(self.model, "embed"):
            raise WrongTypeError(
                f"embeddings must be a model or KeyedVectors, not {self.model!r:.60}. "
                "For a file, give embeddings.load(path)."
            )
        self._words, self._blank = getattr(self.model, "wv", self.model), 0
        if self.weighting is None and not hasattr(self.model, "infer_vectors"):
            self.weighting = "sif"  # spelled out, since it is saved

    @classmethod
    def as_fitted(cls, model: Any, origin: dict[str, Any], name: str, fitted: str) -> Self:
        """From what `describe` gave. The names are for messages."""
        if "weighting" in origin:
            found = cls(model, origin["weighting"], origin["pretokenized"])
        else:  # the first release knew plain means, of known words
            found = cls(model, plain_weighting(model), origin["pretokenized"], subwords=False)
        own, mend = found.describe(), f"Give that one with {advice('embeddings=', '--embeddings')}"
        if not found._has_signature(origin["signature"]):
            raise InputError(
                f"{name} is not the model that {fitted} was fitted through, so predictions "
                f"would mean nothing. {mend}, or fit again."
            )
        if own["counts"] != origin.get("counts", own["counts"]):
            raise InputError(
                f"{name} has other word counts than the model that {fitted} was fitted through, and the "
                f"weighting follows from them. {mend}, or fit again."
            )
        if own["pipeline"] != origin.get("pipeline", own["pipeline"]):
            warn(f"{name} tokenizes by {own['pipeline']}, and the fit did by {origin['pipeline']}.")
        return found

    def describe(self) -> dict[str, Any]:
        """What a fitted model keeps, to make its rows again and to know the model that made them."""
        counts = self._words.expandos.get("count", ())[:2] if self.weighting == "sif" else ()
        pipeline = getattr(self.model, "pipeline", None) or embeddings.Pipeline()
        return {
            "weighting": self.weighting,
            "pretokenized": self.pretokenized,
            "signature": self._signature(),
            "counts": list(map(int, counts)),
            "pipeline": None if self.pretokenized else repr(pipeline),
        }

    def matrix(self, texts: Any) -> np.ndarray:
        if self.pretokenized and not isinstance(texts, embeddings.Corpus):
            texts = embeddings.Corpus.from_texts(texts, pretokenized=True)
        return self.model.embed(texts, self.weighting, subwords=self.subwords)

    def __call__(self, cells: Sequence[Any]) -> np.ndarray:
        """For one of a file's batches, which are read as a Corpus would read them."""
        return self.of_part(embeddings.Corpus.from_texts(cells, pretokenized=self.pretokenized))

    def of_part(self, corpus: Any) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BlankDocumentWarning)  # said once, for all batches
            vectors = self.model.embed(corpus, self.weighting, subwords=self.subwords)
        self._blank += int((~vectors.any(axis=1)).sum())
        return vectors

    def warn_of_empty_texts(self) -> None:
        if self._blank:
            warn(f"{self._blank:,} texts have no word that the model knows, and count as zeros.")

    def _signature(self) -> list[float]:
        """A few numbers that tell this model from another, whichever file format holds it."""
        numbers = []
        for vectors in (self._words, *([self.model.dv] if self.weighting is None else [])):
            first = _first_rows(vectors)
            numbers += [len(vectors.key_to_index), first.shape[1], *first[:, :8].ravel().tolist()]
        return numbers

    def _has_signature(self, signature: list[float]) -> bool:
        """Word vectors that were saved as float16 or int8 pass for their original."""
        own, largest = self._signature(), np.abs(_first_rows(self._words)).max(initial=0)
        slack = 1e-4 + (_INT8_ROUNDING * largest if self.weighting else 0)
        return len(own) == len(signature) and np.allclose(own, signature, rtol=0, atol=slack)


def plain_weighting(model: Any) -> str | None:
    """What `embeddings fit` has always used unless told otherwise: inference, or else the plain mean."""
    return None if hasattr(model, "infer_vectors") else "mean"


def _first_rows(vectors: Any) -> np.ndarray:
    return vectors[vectors.index_to_key[: min(2, len(vectors.key_to_index))]]


def looks_like_texts(X: Any) -> bool:
    """For input that has failed as a matrix."""
    first = X
    for _ in range(2):
        if isinstance(first, list | tuple) or getattr(first, "ndim", 0) == 1:
            first = next(iter(first), None)
    return (isinstance(first, str) and first is not X) or isinstance(X, embeddings.Corpus)
