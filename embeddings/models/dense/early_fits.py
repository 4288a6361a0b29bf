"""What was fitted on texts before format version 3. It reads them as it did, and has a shorter signature."""

import dataclasses
from typing import Any

import numpy as np

from embeddings.corpus.encoder import input_of
from embeddings.corpus.new_texts import listed_texts
from embeddings.corpus.reading import Input, Readable
from embeddings.text.pipeline import Pipeline, have_same_steps
from embeddings.vectors.access import readable_table

_INT8_ROUNDING = 1 / 100  # of a row's largest number: half a step, and as much again from the row's scale
_STEPS = [
    {"step": "Normalize", "form": "NFKC"},
    {"step": "UnicodeWords"},
    {"step": "Lowercase", "turkish": False},
]
_DEFAULT = Pipeline.from_data({"steps": _STEPS, "on_empty": "drop", "phrases": []})
_DEFAULT_SHOWN = "Pipeline([Normalize(form='NFKC'), UnicodeWords(), Lowercase(turkish=False)])"


def is_early(origin: dict[str, Any]) -> bool:
    return isinstance(origin["signature"], list)


def early_origin(model: Any, weighting: str | None) -> dict[str, Any]:
    """For a pickled TextVectorizer, which kept none."""
    return {"weighting": weighting, "pretokenized": False, "signature": _first_numbers(model, weighting)}


def early_difference(model: Any, weighting: str | None, origin: dict[str, Any]) -> str | None:
    """What tells the model from the fit's, in words."""
    words, numbers = getattr(model, "wv", model), _first_numbers(model, weighting)
    slack = 1e-4 + (_INT8_ROUNDING * np.abs(_first_rows(words)).max(initial=0) if weighting else 0)
    if len(numbers) != len(origin["signature"]) or not np.allclose(numbers, origin["signature"], 0, slack):
        return "other vectors"
    if origin.get("counts") and list(words.expandos.get("count", ())[:2]) != origin["counts"]:
        return "other word counts"
    if origin.get("pipeline") not in (None, _DEFAULT_SHOWN, repr(model.pipeline)):
        return f"another pipeline than {origin['pipeline']}"
    return None


def early_reader(model: Any, weighting: str | None, origin: dict[str, Any], named: Pipeline | None) -> Any:
    """What embeds as the model did then: bare vectors had no pipeline, and the default stood in for none."""
    from embeddings.vectors.averaging import as_first_fitted  # scoring numbers never loads numba

    shown = origin.get("pipeline")
    has_own = shown != _DEFAULT_SHOWN if shown else hasattr(model, "wv")
    pipeline = (model.pipeline if has_own else None) or _DEFAULT
    if named and not have_same_steps(named, pipeline):
        pipeline = named
    if weighting is not None:
        return as_first_fitted(getattr(model, "wv", model), pipeline)
    return model if model.pipeline or named else _InferenceByDefault(model)


@dataclasses.dataclass
class _InferenceByDefault:
    model: Any

    def embed(self, texts: Any, weighting: None, subwords: bool) -> np.ndarray:
        if isinstance(texts, Readable):
            texts = _ReadByDefault(input_of(texts))
        else:
            texts = [_DEFAULT(text) if isinstance(text, str) else text for text in listed_texts(texts)]
        return self.model.embed(texts, weighting, subwords=subwords)


@dataclasses.dataclass
class _ReadByDefault(Readable):
    given: Input

    def _as_input(self) -> Input:
        return Input(self.given.source, self.given.settings._replace(pipeline=_DEFAULT))


def _first_numbers(model: Any, weighting: str | None) -> list[float]:
    numbers = []
    for vectors in (getattr(model, "wv", model), *([model.dv] if weighting is None else [])):
        first = _first_rows(vectors)
        numbers += [len(vectors.key_to_index), first.shape[1], *first[:, :8].ravel().tolist()]
    return numbers


def _first_rows(vectors: Any) -> np.ndarray:
    return readable_table(vectors)[:2]
