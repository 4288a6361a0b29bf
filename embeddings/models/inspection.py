"""What the rest of the package asks of a model, whatever its kind. A `thing` is anything that `load` gives."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from embeddings.models import base, embedding
from embeddings.models.base import Model
from embeddings.models.kinds import KINDS, Kind
from embeddings.models.settings import Settings, checked_settings
from embeddings.models.state import state_of
from embeddings.training.precompile import rehearse
from embeddings.training.tables import is_zero
from embeddings.vectors.averaging import Embedded
from embeddings.vectors.keyed import KeyedVectors


def kind_of(thing: object) -> Kind | None:
    return KINDS[state_of(thing).kind.name] if isinstance(thing, Model) else None


def word_vectors(thing: object) -> KeyedVectors | None:
    """A model's, or the thing itself if it is vectors."""
    if isinstance(thing, Model):
        return thing.wv
    return thing if isinstance(thing, KeyedVectors) else None


def document_vectors(thing: object) -> KeyedVectors | None:
    return state_of(thing).vectors().get("dv") if isinstance(thing, Model) else None


def infers(thing: object, weighting: str | None = None) -> bool:
    """Whether a text's vector is inferred, and is no mean of its words'."""
    kind = kind_of(thing)
    return weighting is None and kind is not None and kind.infers


def embedded_batches(
    thing: Model | KeyedVectors, texts: Any, weighting: str | None, subwords: bool = True, **settings: Any
) -> Iterator[Embedded]:
    """What `embed` stacks. `settings` are those of inference."""
    return embedding.embedded_batches(thing, texts, weighting, subwords, **settings)


def output_tables(model: Model) -> list[np.ndarray]:
    """Those that it has, always in one order."""
    found = (getattr(state_of(model), name, None) for name in ("syn1neg", "syn1"))
    return [table for table in found if table is not None]


def position_weights(thing: object) -> np.ndarray | None:
    """A row for each place in the window, if the thing is a model that learns such."""
    return getattr(thing, "position_weights", None)


def is_untrained(thing: object) -> bool:
    """A model from another program may have no history, but then its output rows tell."""
    if not isinstance(thing, Model) or thing.train_count or thing.history:
        return False
    return all(map(is_zero, output_tables(thing)))


def variant_of(model: Model) -> str:
    """Its name as the shell's --model."""
    variants = KINDS[state_of(model).kind.name].variants
    return next(
        name
        for name, keywords in variants.items()
        if all(getattr(model, keyword) == value for keyword, value in keywords.items())
    )


def stored_settings(model: Model) -> dict[str, Any]:
    """Those of its attributes that are settings, checked, as a file holds them."""
    return checked_settings(vars(model))


def settings_as_data(model: Model) -> dict[str, Any]:
    """All that says how the model learns: its settings, those of its n-grams, and its stored options."""
    return base.settings_as_data(model)


def precompile(model: Model) -> None:
    """Compile the kernels that several workers and an update would need too."""
    for is_update in (False, True):
        rehearse(state_of(model).architecture(Settings.of(model)), is_update=is_update)
