"""Texts as a dense model's rows: made by `embed`, in the same way when predicting as when fitting."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import embeddings
from embeddings._checks import one_of
from embeddings._messages import advice, warn
from embeddings.corpus.encoder import input_of
from embeddings.corpus.reading import Readable
from embeddings.corpus.sources.files import Saved
from embeddings.errors import BlankDocumentWarning, InputError, WrongTypeError
from embeddings.models.dense.early_fits import early_difference, early_reader, is_early
from embeddings.models.dense.signature import difference, pipeline_digest, signature_of
from embeddings.text.pipeline import Pipeline, have_same_steps
from embeddings.text.tokenizers import Whitespace

_AS_TOKENS = Pipeline([Whitespace()])  # what pretokenized=True stands for


@dataclass
class TextVectors:
    """`model` is a model or word vectors, and `weighting` and `subwords` are its embed's.

    `named` is the pipeline of the corpus, where that has one of its own.
    """

    model: Any
    weighting: str | None
    pretokenized: bool = False
    subwords: bool = True
    named: Pipeline | None = None

    def __post_init__(self) -> None:
        from embeddings.vectors.averaging import WEIGHTINGS  # scoring numbers never loads numba

        if not hasattr(self.model, "embed"):
            raise WrongTypeError(
                f"embeddings must be a model or KeyedVectors, not {self.model!r:.60}. "
                "For a file, give embeddings.load(path)."
            )
        one_of("weighting", self.weighting, (*WEIGHTINGS, None))
        self._reader, self._blank = self.model, 0
        if self.weighting is None and not hasattr(self.model, "infer_vectors"):
            self.weighting = "sif"  # spelled out, since it is saved

    @classmethod
    def for_texts(cls, model: Any, weighting: str | None, texts: Any) -> Self:
        named = _named_by(texts)
        return cls(model, weighting, named == _AS_TOKENS, named=named)

    @classmethod
    def as_fitted(cls, model: Any, origin: dict[str, Any], name: str, fitted: str, texts: Any = None) -> Self:
        """From what `describe` gave, ready for `texts`. The names are for messages."""
        # The first release knew inference, and plain means of known words.
        weighting = origin.get("weighting", None if hasattr(model, "infer_vectors") else "mean")
        found = cls(model, weighting, origin["pretokenized"], "weighting" in origin, _named_by(texts))
        if found.weighting != weighting:
            change: str | None = "no paragraph vectors"
        elif is_early(origin):
            change = early_difference(model, weighting, origin)
            found._reader = early_reader(model, weighting, origin, found.named)
        else:
            change = difference(signature_of(model, weighting), origin["signature"])
        if change:
            raise InputError(
                f"{name} is not the model that {fitted} was fitted through, or has changed since: it has "
                f"{change}, so the results would mean nothing. Use that model as it was, or fit again."
            )
        if is_early(origin) or found.named == _AS_TOKENS:  # tokens are taken on trust, as lists of them are
            return found
        found.pretokenized &= not _is_text_corpus(texts)
        if not found._tokenize_as(origin["pipeline"]):
            raise InputError(
                f"{name} would tokenize these texts otherwise than those that {fitted} was fitted on. Use "
                "a model that has the fit's pipeline"
                + advice(", or give the Corpus the pipeline or pretokenized=True that it had.", ".")
            )
        return found

    def describe(self, **settings: Any) -> dict[str, Any]:
        """What a fitted model keeps, to make its rows again and to know the model that made them."""
        return {
            "weighting": self.weighting,
            "pretokenized": self.pretokenized,
            "signature": signature_of(self.model, self.weighting, **settings),
            "pipeline": self._pipeline_digest(),
        }

    def matrix(self, texts: Any) -> np.ndarray:
        if self.pretokenized and not isinstance(texts, Readable):
            texts = embeddings.Corpus.from_texts(texts, pretokenized=True)
        return self._reader.embed(texts, self.weighting, subwords=self.subwords)

    def __call__(self, cells: Sequence[Any]) -> np.ndarray:
        """For one of a file's batches, which are read as a Corpus would read them."""
        return self.of_part(embeddings.Corpus.from_texts(cells, pretokenized=self.pretokenized))

    def of_part(self, corpus: Any) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BlankDocumentWarning)  # said once, for all batches
            vectors = self._reader.embed(corpus, self.weighting, subwords=self.subwords)
        self._blank += int((~vectors.any(axis=1)).sum())
        return vectors

    def warn_of_empty_texts(self) -> None:
        if self._blank:
            warn(f"{self._blank:,} texts have no word that the model knows, and give no result.")

    def _pipeline_digest(self) -> str | None:
        """None where the keys decide."""
        own, named = self.model.pipeline, _AS_TOKENS if self.pretokenized else self.named
        is_own = named is None or (own is not None and have_same_steps(named, own))  # it adds its phrases
        return pipeline_digest(own if is_own else named)

    def _tokenize_as(self, digest: str | None) -> bool:
        """Whether it can. Most vector files drop the pipeline, but the default one needs no file."""
        if self._pipeline_digest() == digest:
            return True
        for pipeline in (
            (None, Pipeline()) if self.weighting and not (self.named or self.pretokenized) else ()
        ):
            if pipeline_digest(pipeline) == digest:
                self._reader = copy.copy(getattr(self.model, "wv", self.model))
                self._reader.pipeline = pipeline
                return True
        return False


def _named_by(texts: Any) -> Pipeline | None:
    return input_of(texts).settings.pipeline if isinstance(texts, Readable) else None


def _is_text_corpus(texts: Any) -> bool:
    """Whether it has yet to be tokenized."""
    taken = input_of(texts) if isinstance(texts, Readable) else None
    return taken is not None and taken.settings.is_raw and not isinstance(taken.source, Saved)


def looks_like_texts(X: Any) -> bool:
    """For input that has failed as a matrix."""
    first = X
    for _ in range(2):
        if isinstance(first, list | tuple) or getattr(first, "ndim", 0) == 1:
            first = next(iter(first), None)
    return (isinstance(first, str) and first is not X) or isinstance(X, embeddings.Corpus)
