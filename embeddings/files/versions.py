"""Which format version a file states: the lowest whose readers take all of it in its true meaning.

A reader passes over keys and tensors that it does not know, so only the version makes it refuse. What version
1 holds is listed here and never changes. Anything else, whenever it was added, makes a file of version 2.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np


def _any_values(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), ...)


# By key: ... for any value, a mapping for the keys within, or a test of the value.
_PIPELINE = _any_values("steps on_empty") | {"phrases": _any_values("delimiter connector_words scores")}
_VECTORS = _any_values("vector_size subwords arrays events")
_SETTINGS = _any_values(
    "vector_size negative epochs alpha min_alpha sample ns_exponent min_count max_vocab_size max_final_vocab "
    "seed workers batch_words dm_tag_count shrink_windows compute_loss comment sg hs cbow_mean sorted_vocab "
    "dbow_words dm_concat"
) | {
    "window": lambda window: window != 0,
    "row_rates": lambda is_on: not is_on,
    "max_waiting_words": lambda most: most is None,
}
_MODEL = _any_values("counters vocabulary_report history events freeze origin") | {
    "settings": _SETTINGS,
    "options": _any_values("schedule warmup reproducible replicas rounds reread stall_timeout label_sample"),
    "pipeline": _PIPELINE,
    "wv": _VECTORS,
    "dv": _VECTORS,
}
_PHRASES = {
    "settings": _any_values("min_count threshold delimiter connector_words max_vocab_size"),
    "scoring": ...,
}
_CONTENT = {
    **dict.fromkeys(("Word2Vec", "Doc2Vec", "FastText"), _MODEL),
    "KeyedVectors": {"wv": _VECTORS},
    "Phrases": _PHRASES | _any_values("min_reduce saw_delimiter corpus_word_count"),
    "FrozenPhrases": _PHRASES | {"has_refused": lambda has_any: not has_any},
    "DenseModel": _any_values("classes flat columns normalize history validation")
    | {
        "layers": _any_values("name activation slope"),
        "origin": _any_values("embeddings signature text pretokenized positions table_width"),
    },
    "EncodedCorpus": {"pipeline": _PIPELINE, "report": ...},
}
_TENSORS = re.compile(
    r"""
    [wd]v\.(vectors(_vocab|_ngrams)?(_lockf)? | expandos\..*)
    | ([wd]v\.keys | freeze\.\w+ | phrases | keys | tag_keys)\.(bytes|offsets|is_integer)
    | syn1neg | syn1 | padding | pretrained_rows | tree\.(starts|nodes|labels)
    | pipeline\.\d+\.(text|lengths|scores)
    | text | offsets | counts | scores
    | centre | layers\.\d+\.(weights|bias)
    | ids | tag_ids | (sentence|document|tag)_starts
    """,
    re.VERBOSE | re.DOTALL,
)
_TYPES = {"<f4", "<f8", "<i4", "<i8", "|u1", "<u4", "<u8"}


def version_needed(kind: str, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> int:
    has_known_tensors = all(_TENSORS.fullmatch(name) and t.dtype.str in _TYPES for name, t in tensors.items())
    return 1 if kind in _CONTENT and has_known_tensors and _is_known(metadata, _CONTENT[kind]) else 2


def _is_known(value: Any, known: Any) -> bool:
    if callable(known):
        return bool(known(value))
    if known is ... or value is None:
        return True
    if isinstance(value, list):
        return all(_is_known(each, known) for each in value)
    return all(key in known and _is_known(each, known[key]) for key, each in value.items())
