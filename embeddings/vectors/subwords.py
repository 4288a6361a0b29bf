"""# FORWARD: see subword_storage.py."""

from typing import Any

from embeddings.vectors.keyed import FastTextKeyedVectors as FastTextKeyedVectors
from embeddings.vectors.storage import storage_of
from embeddings.vectors.subword_storage import END_OF_SENTENCE as END_OF_SENTENCE
from embeddings.vectors.subword_storage import SubwordStorage


def _method(name: str) -> Any:
    return lambda wv, *given: getattr(SubwordStorage(wv), name)(*given)


ngram_rows = _method("ngram_rows")
pack_seen = _method("pack_seen")
unpack_seen = _method("unpack_seen")
absorb_end_of_sentence_ngrams = _method("absorb_end_of_sentence_ngrams")


def has_ngrams(wv: Any) -> bool:
    return SubwordStorage(wv).has_ngrams


def composed_when_read(wv: Any, moving: bool) -> Any:
    from embeddings.vectors.subword_storage import _ComposedTable

    return _ComposedTable(wv, moving)


def note_seed(wv: Any, seed: int, is_guess: bool = False) -> None:
    if not (is_guess and "_generator" in vars(wv)):
        storage_of(wv).note_seed(seed)
