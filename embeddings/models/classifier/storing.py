"""A fitted classifier as a file's metadata and tensors, whole or cut down to a size."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from embeddings._messages import setting
from embeddings._types import PathLike
from embeddings.corpus.arrays import offsets_of
from embeddings.errors import FormatError, SettingError
from embeddings.io.model_file import save_kind, write_tensors
from embeddings.kernels.score.bags import Bags
from embeddings.models.classifier.features import Design, Features
from embeddings.models.classifier.fitted import Fitted
from embeddings.text.pipeline import Pipeline, pack_pipeline
from embeddings.training.classifier.calibration import Link
from embeddings.training.classifier.weights import rows_of

Stored = tuple[dict[str, Any], dict[str, np.ndarray]]
KIND = "TextClassifier"
_SPARE_BYTES = 1024  # for a header whose numbers have grown, and for the padding between tensors
_PLAIN_FIELDS = "classes", "task", "commonest", "is_indicator", "full_coverage", "report"
_LARGEST_CODE = 127


def save(target: PathLike | BinaryIO, fitted: Fitted, others: Stored, max_bytes: int | None) -> None:
    """`others` are what the file holds beside the fit."""

    def with_others(stored: Stored) -> Stored:
        return stored[0] | others[0], stored[1] | others[1]

    metadata, tensors = with_others(pack(fitted))
    if max_bytes is not None and _size_of(metadata, tensors) > max_bytes:
        bare = {
            name: x[:0] if name.startswith(("features.", "weights.")) else x for name, x in tensors.items()
        }
        room = max_bytes - _size_of(metadata, bare) - _SPARE_BYTES
        metadata, tensors = with_others(pack(_pruned(fitted, room), is_rounded=True))
    save_kind(target, KIND, metadata, tensors)


def pack(fitted: Fitted, is_rounded: bool = False) -> Stored:
    """A rounded weight takes a byte: its root, on a scale for all, so that small ones keep their worth."""
    features, weights = fitted.features, fitted.weights
    pipeline, tensors = pack_pipeline(fitted.pipeline)
    values, largest = weights.weights, float(np.abs(weights.weights).max(initial=1e-30))
    if is_rounded:
        values = (np.sign(values) * np.rint(_LARGEST_CODE * np.sqrt(np.abs(values) / largest))).astype(
            np.int8
        )
    narrow = np.min_scalar_type(len(fitted.classes))
    tensors |= {
        "features.keys": features.keys,
        "features.counts": features.counts.astype(np.min_scalar_type(features.text_count)),
        "weights.lengths": np.diff(weights.starts).astype(narrow),
        "weights.labels": weights.words.astype(narrow),
        "weights.values": values,
    }
    metadata = {name: getattr(fitted, name) for name in _PLAIN_FIELDS} | {
        "pipeline": pipeline,
        "design": features.design._asdict(),
        "text_count": features.text_count,
        "link": fitted.link._asdict(),
        "largest_weight": largest,
    }
    return metadata, tensors


def unpack(
    metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray], pipeline: Pipeline | None = None
) -> Fitted:
    keys, counts = (np.array(tensors[f"features.{name}"], np.uint32) for name in ("keys", "counts"))
    values = tensors["weights.values"].astype(np.float32)
    if tensors["weights.values"].dtype == np.int8:
        values *= np.abs(values) * (metadata["largest_weight"] / _LARGEST_CODE**2)
    weights = Bags(offsets_of(tensors["weights.lengths"]), tensors["weights.labels"].astype(np.int32), values)
    # Kernels check no bounds.
    if not (
        all(array.ndim == 1 for array in (keys, counts, *weights))
        and np.isfinite(values).all()
        and len(keys) == len(counts) == len(weights.starts) - 2
        and weights.starts[-1] == len(weights.words) == len(values)
        and np.diff(weights.starts).min() >= 0
        and 0 <= weights.words.min(initial=0) <= weights.words.max(initial=0) < len(metadata["classes"])
    ):
        raise FormatError("The classifier is damaged: its features and weights do not agree. Save it again.")
    return Fitted(
        pipeline or Pipeline.from_data(metadata["pipeline"], tensors),
        Features(Design(**metadata["design"]), keys, counts, metadata["text_count"]),
        weights,
        Link(**metadata["link"]),
        **{name: metadata[name] for name in _PLAIN_FIELDS},
    )


def _size_of(metadata: dict[str, Any], tensors: dict[str, np.ndarray]) -> int:
    write_tensors(out := io.BytesIO(), KIND, metadata, tensors)
    return out.tell()


def _pruned(fitted: Fitted, room: int) -> Fitted:
    """With the weights that move scores most, as many as take `room` bytes when they are rounded."""
    features, weights = fitted.features, fitted.weights
    label_bytes = np.min_scalar_type(len(fitted.classes)).itemsize
    feature_bytes = features.keys.itemsize + np.min_scalar_type(features.text_count).itemsize + label_bytes
    importances, owners = features.importances(), weights.owners()
    effects = np.append(importances, np.inf)[owners] * weights.weights**2  # the bias is kept first
    order = np.argsort(-effects, kind="stable")[: max(0, room)]
    sizes = np.full(len(order), label_bytes + 1)
    sizes[np.unique(owners[order], return_index=True)[1]] += feature_bytes
    kept = np.sort(order[np.cumsum(sizes) <= room])
    used = np.setdiff1d(owners[kept], len(features))
    if not len(used):
        raise SettingError(
            f"{setting('max_bytes')} leaves no room for any word. Allow at least some kilobytes more."
        )
    fewer = Bags(np.searchsorted(kept, weights.starts), weights.words[kept], weights.weights[kept])
    return replace(
        fitted,
        features=replace(features, keys=features.keys[used], counts=features.counts[used]),
        weights=rows_of(fewer, np.append(used, len(features))),
        full_coverage=fitted.full_coverage * float(importances[used].sum() / importances.sum()),
    )
