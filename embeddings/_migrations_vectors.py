"""What earlier releases stored of vectors."""

from collections.abc import Mapping
from typing import Any

MOVED_MODULES = {"vectors.subwords": "vectors.keyed"}
MOVED_NAMES = {
    "vectors.store.VectorStore": "types.SimpleNamespace",
    "scoring.neighbours.ResidentTable": "types.SimpleNamespace",
    "search.neighbours.ResidentTable": "types.SimpleNamespace",
}


def upgrade_vectors(
    name: str, metadata: Mapping[str, Any], tensors: Mapping[str, Any], random_words: str
) -> dict[str, Any]:
    """The metadata of a file's "wv" or "dv". Before version 3 nothing marked DBOW's words as untrained."""
    settings = metadata.get("settings", {})
    is_dbow = name == "wv" and "dv" in metadata and settings.get("sg") and not settings.get("dbow_words")
    is_random = is_dbow and not len(tensors["pretrained_rows"])
    return {"events": [], "untrained": random_words if is_random else None} | metadata[name]


def upgrade_pickled_vectors(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.2.0 pickled the parts of the seen n-grams as one dict."""
    parts = state.get("vectors_ngrams")
    return state | {f"seen_ngrams.{name}": parts[name] for name in parts} if type(parts) is dict else state


def upgrade_resident_vectors(state: dict[str, Any]) -> dict[str, Any]:
    """Releases 0.1.0 and 0.2.0 pickled the objects within."""
    if "_table" not in state:
        return state
    rows = vars(state["_table"])["_rows"]
    return {"keys": state["index_to_key"], "pipeline": None, "rows": rows, "device": state["device"]}
