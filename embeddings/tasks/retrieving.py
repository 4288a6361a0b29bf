"""Searching a corpus as it streams by, and keeping the text of what is found."""

import functools
import heapq
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from embeddings._messages import setting, warn
from embeddings.corpus.inputs import input_of
from embeddings.corpus.new_texts import written_documents
from embeddings.corpus.sources.files import Saved
from embeddings.errors import InputError
from embeddings.models.base import Model
from embeddings.scoring.neighbours.exact import nearest
from embeddings.tasks.querying import KeyList, Question, joined_tags, text_query
from embeddings.vectors.keyed import KeyedVectors

_BATCH_TEXTS, _BATCH_CHARACTERS = 1 << 15, 8_000_000


class _Written(NamedTuple):
    tags: Sequence[Any]  # its number, where it has none
    text: Any  # or tokens
    number: int


def search_corpus(model: Model | KeyedVectors, question: Question, corpus: Any) -> list[dict[str, Any]]:
    """As `search_model`, with each document's "text". Words are texts, and listed keys are tags."""
    embed = question.embedder(model)
    queries, topn = question.queries(embed, functools.partial(text_query, embed)), question.topn
    matrix, count = np.array([query.vector for query in queries]), 0
    best: list[list[dict[str, Any]]] = [[] for _ in queries]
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
            found[:] = heapq.nlargest(topn, found, operator.itemgetter("similarity"))
    if not count:
        left = f" that {setting('allowed')} and {setting('exclude')} leave" if any(question.key_lists) else ""
        raise InputError(f"The corpus has no documents{left}.")
    embed.warn_of_empty_texts()
    return [{"query": query.name, "neighbours": found} for query, found in zip(queries, best, strict=True)]


def add_texts(results: list[dict[str, Any]], corpus: Any) -> None:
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


def _documents(corpus: Any) -> Iterator[_Written]:
    for number, (tags, text) in enumerate(written_documents(corpus)):
        yield _Written(tags or [number], text, number)


def _chosen(
    documents: Iterator[_Written], allowed: KeyList | None, exclude: KeyList | None
) -> Iterator[_Written]:
    wanted, unwanted = (set(each.typed if each else ()) for each in (allowed, exclude))
    found: set[str] = set()
    for document in documents:
        tags = set(map(str, document.tags))
        found.update(is_wanted := tags & wanted, is_unwanted := tags & unwanted)
        if (allowed is None or is_wanted) and not is_unwanted:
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


def _listed(document: _Written, score: float) -> dict[str, Any]:
    return {"key": joined_tags(document.tags), "similarity": score, "text": _as_text(document.text)}


def _as_text(text: Any) -> str:
    return text.removesuffix("\r") if isinstance(text, str) else " ".join(map(str, text))
