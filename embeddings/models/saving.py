"""A model as metadata and tensors: see docs/file-format.md."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from embeddings.models.options import Options
from embeddings.models.settings import checked_settings
from embeddings.storage.keys import pack_keys, unpack_keys
from embeddings.text import Pipeline
from embeddings.training.tree import Tree
from embeddings.vectors.keyed import KeyedVectors

if TYPE_CHECKING:
    from embeddings.models.base import Model

COUNTERS = (
    "corpus_count",
    "corpus_total_words",
    "effective_min_count",
    "train_count",
    "total_train_time",
    "min_alpha_yet_reached",
    "running_training_loss",
)
_OWN_TABLES = ("syn1neg", "syn1", "_padding")


def to_tensors(model: "Model") -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    metadata: dict[str, Any] = {
        "settings": checked_settings(model),
        "options": model._options.to_data(),
        "counters": {name: np.asarray(getattr(model, name)).item() for name in COUNTERS},
        "vocabulary_report": model.vocabulary_report,
        "history": model.history,
        "events": model._events_as_data(),
        "pipeline": model.pipeline and model.pipeline.to_data(),
        "freeze": {name: None if isinstance(rows, list) else rows for name, rows in model._freeze.items()},
    }
    tensors = {"pretrained_rows": model._pretrained_rows}
    for name in ("wv", "dv"):
        if hasattr(model, name):
            metadata[name], arrays = getattr(model, name)._to_tensors(name)
            tensors |= arrays
    for name in _OWN_TABLES:
        if hasattr(model, name):
            tensors[name.lstrip("_")] = np.asarray(getattr(model, name), np.float32)
    if model._tree is not None:
        tensors |= {f"tree.{name}": array for name, array in model._tree._asdict().items()}
    if model.pipeline is not None:
        tensors |= model.pipeline._to_tensors()
    for name, rows in model._freeze.items():
        if isinstance(rows, list):
            tensors |= pack_keys(f"freeze.{name}", rows)
    return metadata, tensors


def restore_settings(model: "Model", metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> None:
    vars(model).update(metadata["settings"])
    model.lifecycle_events = metadata.get("events", [])
    model._options = Options.from_data(metadata["options"])
    model.pipeline = metadata["pipeline"] and Pipeline.from_data(metadata["pipeline"], tensors)
    model._freeze = {
        name: unpack_keys(f"freeze.{name}", tensors) if rows is None else rows
        for name, rows in metadata["freeze"].items()
    }


def restore_learning(model: "Model", metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> None:
    """What the model has learned and done: the part that resuming takes from a checkpoint."""
    vars(model).update({name: metadata["counters"][name] for name in COUNTERS})
    model.history, model.vocabulary_report = metadata["history"], metadata["vocabulary_report"]
    model._pretrained_rows = tensors["pretrained_rows"]
    for name in ("wv", "dv"):
        if name in metadata:
            setattr(model, name, KeyedVectors._from_tensors(name, metadata[name], tensors))
    for name in _OWN_TABLES:
        if name.lstrip("_") in tensors:
            setattr(model, name, tensors[name.lstrip("_")])
    model._tree = (
        Tree(*(tensors[f"tree.{name}"] for name in Tree._fields)) if "tree.nodes" in tensors else None
    )
