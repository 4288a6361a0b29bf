"""What other packages ask of a model, whatever its kind. A `thing` is anything that `load` gives."""

import importlib
from collections.abc import Iterator
from typing import Any, TypeGuard

import numpy as np

from embeddings._types import TextsLike
from embeddings.models.base import Model
from embeddings.models.kinds import Kind
from embeddings.models.settings import Settings
from embeddings.models.state import state_of
from embeddings.training.tables import is_zero
from embeddings.vectors.averaging import Averager, Embedded
from embeddings.vectors.keyed import KeyedVectors


def kind_of(model: Model) -> Kind:
    return state_of(model).kind


def word_vectors(thing: object) -> KeyedVectors | None:
    """A model's, or the thing itself if it is vectors."""
    if isinstance(thing, Model):
        return thing.wv
    return thing if isinstance(thing, KeyedVectors) else None


def document_vectors(thing: object) -> KeyedVectors | None:
    return state_of(thing).vectors().get("dv") if isinstance(thing, Model) else None


def infers(thing: object, weighting: str | None = None) -> TypeGuard[Model]:
    """Whether a text's vector is inferred, and is no mean of its words'."""
    return weighting is None and isinstance(thing, Model) and kind_of(thing).infers


def embedded_batches(
    thing: Model | KeyedVectors,
    texts: TextsLike,
    weighting: str | None,
    subwords: bool = True,
    **settings: float | None,
) -> Iterator[Embedded]:
    """What `embed` stacks. `settings` are those of inference."""
    if isinstance(thing, KeyedVectors):
        return Averager(thing, weighting, subwords).batches(texts)
    return thing._embedded_batches(texts, weighting, subwords, **settings)  # noqa: SLF001


def output_tables(model: Model) -> list[np.ndarray]:
    """Those that it has, always in one order."""
    state = state_of(model)
    found = (state.held(spec) for spec in state.TABLES if spec.is_output)
    return [table for table in found if table is not None]


def own_table(thing: object, attribute: str) -> np.ndarray | None:
    """None unless the thing is a model that has such a table."""
    return state_of(thing).own_tables.get(attribute) if isinstance(thing, Model) else None


def is_untrained(thing: object) -> TypeGuard[Model]:
    """A model from another program may have no history, but then its output rows tell."""
    if not isinstance(thing, Model) or thing.train_count or thing.history:
        return False
    return all(map(is_zero, output_tables(thing)))


def variant_of(model: Model) -> str:
    """Its name as the shell's --model."""
    variants = state_of(model).kind.variants
    return next(
        name
        for name, keywords in variants.items()
        if all(getattr(model, keyword) == value for keyword, value in keywords.items())
    )


def stored_settings(model: Model) -> dict[str, Any]:
    """Those of its attributes that are settings, checked, as a file holds them."""
    return vars(Settings.of(model))


def settings_as_data(model: Model) -> dict[str, Any]:
    """All that says how the model learns: its settings, those of its n-grams, and its stored options."""
    state = state_of(model)
    return stored_settings(model) | state.subword_settings() | state.options.to_data()


def precompile(model: Model) -> None:
    """Compile the kernels that several workers and an update would need too."""
    architecture = state_of(model).architecture(Settings.of(model))
    if architecture.precompiler is not None:
        for is_update in (False, True):
            importlib.import_module(architecture.precompiler).precompile(architecture, is_update=is_update)
