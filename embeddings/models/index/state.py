"""IndexState: all that an index holds, and its changes. It is whole at every moment."""

import itertools
import threading
from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from embeddings._checks import real_number
from embeddings._messages import warn
from embeddings._types import Key
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import AnySource, Input, TextSettings, input_of
from embeddings.corpus.sources.memory import Texts
from embeddings.errors import BlankDocumentWarning, InputError, StateError, UnknownKeyError
from embeddings.io.output import OpenedFile
from embeddings.models.index import encoders
from embeddings.models.index.documents import Documents
from embeddings.models.index.duplicates import LEAST_THRESHOLD, duplicate_groups
from embeddings.models.index.postings import Postings
from embeddings.models.index.reading import AS_TYPED_OR_AS_WORDS, Read, number_after
from embeddings.models.index.searching import Searchable
from embeddings.models.inspection import word_vectors
from embeddings.text import Pipeline, Whitespace
from embeddings.text.pipeline import have_same_steps
from embeddings.vectors.matching import pipeline_for

_MOST_PARTS = 64  # that a removal looks through
_TEXTS_TO_CHECK = 4
_MOST_DRIFT = 0.2  # between unit vectors: room for another processor, or for half precision


class IndexState:
    """Where the index `has_trained` its encoder, that is word vectors, and their pipeline is the index's."""

    def __init__(
        self,
        encoder: Any,
        pipeline: Pipeline | None,
        has_trained: bool,
        next_number: int = 0,
        tensors: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.encoder, self.has_trained, self.next_number = encoder, has_trained, next_number
        self.pipeline: Pipeline | None = encoder.pipeline if has_trained else pipeline
        self.opened: OpenedFile | None = None  # the file that it came from
        self.has_changed = False  # since then
        self.verify: Callable[[], None] | None = None  # that file's checksums, if it was mapped
        self._lock = threading.RLock()
        # Each with flags for the documents that are still in. Changes wait here until the next search, so
        # that many in a row cost one pass. The list is only ever replaced.
        self._parts = [] if tensors is None else [_whole(Searchable.from_tensors(tensors))]

    def __len__(self) -> int:
        return sum(int(np.count_nonzero(is_kept)) for _, is_kept in self._parts)

    def settled(self) -> Searchable:
        with self._lock:
            if len(self._parts) > 1 or not self._parts[0][1].all():
                self._check_file()
                self._parts = [_whole(Searchable.joined(self._parts))]
            return self._parts[0][0]

    def tensors(self) -> dict[str, np.ndarray]:
        self._check_file()
        return self.settled().to_tensors()

    def add(self, found: Read) -> None:
        corpus, encoder = found.corpus, self.usable_encoder()
        lengths = corpus.document_lengths
        if self.has_trained or (encoders.is_ours(encoder) and not found.is_written):
            vectors = encoders.unit_vectors(encoder, replace(corpus, pipeline=None), lengths == 0)
        else:
            vectors = encoders.vectors_of_texts(encoder, found.texts, lengths == 0)
        if self._parts:
            encoders.of_width(vectors, self._parts[0][0].documents.vectors.shape[1])
        if blank := np.count_nonzero(lengths == 0):
            counts = f"{blank:,} of {len(lengths):,}"
            warn(f"{counts} documents have no words, and will never be found.", BlankDocumentWarning)
        postings = Postings.of(corpus)
        with self._lock:
            tags = found.tags(self.next_number)
            part = _whole(Searchable(Documents.of(found.texts, tags, lengths, vectors), postings))
            number = max(self.next_number + len(tags), number_after(corpus.tag_keys))
            vars(self).update(_parts=[*self._parts, part], next_number=number, has_changed=True)

    def remove(self, tags: list[Any]) -> None:
        with self._lock:
            if len(self._parts) > _MOST_PARTS:
                self.settled()
            parts, is_found = [], np.zeros(len(tags), bool)
            for part, was_kept in self._parts:
                places, rows = part.documents.find(tags, "tags")
                is_found[places[was_kept[rows]]] = True
                parts.append((part, is_kept := was_kept.copy()))
                is_kept[rows] = False
            if not is_found.all():
                raise UnknownKeyError(
                    f"No document has the tag {tags[is_found.argmin()]!r:.60}, so nothing was removed. "
                    "Give tags as the hits show them."
                )
            vars(self).update(_parts=parts, has_changed=True)

    def duplicates(self, threshold: float) -> list[list[tuple[Key, str]]]:
        """The tags and texts of each group. The words' order is not kept, so the texts are read again."""
        threshold = real_number("threshold", threshold, LEAST_THRESHOLD, 1)
        documents = self.settled().documents
        texts = Input(Texts(itertools.chain.from_iterable(documents.texts.batches())), TextSettings(True))
        groups = duplicate_groups(
            encode(texts, pipeline=self.pipeline or Pipeline([Whitespace()])), threshold
        )
        return [
            list(zip(documents.tags_at(rows), documents.texts.texts_at(rows), strict=True)) for rows in groups
        ]

    def pipeline_for(self, source: AnySource) -> Pipeline | None:
        """What to read queries, or more documents, against."""
        if self.has_trained:
            return pipeline_for(self.encoder, source)
        settings = input_of(source).settings
        return self.pipeline or (AS_TYPED_OR_AS_WORDS if settings.is_raw and not settings.pipeline else None)

    def pipelines(self) -> list[Pipeline]:
        """The index's, and then a given encoder's."""
        words = None if self.has_trained else word_vectors(self.encoder)
        return [each for each in (self.pipeline, None if words is None else words.pipeline) if each]

    def learned_words(self) -> Container[Key] | None:
        """The encoder's, if it is ours and makes words of a text as the index does."""
        if self.has_trained:
            return self.encoder.key_to_index
        words = word_vectors(self.encoder)
        if (
            words is not None
            and words.pipeline
            and self.pipeline
            and have_same_steps(words.pipeline, self.pipeline)
        ):
            return words.key_to_index
        return None

    def usable_encoder(self) -> Any:
        if self.encoder is None:
            raise StateError(
                "This index was built with an encoder of another program's, which its file cannot hold. "
                "Give that again in Python: TextIndex.load(path, encoder=...)."
            )
        return self.encoder

    def check_encoder(self) -> None:
        """Refuse one that does not give the documents the vectors that they have."""
        documents = self.settled().documents
        if len(rows := np.flatnonzero(documents.lengths)[:_TEXTS_TO_CHECK]):
            now = encoders.unit_vectors(
                self.encoder, documents.texts.texts_at(rows), np.zeros(len(rows), bool)
            )
            then = documents.vectors[rows]
            if now.shape != then.shape or np.linalg.norm(now - then, axis=1).max() > _MOST_DRIFT:
                raise InputError(
                    "This is not the encoder that the index was built with: it gives the documents other "
                    "vectors. Give that one, or build the index again."
                )

    def _check_file(self) -> None:
        """Before a mapped file's content goes where damage could no longer be told."""
        if self.verify is not None:
            self.verify()


def state_of_index(index: object) -> IndexState:
    """The door to an index for the rest of this package."""
    return vars(index)["_state"]


def _whole(part: Searchable) -> tuple[Searchable, np.ndarray]:
    return part, np.ones(len(part.documents), bool)
