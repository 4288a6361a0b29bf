"""Upgrades for the pipelines that earlier releases stored."""

from collections.abc import Mapping
from typing import Any


def upgrade_step(step: Mapping[str, Any]) -> dict[str, Any]:
    """Up to release 0.2.0, UnicodeWords had no setting, and cut all unspaced scripts into characters."""
    return {"unspaced": "annex29", **step} if step["step"] == "UnicodeWords" else dict(step)


def upgrade_pipeline_state(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1.0 pickled a Pipeline's attributes as they were, and not its steps as data."""
    if "_data" in state:
        return state
    state = dict(state)
    steps = *state.pop("_text_steps"), state.pop("_tokenizer"), *state.pop("_token_steps")
    state["_data"] = {
        "steps": [{"step": type(step).__name__, **_fields(step)} for step in steps],
        "phrases": [_fields(table) for table in state.pop("_phrases")],
    }
    return state


def _fields(held: object) -> dict[str, Any]:
    return {name: value for name, value in vars(held).items() if not name.startswith("_")}
