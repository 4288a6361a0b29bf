"""A model's state as the metadata and tensors of a file: see docs/file-format.md."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from embeddings._migrations import upgrade_model_metadata
from embeddings.corpus.pending_counts import PendingCounts
from embeddings.io.key_packing import pack_keys, unpack_keys
from embeddings.io.stored_objects import events_as_data
from embeddings.models.settings import Options, Settings
from embeddings.models.state import COUNTERS, ModelState, NumberedCorpus
from embeddings.text.pipeline import Pipeline, pack_pipeline
from embeddings.training.tables import Tables
from embeddings.vectors.keyed import unpack_vectors
from embeddings.vectors.packing import pack_vectors

Metadata = dict[str, Any]
_LONGEST_HISTORY_IN_HEADER = 100_000  # records; the header has room for about three times that


def pack_state(
    state: ModelState, settings: Settings, ignore: Iterable[str] | None = None
) -> tuple[Metadata, Tables]:
    """A program's attributes on the vectors are stored too, less `ignore`, unless that is None."""
    state = state.snapshot()
    metadata, tensors = pack_own(state)
    metadata |= {"settings": vars(settings), "events": events_as_data(state)}
    metadata["pipeline"], phrases = pack_pipeline(state.pipeline)
    for name, vectors in state.vectors().items():
        metadata[name], arrays = pack_vectors(vectors, name, ignore)
        tensors |= arrays
    return metadata, tensors | phrases


def take_state(state: ModelState, metadata: Metadata, tensors: Tables) -> None:
    metadata = upgrade_model_metadata(metadata)
    take_own(state, metadata, tensors)
    state.lifecycle_events = metadata["events"]
    for name in metadata.keys() & {"wv", "dv"}:
        setattr(state, name, unpack_vectors(name, metadata, tensors))
    state.pipeline = metadata["pipeline"] and Pipeline.from_data(metadata["pipeline"], tensors)
    state.after_opening()


def pack_own(state: ModelState) -> tuple[Metadata, Tables]:
    """All but the vectors and the events, which a pickle holds as the objects they are."""
    metadata: Metadata = {
        "options": state.options.to_data(),
        "counters": {name: np.asarray(getattr(state, name)).item() for name in COUNTERS},
        "vocabulary_report": state.vocabulary_report,
        "history": list(state.history),
        "freeze": {name: None if isinstance(rows, list) else rows for name, rows in state.freeze.items()},
        "origin": state.origin,
        "numbered": state.numbered and [list(each) for each in state.numbered],
    }
    tensors = {"pretrained_rows": state.pretrained_rows} | state.other_tensors()
    if len(state.history) > _LONGEST_HISTORY_IN_HEADER:
        tensors["history"] = np.frombuffer(json.dumps(metadata.pop("history")).encode(), np.uint8)
    for attribute, table in state.own_tables.items():
        if table is not None:
            tensors[attribute] = np.asarray(table, np.float32)
    if state.pending.size:
        tensors |= state.pending.to_tensors()
    for name, rows in state.freeze.items():
        if isinstance(rows, list):
            tensors |= pack_keys(f"freeze.{name}", rows)
    return metadata, tensors


def take_own(state: ModelState, metadata: Metadata, tensors: Tables) -> None:
    state.options = Options.from_data(metadata["options"])
    state.freeze = {
        name: unpack_keys(f"freeze.{name}", tensors) if rows is None else rows
        for name, rows in metadata["freeze"].items()
    }
    vars(state).update({name: metadata["counters"][name] for name in COUNTERS})
    state.history = json.loads(tensors["history"].tobytes()) if "history" in tensors else metadata["history"]
    state.vocabulary_report, state.origin = metadata["vocabulary_report"], metadata["origin"]
    state.pretrained_rows = tensors["pretrained_rows"]
    state.numbered = metadata["numbered"] and [NumberedCorpus(*each) for each in metadata["numbered"]]
    state.pending = PendingCounts.from_tensors(tensors) if "waiting.counts" in tensors else PendingCounts()
    state.own_tables = {
        spec.attribute: tensors[spec.attribute] for spec in state.TABLES if spec.attribute in tensors
    }
    state.take_other_tensors(tensors)
