"""Upgrades for dense models and TextVectorizers that releases 0.1.0 and 0.2.0 stored."""

from collections.abc import Sequence
from typing import Any

MOVED_MODULES = {"dense.layers": "scoring.dense.layers"}
MOVED_NAMES = {"scoring.layers.Preparation": "types.SimpleNamespace"}

# What both releases tokenized with, unless a whole model had a pipeline of its own.
RELEASED_PIPELINE = {
    "steps": [
        {"step": "Normalize", "form": "NFKC"},
        {"step": "UnicodeWords"},
        {"step": "Lowercase", "turkish": False},
    ],
    "on_empty": "drop",
    "phrases": [],
}
_RELEASED_PIPELINE_SHOWN = "Pipeline([Normalize(form='NFKC'), UnicodeWords(), Lowercase(turkish=False)])"
_INT8_ROUNDING = 1 / 100  # of a row's largest number: half a step, and as much again from the row's scale


def dense_model_state(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1.0 pickled the attributes themselves, and not what a file holds."""
    if "_stored" in state:
        return state
    state = {name: value for name, value in state.items() if name != "_resident"}
    layers, classes, inputs = state.pop("layers"), state.pop("classes"), dict(vars(state.pop("_preparation")))
    tensors = {} if (centre := inputs.pop("centre")) is None else {"centre": centre}
    for position, layer in enumerate(layers):
        tensors |= {f"layers.{position}.weights": layer.weights, f"layers.{position}.bias": layer.bias}
    metadata = {name.lstrip("_"): state.pop(name) for name in ("history", "validation", "_flat", "_origin")}
    metadata["layers"] = [{"name": x.name, "activation": x.activation, "slope": x.slope} for x in layers]
    metadata["classes"] = None if classes is None else classes.tolist()
    return state | {"_stored": (metadata | inputs, tensors)}


def dense_origin(origin: dict[str, Any]) -> dict[str, Any]:
    """A signature was the first numbers of the word vectors, and after inference of the documents' too."""
    if not isinstance(numbers := origin.get("signature"), list):
        return origin
    is_inferred = len(numbers) > 2 + min(numbers[0], 2) * min(numbers[1], 8)
    shown = origin.get("pipeline")
    is_default = shown == _RELEASED_PIPELINE_SHOWN
    return {name: value for name, value in origin.items() if name not in ("counts", "pipeline")} | {
        # Release 0.1.0 named no weighting: it knew inference, and plain means of known words.
        "weighting": origin.get("weighting", None if is_inferred else "mean"),
        "subwords": "weighting" in origin,
        "signature": {
            "first_numbers": numbers,
            "first_counts": origin.get("counts"),
            "pipeline": None if is_default else shown,
        },
        # Whose own pipeline counts, in place of RELEASED_PIPELINE.
        "own_pipeline_of": [] if is_default else ["model", "vectors"] if shown else ["model"],
    }


def vectorizer_state(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.2.0 kept the kind of output by itself, and no signature: the caller takes one now."""
    state = dict(state)
    if output := state.pop("_output", None):
        state["_sklearn_output_config"] = {"transform": output}
    if "model_" in state:
        state.setdefault("_origin", {"own_pipeline_of": ["model"]})
    return state


def first_numbers_difference(
    signature: dict[str, Any], tables: Sequence[tuple[int, Any]], counts: Any, pipeline: str
) -> str | None:
    """What tells a model from an upgraded signature, in words.

    `tables` has the number of keys and the first two rows of `wv`, and after inference of `dv`.
    """
    numbers = [x for keys, rows in tables for x in (keys, rows.shape[1], *rows[:, :8].ravel().tolist())]
    slack = 1e-4 + (_INT8_ROUNDING * abs(tables[0][1]).max(initial=0) if len(tables) == 1 else 0)
    stored = signature["first_numbers"]
    if len(numbers) != len(stored) or not all(
        abs(a - b) <= slack for a, b in zip(numbers, stored, strict=True)
    ):
        return "other vectors"
    if signature["first_counts"] and list(counts[:2]) != signature["first_counts"]:
        return "other word counts"
    if signature["pipeline"] not in (None, pipeline):
        return f"another pipeline than {signature['pipeline']}"
    return None
