"""TextIndex: documents that can be searched by their meaning and by their words."""

import itertools
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import setting
from embeddings._public import public
from embeddings._types import CorpusLike, Key, PathLike, TextsLike
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import Readable, listed_texts, text_inputs, written_documents
from embeddings.errors import InputError, NothingLearnedWarning, SettingError, WrongTypeError
from embeddings.io.model_file import open_kind, opened_file, pending_check, save_kind
from embeddings.io.stored_objects import class_only, pack_attributes, restore_attributes
from embeddings.models.encoder import TextEncoder
from embeddings.models.index import encoders
from embeddings.models.index.duplicates import USUAL_THRESHOLD
from embeddings.models.index.encoders import CanEmbed
from embeddings.models.index.reading import as_input, as_text, like, read
from embeddings.models.index.state import IndexState
from embeddings.models.settings import check_setting
from embeddings.scoring.devices.choosing import open_device
from embeddings.text.pipeline import Pipeline, pack_pipeline
from embeddings.vectors.key_filters import Allowed, Excluded, filter_of, listed
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.spelling import KeyLike
from embeddings.vectors.storage import storage_of

_KIND = "TextIndex"
_QUERIES_AT_ONCE = 4096


@public()
class Hit(NamedTuple):
    tag: Key
    score: float
    text: str


