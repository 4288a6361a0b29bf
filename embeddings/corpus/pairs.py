"""A user's pairs of texts, such as questions and answers, as the last documents of a corpus."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from embeddings._messages import setting, warn
from embeddings._types import PAIR_COLUMNS, Key, PathLike
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import Input, TextSettings
from embeddings.corpus.lexicon import Lexicon
from embeddings.corpus.sources.memory import Texts
from embeddings.errors import InputError
from embeddings.io.tables.open_table import ReadOptions, open_table
from embeddings.text import Pipeline

Pair = tuple[str | Iterable[Key], str | Iterable[Key]]


def with_pairs(
    corpus: EncodedCorpus, pairs: Iterable[Pair] | PathLike, pipeline: Pipeline | None
) -> EncodedCorpus:
    """Each question is followed by its answer, and `pair_count` tells how many there are. Tags are left out.

    Strings are read as the corpus was, or else by the model's `pipeline`.
    """
    if pair_count(corpus):  # it was kept with a checkpoint
        return corpus
    listed = read_pairs(pairs) if isinstance(pairs, str | os.PathLike) else pairs
    texts = [_as_text(text) for pair in listed for text in pair]
    is_raw = any(isinstance(text, str) for text in texts)
    pipeline = corpus.pipeline or pipeline
    if is_raw and corpus.word_count and not pipeline:
        raise InputError(
            f"The corpus is tokens, and {setting('pairs')} holds raw text, so their words might not match. "
            "Give each text of a pair as a list of tokens, or give the corpus as raw text too."
        )
    more = encode(Input(Texts(texts), TextSettings(is_raw)), pipeline=pipeline, grows_vocabulary=True)
    if blank := np.count_nonzero(more.document_lengths.reshape(-1, 2).min(axis=1) == 0):
        warn(f"{blank:,} of the {len(texts) // 2:,} pairs have a text without words, and teach nothing.")
    lexicon = Lexicon()
    lexicon.number(corpus.keys)
    joined = EncodedCorpus.untagged(
        np.concatenate([corpus.ids, lexicon.number(more.keys)[more.ids]]),
        np.concatenate([corpus.sentence_starts, more.sentence_starts[1:] + corpus.word_count]),
        np.concatenate([corpus.document_starts, more.document_starts[1:] + corpus.document_starts[-1]]),
        lexicon.keys,
    )
    report = corpus.report | {"pairs": len(texts) // 2}
    return replace(joined, pipeline=corpus.pipeline or more.pipeline, report=report)


def pair_count(corpus: EncodedCorpus) -> int:
    return min(corpus.report.get("pairs", 0), corpus.document_count // 2)


def read_pairs(path: PathLike, on_error: str = "raise") -> list[Pair]:
    with open_table(path, ReadOptions(on_error=on_error), PAIR_COLUMNS) as table:
        rows = table.rows([table.find(name) for name in PAIR_COLUMNS])
        pairs = [(question, answer) for _, (question, answer) in rows]
    table.warn_of_skipped()
    if not pairs:
        raise InputError(f"{table.name} has no pairs under its header.")
    return pairs


def _as_text(cell: Any) -> Any:
    """An answer may be a number."""
    return str(cell) if isinstance(cell, int | float) and cell == cell else cell
