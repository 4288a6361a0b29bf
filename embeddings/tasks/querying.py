"""Neighbours of what a person typed: words, tags or new texts, among a model's keys or in a corpus."""

import functools
import heapq
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import setting, warn
from embeddings._types import Key
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.inputs import input_of, written_documents
from embeddings.corpus.lexicon import Tags
from embeddings.corpus.sources.files import Saved
from embeddings.errors import InputError
from embeddings.io.decoding import read_lines
from embeddings.models.base import Model
from embeddings.models.dense.text_vectors import AS_TOKENS, TextVectors
from embeddings.models.inspection import document_vectors, infers
from embeddings.scoring.devices.choosing import check_device
from embeddings.scoring.neighbours.cosines import unit
from embeddings.scoring.neighbours.exact import nearest
from embeddings.text import Pipeline
from embeddings.vectors.key_filters import find_key, row_filter
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.storage import storage_of

_BATCH_TEXTS, _BATCH_CHARACTERS = 1 << 15, 8_000_000


class _Written(NamedTuple):
    tags: Tags  # its number, where it has none
    text: str | Sequence[Key]  # or tokens
    number: int


class Query(NamedTuple):
    name: str
    vector: np.ndarray
    own_rows: list[int]  # each term's row, which is left out of the list; -1 where it has none


class KeyList:
    """The lines of a file, each a whole key: a title or a tag may hold commas, brackets and spaces."""

    def __init__(self, path: str) -> None:
        lines = filter(None, map(str.strip, read_lines(path)))
        cells = (line[1:-1].replace('""', '"') if re.fullmatch('".+"', line) else line for line in lines)
        self.path, self.typed = path, list(dict.fromkeys(cells))
        if not self.typed:
            warn(f"{path} lists no keys. Put a key on each line.")

    def keys_in(self, vectors: KeyedVectors, pipeline: Pipeline | None) -> list[Key]:
        keys = {each: find_key(vectors, each, pipeline) for each in self.typed}
        known = {each: key for each, key in keys.items() if key in vectors.key_to_index}
        self.warn_of_others(known, "key of the model")
        return list(known.values())

    def warn_of_others(self, found: Container[str], kind: str) -> None:
        if others := [each for each in self.typed if each not in found]:
            warn(
                f"{len(others):,} of the {len(self.typed):,} lines of {self.path} name no {kind}, such as "
                f"{others[0]!r:.60}. Each line is taken as one key."
            )


class Hit(TypedDict):
    key: Key
    similarity: float
    text: NotRequired[str | None]


class Answer(TypedDict):
    query: str
    neighbours: list[Hit]


@dataclass
class Question:
    """The fields are the flags of `embeddings similar`."""

    words: Sequence[str]
    text: Sequence[str]
    negative: Sequence[str]
    sum: bool
    documents: bool
    weighting: str | None
    pretokenized: bool
    topn: int
    restrict_vocab: int | None
    allowed: str | None
    exclude: str | None
    device: str

    def __post_init__(self) -> None:
        whole_number("topn", self.topn, 1)
        if self.restrict_vocab is not None:
            whole_number("restrict_vocab", self.restrict_vocab, 1)
        check_device(self.device)
        self.key_lists = [None if path is None else KeyList(path) for path in (self.allowed, self.exclude)]

    def embedder(self, model: Model | KeyedVectors) -> TextVectors:
        return TextVectors(model, self.weighting, AS_TOKENS if self.pretokenized else None)

    def queries(self, embed: TextVectors, of_word: Callable[[str], Query]) -> list[Query]:
        """Each has as many terms as the others."""
        added = [*map(of_word, self.words), *(_text_query(embed, text) for text in self.text)]
        if not (self.sum or self.negative):
            return added
        subtracted = list(map(of_word, self.negative))
        name = " - ".join([" + ".join(term.name for term in added), *(term.name for term in subtracted)])
        vector = np.subtract(sum(term.vector for term in added), sum(term.vector for term in subtracted))
        return [Query(name, vector, [row for term in (*added, *subtracted) for row in term.own_rows])]


def search_model(model: Model | KeyedVectors, question: Question) -> list[Answer]:
    """For each query, the nearest of the model's words or, if asked or after inference, of its documents."""
    of_documents = question.documents or (bool(question.text) and infers(model, question.weighting))
    vectors = chosen_vectors(model, of_documents)
    pipeline = None if of_documents else model.pipeline

    def of_word(typed: str) -> Query:
        key = find_key(vectors, typed, pipeline)
        return Query(typed, vectors.get_vector(key, norm=True), [vectors.get_index(key, -1)])

    queries = question.queries(question.embedder(model), of_word)
    table = storage_of(vectors).first_rows(question.restrict_vocab)
    own = np.array([query.own_rows for query in queries])
    own[own >= len(table)] = -1
    among = row_filter(
        vectors, *(each.keys_in(vectors, pipeline) if each else None for each in question.key_lists)
    )
    matrix = np.array([query.vector for query in queries])
    rows, scores = nearest(table, matrix, question.topn, device=question.device, exclude=own, among=among)
    results: list[Answer] = []
    for query, *found in zip(queries, rows.tolist(), scores.tolist(), strict=True):
        pairs = zip(*found, strict=True)
        listed: list[Hit] = [
            {"key": vectors.index_to_key[row], "similarity": score} for row, score in pairs if row >= 0
        ]
        results.append({"query": query.name, "neighbours": listed})
    return results


