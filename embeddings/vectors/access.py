"""# FORWARD: see storage.py."""

from typing import Any

from embeddings.vectors.keyed import from_table as from_table
from embeddings.vectors.lazy_tables import SmallTable as SmallTable
from embeddings.vectors.storage import RANDOM_WORDS as RANDOM_WORDS
from embeddings.vectors.storage import KeyedRows as KeyedRows
from embeddings.vectors.storage import at_once as at_once
from embeddings.vectors.storage import snapshot as snapshot
from embeddings.vectors.storage import storage_of
from embeddings.vectors.storage import types_of as types_of


def _method(name: str) -> Any:
    return lambda wv, *given: getattr(storage_of(wv), name)(*given)


def _property(name: str) -> Any:
    return lambda wv: getattr(storage_of(wv), name)


readable_table = checked_table = _method("table")
readable = _method("array")
stored_arrays = _property("ARRAYS")
arrays_by_key = _property("ARRAYS_BY_KEY")
first_rows = _method("first_rows")
vectors_of = _method("vectors_of")
write_rows = _method("write_rows")
stored_key = _method("stored_key")
fact_of_keys = _method("fact_of_keys")
set_keys = _method("set_keys")
extend_keys = _method("extend_keys")
require_trained = _method("require_trained")
verify = _method("verify")
subword_settings = _method("subword_settings")
refuse = _method("refuse")
mark_untrained = _method("mark_untrained")
started_from = _method("started_from")
refuse_own_origin = _method("refuse_own_origin")
take_former_rows = _method("take_former_rows")
hold_still = _method("hold_still")
refusal = _property("refusal")
untrained = _property("untrained")
was_sorted = _property("was_sorted")


def unmade_rows(wv: Any) -> Any:
    return None if storage_of(wv).is_made else True


def has_mark(wv: Any) -> bool:
    return "_untrained" in vars(wv)


def small_tables(wv: Any) -> Any:
    return {name: t for name, t in storage_of(wv).arrays_to_store().items() if isinstance(t, SmallTable)}
