"""Neighbours of what a person typed: words, tags or new texts, among a model's keys or in a corpus."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import warn
from embeddings._types import Key
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.inputs import written_documents
from embeddings.errors import InputError
from embeddings.io.decoding import read_lines
from embeddings.models.base import Model
from embeddings.models.dense.text_vectors import AS_TOKENS, TextVectors
from embeddings.models.index.reading import as_text
from embeddings.models.index.state import state_of_index
from embeddings.models.index.text_index import Hit, TextIndex
from embeddings.models.inspection import document_vectors, infers
from embeddings.scoring.devices.choosing import check_device
from embeddings.scoring.neighbours.cosines import unit
from embeddings.scoring.neighbours.exact import nearest
from embeddings.text import Pipeline
from embeddings.vectors.key_filters import find_key, row_filter
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.storage import storage_of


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


class Neighbour(TypedDict):
    key: Key
    similarity: float
    text: NotRequired[str | None]


class Answer(TypedDict):
    query: str
    neighbours: list[Neighbour]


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
        listed: list[Neighbour] = [
            {"key": vectors.index_to_key[row], "similarity": score} for row, score in pairs if row >= 0
        ]
        results.append({"query": query.name, "neighbours": listed})
    return results


def search_index(
    index: TextIndex,
    queries: list[str],
    topn: int,
    allowed: KeyList | None,
    exclude: KeyList | None,
    device: str,
) -> list[list[Hit]]:
    """A line of a list that names no document is likely a slip, and so is warned of."""
    for each in filter(None, (allowed, exclude)):
        places, _ = state_of_index(index).settled().documents.find(list(each.typed), each.path)
        found = {each.typed[place] for place in places.tolist()}
        each.warn_of_others(found, "document (without --tags, each has its number)")
    wanted, unwanted = (None if each is None else each.typed for each in (allowed, exclude))
    return index.search(
        queries, whole_number("topn", topn, 1), allowed=wanted, exclude=unwanted, device=device
    )


def search_corpus(model: Model | KeyedVectors, question: Question, corpus: Corpus) -> list[Answer]:
    """As `search_model`, through an index that embeds with the model. Words are texts, and keys are tags."""
    words = model.wv if isinstance(model, Model) else model
    if question.weighting:
        storage_of(model := words).set_weighting(question.weighting)
    if question.pretokenized:
        words.pipeline = AS_TOKENS
    queries = [*question.words, *question.text]
    queries = [" ".join(queries)] if question.sum else queries
    index, (allowed, exclude) = TextIndex(corpus, encoder=model), question.key_lists
    found = search_index(index, queries, question.topn, allowed, exclude, question.device)
    return [
        {
            "query": query,
            "neighbours": [{"key": tag, "similarity": score, "text": text} for tag, score, text in hits],
        }
        for query, hits in zip(queries, found, strict=True)
    ]


def add_texts(results: list[Answer], corpus: Corpus) -> None:
    """Give each listed tag the "text" of the first document that has it."""
    items = [item for result in results for item in result["neighbours"]]
    wanted, texts = {str(item["key"]) for item in items}, {}
    for number, (tags, text) in enumerate(written_documents(corpus)):
        for tag in wanted.intersection(map(str, tags or [number])):
            texts[tag] = as_text(text)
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
