"""Texts as a dense model's rows: made by `embed`, in the same way when predicting as when fitting."""

import copy
import warnings
from typing import Any, Self

import numpy as np

from embeddings._checks import one_of
from embeddings._messages import advice, counted, warn
from embeddings._migrations import RELEASED_PIPELINE, first_numbers_difference
from embeddings._types import TextsLike
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.inputs import Readable, input_of, listed_texts, written_documents
from embeddings.corpus.sources.files import Saved
from embeddings.errors import BlankDocumentWarning, InputError, WrongTypeError
from embeddings.models.base import Model
from embeddings.models.dense.origins import Origin, difference, tag_checksum
from embeddings.models.dense.signature import pipeline_digest, signature_of
from embeddings.models.inspection import document_vectors, infers, word_vectors
from embeddings.text.pipeline import Pipeline, have_same_steps
from embeddings.text.tokenizers import Whitespace
from embeddings.vectors.averaging import WEIGHTINGS, known_counts, zipf_counts
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.storage import storage_of

AS_TOKENS = Pipeline([Whitespace()])  # what pretokenized=True stands for
_MOST_TAGS = 10_000  # as many as a classifier has classes


class TextVectors:
    """A model's `embed` with one weighting, for `texts` and their like.

    `pipeline` is what the caller would have the texts tokenized by. A corpus names its own.
    """

    def __init__(
        self,
        model: Model | KeyedVectors,
        weighting: str | None,
        pipeline: Pipeline | None = None,
        texts: TextsLike | None = None,
    ) -> None:
        if (words := word_vectors(model)) is None:
            raise WrongTypeError(
                f"Texts need a model or KeyedVectors, not {model!r:.60}. "
                "For a file, give embeddings.load(path)."
            )
        one_of("weighting", weighting, (*WEIGHTINGS, None))
        self._is_raw_corpus = False  # which has yet to be tokenized
        if isinstance(texts, Readable):
            taken = input_of(texts)
            pipeline = taken.settings.pipeline
            self._is_raw_corpus = taken.settings.is_raw and not isinstance(taken.source, Saved)
        self.model, self.pipeline, self._words = model, pipeline, words
        # Spelled out, to be saved.
        self.weighting = None if infers(model, weighting) else weighting or storage_of(words).weighting
        self._embedder = model  # or a copy of its vectors, which tokenizes as a fit did
        self._tokenizer: Pipeline | None = None  # for inference, by a model that cannot be copied so
        self._subwords, self._blank = True, 0

    def as_fitted(self, origin: Origin, name: str, fitted: str) -> Self:
        """Embed as the fit that `describe` gave this origin for, or refuse. The names are for messages."""
        if change := self._difference(origin):
            raise InputError(
                f"{name} is not the model that {fitted} was fitted through, or has changed since: it has "
                f"{change}, so the results would mean nothing. Use that model as it was, or fit again."
            )
        is_trusted = self.pipeline == AS_TOKENS  # as lists of tokens are
        if origin["pretokenized"] and not self._is_raw_corpus:
            self.pipeline = AS_TOKENS
        if "own_pipeline_of" in origin:
            self._read_as_released(origin)
        elif not is_trusted and not self._tokenize_as(origin["pipeline"]):
            raise InputError(
                f"{name} would tokenize these texts otherwise than those that {fitted} was fitted on. Use "
                "a model that has the fit's pipeline"
                + advice(", or give the Corpus the pipeline or pretokenized=True that it had.", ".")
            )
        return self

    def describe(self, **settings: float | None) -> Origin:
        """All that a text's vector follows from. `settings` of inference stand in for the model's."""
        return {
            "weighting": self.weighting,
            "pretokenized": self.pipeline == AS_TOKENS,
            "signature": signature_of(self.model, self.weighting, **settings),
            "pipeline": pipeline_digest(self._pipeline_in_use(self._words.pipeline)),
        }

    def record(self, **settings: float | None) -> Origin:
        """For a fit to come: `describe`, and how many documents have each tag that several have."""
        tags = {}
        if (dv := document_vectors(self.model)) is not None:
            counts = np.asarray(dv.expandos.get("count", ()))
            rows = np.flatnonzero(counts > 1)
            rows = rows[np.argsort(-counts[rows], kind="stable")[:_MOST_TAGS]]
            tags = {tag_checksum(dv.index_to_key[row]): int(counts[row]) for row in rows}
        return self.describe(**settings) | {"tags": tags}

    def matrix(self, texts: TextsLike) -> np.ndarray:
        if self.pipeline and not isinstance(texts, Readable):
            texts = Corpus.from_texts(listed_texts(texts), pipeline=self.pipeline)
        return self._embed(texts)

    def __call__(self, cells: TextsLike) -> np.ndarray:
        """For one of a file's batches, which are read as a Corpus would read them."""
        return self.of_part(Corpus.from_texts(cells, pipeline=self.pipeline))

    def of_part(self, corpus: Any) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=BlankDocumentWarning):  # said once, for all
            vectors = self._embed(corpus)
        self._blank += int((~vectors.any(axis=1)).sum())
        return vectors

    def warn_of_empty_texts(self) -> None:
        if self._blank:
            warn(f"No result for {counted(self._blank, 'text')} with no word that the model knows.")

    def _embed(self, texts: TextsLike) -> np.ndarray:
        if tokenize := self._tokenizer:
            is_corpus = isinstance(texts, Readable)
            written = (text for _, text in written_documents(texts)) if is_corpus else listed_texts(texts)
            texts = [tokenize(text) if isinstance(text, str) else text for text in written]
        return self._embedder.embed(texts, self.weighting, subwords=self._subwords)

    def _difference(self, origin: Origin) -> str | None:
        if self.weighting != origin["weighting"]:
            return "another weighting" if origin["weighting"] else "no paragraph vectors"
        if "first_numbers" not in (signature := origin["signature"]):
            return difference(signature_of(self.model, self.weighting), signature)
        dv = None if self.weighting else document_vectors(self.model)
        tables = [
            (len(x.key_to_index), storage_of(x).table()[:2]) for x in (self._words, dv) if x is not None
        ]
        counts = self._words.expandos.get("count", ())
        return first_numbers_difference(signature, tables, counts, repr(self._words.pipeline))

    def _pipeline_in_use(self, own: Pipeline | None) -> Pipeline | None:
        """None where the keys decide. A model adds its phrases to the same steps."""
        is_own = self.pipeline is None or (own is not None and have_same_steps(self.pipeline, own))
        return own if is_own else self.pipeline

    def _tokenize_as(self, digest: str | None) -> bool:
        """Whether it can. Most vector files drop the pipeline, but the default one needs no file."""
        if pipeline_digest(self._pipeline_in_use(self._words.pipeline)) == digest:
            return True
        for pipeline in (None, Pipeline()) if self.weighting and not self.pipeline else ():
            if pipeline_digest(pipeline) == digest:
                self._embedder = copy.copy(self._words)
                self._embedder.pipeline = pipeline
                return True
        return False

    def _read_as_released(self, origin: Origin) -> None:
        """In releases 0.1.0 and 0.2.0 keys had one spelling and no say in tokenizing. Order was frequency."""
        keeps_own = ("model" if isinstance(self.model, Model) else "vectors") in origin["own_pipeline_of"]
        own = (self._words.pipeline if keeps_own else None) or Pipeline.from_data(RELEASED_PIPELINE)
        self._subwords = origin.get("subwords", True)
        if self.weighting is None:
            self._tokenizer = None if self._words.pipeline or self.pipeline else own
            return
        self._embedder = wv = copy.copy(self._words)
        wv.pipeline = self._pipeline_in_use(own)
        wv.expandos = {"count": wv.expandos.get("count", np.zeros(0))}
        storage_of(wv).mark_untrained(None)
        storage_of(wv).take_keys_literally()
        if known_counts(wv, len(wv.key_to_index)) is None:
            wv.expandos["count"] = zipf_counts(len(wv.key_to_index))