def search_corpus(model: Model | KeyedVectors, question: Question, corpus: Corpus) -> list[Answer]:
    """As `search_model`, with each document's "text". Words are texts, and listed keys are tags."""
    embed = question.embedder(model)
    queries, topn = question.queries(embed, functools.partial(_text_query, embed)), question.topn
    matrix, count = np.array([query.vector for query in queries]), 0
    best: list[list[Hit]] = [[] for _ in queries]
    source = input_of(corpus).source
    saved = source.load().corpus if isinstance(source, Saved) else None  # or it would be stemmed twice
    for batch in _batches(_chosen(_documents(corpus), *question.key_lists)):
        _, texts, numbers = zip(*batch, strict=True)
        vectors = embed(texts) if saved is None else embed.of_part(saved.select(np.array(numbers)))
        count += len(batch)
        kept = np.flatnonzero(vectors.any(axis=1))  # those with a known word
        rows, scores = nearest(vectors[kept], matrix, topn, device=question.device)
        for found, *new in zip(best, rows.tolist(), scores.tolist(), strict=True):
            found += [_listed(batch[kept[row]], score) for row, score in zip(*new, strict=True)]
            found[:] = heapq.nlargest(topn, found, lambda item: item["similarity"])
    if not count:
        left = f" that {setting('allowed')} and {setting('exclude')} leave" if any(question.key_lists) else ""
        raise InputError(f"The corpus has no documents{left}.")
    embed.warn_of_empty_texts()
    return [{"query": query.name, "neighbours": found} for query, found in zip(queries, best, strict=True)]


def add_texts(results: list[Answer], corpus: Corpus) -> None:
    """Give each listed tag the "text" of the first document that has it."""
    items = [item for result in results for item in result["neighbours"]]
    wanted, texts = {str(item["key"]) for item in items}, {}
    for document in _documents(corpus):
        for tag in wanted.intersection(map(str, document.tags)):
            texts[tag] = _as_text(document.text)
            wanted.remove(tag)
        if not wanted:
            break
    for item in items:
        item["text"] = texts.get(str(item["key"]))
    if wanted:
        warn(
            f"The corpus has no document with the tag {min(wanted)!r}. "
            "Give the corpus that the model was trained on, with the same --tags."
        )


def _documents(corpus: Corpus) -> Iterator[_Written]:
    for number, (tags, text) in enumerate(written_documents(corpus)):
        yield _Written(tags or [number], text, number)


def _chosen(
    documents: Iterator[_Written], allowed: KeyList | None, exclude: KeyList | None
) -> Iterator[_Written]:
    wanted, unwanted = (set(each.typed if each else ()) for each in (allowed, exclude))
    found: set[str] = set()
    for document in documents:
        tags = set(map(str, document.tags))
        found.update(tags & wanted, tags & unwanted)
        if (allowed is None or tags & wanted) and not tags & unwanted:
            yield document
    for each in filter(None, (allowed, exclude)):
        each.warn_of_others(found, "document (without --tags, each has its number)")


def _batches(documents: Iterable[_Written]) -> Iterator[list[_Written]]:
    batch, size = [], 0
    for document in documents:
        batch.append(document)
        size += len(document.text)
        if len(batch) == _BATCH_TEXTS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _listed(document: _Written, score: float) -> Hit:
    return {"key": joined_tags(document.tags), "similarity": score, "text": _as_text(document.text)}


def _as_text(text: str | Sequence[Key]) -> str:
    return text.removesuffix("\r") if isinstance(text, str) else " ".join(map(str, text))


def _text_query(embed: TextVectors, text: str) -> Query:
    if not (vector := embed([text])[0]).any():
        raise InputError(f"The model knows no word of {text!r:.80}. Give a longer text.")
    return Query(text, unit(vector), [-1])


def chosen_vectors(model: Model | KeyedVectors, documents: bool) -> KeyedVectors:
    if not documents:
        return model.wv if isinstance(model, Model) else model
    if (vectors := document_vectors(model)) is None:
        raise InputError("The model has no document vectors. Train one with --model dbow or dm.")
    return vectors


def joined_tags(tags: Sequence[Key]) -> Key:
    return tags[0] if len(tags) == 1 else "|".join(map(str, tags))