@public()
class TextIndex:
    """Finds a corpus's documents, by their vectors and by BM25 together.

    `corpus` is a Corpus, or strings, or token lists. A document without a tag is known by its number.
    The index trains a TextEncoder on it, with `training` as that class's keywords, unless `encoder` gives
    anything with a method embed(texts). Any number of threads may search it, also while one changes it.
    """

    def __init__(
        self, corpus: CorpusLike | Iterable[str], *, encoder: CanEmbed | None = None, **training: Any
    ) -> None:
        if encoder is None:
            if "corpus_file" in training:
                raise WrongTypeError("An index takes no corpus_file. Give Corpus(path) as the corpus.")
            settings: dict[str, Any] = training | {"pairs": None}
            TextEncoder(**settings)  # a mistake should not have to wait for the reading
        elif training:
            raise SettingError(
                f"{setting(next(iter(training)))} is for an encoder that the index trains, and "
                f"{setting('encoder')} gives a finished one. Leave out either."
            )
        own = None if encoder is None else encoders.kept(encoder)
        found = read(as_input(corpus), None, check_setting("workers", training.get("workers")))
        if not found.corpus.word_count:
            raise InputError(
                f"The corpus has no words ({found.corpus.document_count:,} documents), so there is nothing "
                "to index. Check the input, and whatever drops its tokens."
            )
        own = _trained(found.corpus, training) if own is None else own
        self._state = IndexState(own, found.corpus.pipeline, has_trained=encoder is None)
        self._state.add(found)

    def search(
        self,
        queries: TextsLike,
        topn: int = 10,
        *,
        allowed: Allowed = None,
        exclude: Excluded = None,
        device: str = "auto",
    ) -> list[list[Hit]]:
        """For each query its best documents, with scores up to 1. One with no known word gets none.

        `allowed` and `exclude` are tags, and `exclude` may be a list of them for each query.
        """
        state, texts, topn = self._state, _listed(queries), whole_number("topn", topn, 0)
        documents = (searchable := state.settled()).documents
        among = filter_of(len(documents), documents.find, allowed, exclude, "is a document's tag")
        among.check_queries(len(texts))
        chosen = open_device(device, len(texts) * documents.vectors.size)
        hits: list[list[Hit]] = []
        for batch in _batches(texts):
            words = encode(source := next(text_inputs(batch)), pipeline=state.pipeline_for(source))
            vectors = encoders.of_width(self._embedded(batch, words), documents.vectors.shape[1])
            own = among.of_queries(slice(len(hits), len(hits) + len(batch)))
            rows, scores = searchable.search(words, vectors, state.learned_words(), topn, own, chosen)
            found = rows[is_hit := rows >= 0]
            listing = map(
                Hit, documents.tags_at(found), scores[is_hit].tolist(), documents.texts.texts_at(found)
            )
            hits += [list(itertools.islice(listing, count)) for count in is_hit.sum(axis=1).tolist()]
        return hits

    def duplicates(self, threshold: float = USUAL_THRESHOLD) -> list[list[Key]]:
        """The tags of each group of near-identical texts, the largest group first.

        Each text has the same words as its group's first, or keeps `threshold` of them and one more.
        """
        groups = self._state.duplicates(threshold)
        return [[tag for tag, _ in group] for group in groups]

    def add(self, corpus: CorpusLike | Iterable[str]) -> None:
        """The encoder stays as it is. Documents without tags go on counting, and a tag may be used again."""
        self._state.usable_encoder()  # before the reading, which may use up a pipe
        found = read(given := like(self.pipeline, as_input(corpus)), self._state.pipeline_for(given))
        if found.corpus.document_count:
            self._state.add(found)

    def remove(self, tags: Iterable[KeyLike]) -> None:
        """Every document that has one of these tags. A tag that none has is an error, and nothing goes."""
        self._state.remove(listed(tags, "tags"))

    @property
    def encoder(self) -> Any:
        """What embeds the queries: the index's copy of our vectors or model, or another program's object."""
        return self._state.usable_encoder()

    @property
    def pipeline(self) -> Pipeline | None:
        """What made words of the documents. None where they came as tokens."""
        return self._state.pipeline

    def save(self, path: PathLike | BinaryIO) -> None:
        """Write one file, atomically, with the texts and any encoder of this package's."""
        state = self._state
        tensors = state.tensors() | pack_attributes(self, ["_state"])
        encoder, weights = encoders.pack_encoder(state.encoder)
        pipeline, phrases = pack_pipeline(None if state.has_trained else state.pipeline)
        metadata = {
            "encoder": encoder,
            "pipeline": pipeline,
            "trained": state.has_trained,
            "next_number": state.next_number,
        }
        opened = state.opened if state.has_changed else None  # saving it as it was loaded rolls a file back
        save_kind(path, _KIND, metadata, tensors | weights | phrases, opened=opened)

    @class_only
    @classmethod
    def load(
        cls,
        path: PathLike,
        mmap: str | None = None,
        verify: bool | None = None,
        *,
        encoder: CanEmbed | None = None,
    ) -> Self:
        """With `mmap="r"` it opens at once, and processes share it. `encoder` is one that no file holds."""
        index, opened = cls.__new__(cls), opened_file(path)
        _, metadata, tensors = open_kind(path, [_KIND], mmap, verify)
        if encoder is not None and metadata["encoder"] is not None:
            raise SettingError(f"The index holds its own encoder. Leave out {setting('encoder')}.")
        own = (
            encoders.unpack_encoder(metadata["encoder"], tensors)
            if encoder is None
            else encoders.kept(encoder)
        )
        pipeline = metadata["pipeline"] and Pipeline.from_data(metadata["pipeline"], tensors)
        state = vars(index)["_state"] = IndexState(
            own, pipeline, metadata["trained"], metadata["next_number"], tensors
        )
        state.opened, state.verify = opened, pending_check(tensors)
        restore_attributes(index, tensors)
        if encoder is not None:
            state.check_encoder()
        return index

    def __len__(self) -> int:
        return len(self._state)

    def __repr__(self) -> str:
        return f"TextIndex<{len(self):,} documents>"

    def __getstate__(self) -> dict[str, Any]:
        state, tensors = self._state, self._state.tensors()
        return vars(self) | {
            "_state": (state.encoder, state.pipeline, state.has_trained, state.next_number, tensors)
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        vars(self).update(pickled, _state=IndexState(*pickled["_state"]))

    def _embedded(self, batch: list[Any], words: EncodedCorpus) -> np.ndarray:
        texts: Any = batch
        if self._state.has_trained:  # it would make the same words of them
            texts = replace(words, pipeline=None)
        elif not (isinstance(batch[0], str) or encoders.is_ours(self.encoder)):
            texts = list(map(as_text, batch))
        return encoders.unit_vectors(self.encoder, texts, words.document_lengths == 0)


def _trained(corpus: EncodedCorpus, training: dict[str, Any]) -> KeyedVectors:
    # A single document has no others to be told from. Its words' starting rows serve, as rare words' do.
    with warnings.catch_warnings(action="ignore", category=NothingLearnedWarning):
        vectors = TextEncoder(corpus, **training).wv  # type: ignore[arg-type]
    vectors.vectors = vectors.vectors  # made, so that the tables that they come from can go
    storage_of(vectors).mark_untrained(None)
    return vectors


def _listed(queries: TextsLike) -> list[Any]:
    if isinstance(queries, str):
        raise WrongTypeError(f"queries is a list of texts. For one, write search([{queries!r:.60}])[0].")
    return (
        [text for _, text in written_documents(queries)]
        if isinstance(queries, Readable)
        else listed_texts(queries)
    )


def _batches(texts: list[Any]) -> Iterator[list[Any]]:
    """Each is all strings, or all token lists."""
    for _, run in itertools.groupby(texts, lambda text: isinstance(text, str)):
        while batch := list(itertools.islice(run, _QUERIES_AT_ONCE)):
            yield batch
