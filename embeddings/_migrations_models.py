"""Upgrades of the models and checkpoints that releases 0.1.0 and 0.2.0 stored."""

from typing import Any

MOVED_MODULES = {"training.tree": "training.windows.tree"}
MOVED_NAMES = {"models.options.Options": "types.SimpleNamespace"}

_FIRST_COUNTERS = (
    *("corpus_count", "corpus_total_words", "effective_min_count", "train_count", "total_train_time"),
    *("min_alpha_yet_reached", "running_training_loss"),
)
_FIRST_OPTIONS = (
    "schedule",
    "warmup",
    "reproducible",
    "replicas",
    "rounds",
    "reread",
    "stall_timeout",
    "label_sample",
)


def upgrade_model_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    return {"events": [], "origin": None, "numbered": None} | metadata


def upgrade_run_state(state: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("_tally", "_counters"): value for name, value in state.items()}


def upgrade_model_pickle(pickled: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """And whether it is an old one, whose vectors do not say if they are trained, nor from which seed."""
    if "pipeline" not in pickled:
        return pickled, False
    pickled = dict(pickled)
    pickled["wv"].pipeline = pickled.pop("pipeline")
    metadata, tensors = pickled.get("_state") or _take_first_state(pickled)
    return pickled | {"_state": (upgrade_model_metadata(metadata), tensors)}, True


def _take_first_state(pickled: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Release 0.1.0 kept everything as attributes of the model. Those of the state are taken out."""
    options = pickled.pop("_options")
    metadata = {
        "options": {name: getattr(options, name) for name in _FIRST_OPTIONS},
        "counters": {name: pickled.pop(name) for name in _FIRST_COUNTERS},
        "vocabulary_report": pickled.pop("vocabulary_report"),
        "history": pickled.pop("history"),
        "freeze": pickled.pop("_freeze"),
    }
    names = [name for name in ("syn1neg", "syn1", "_padding", "_pretrained_rows") if name in pickled]
    tensors = {name.lstrip("_"): pickled.pop(name) for name in names}
    if tree := pickled.pop("_tree"):
        tensors |= {f"tree.{name}": array for name, array in tree._asdict().items()}
    return metadata, tensors
