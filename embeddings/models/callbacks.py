"""The base class of callbacks, and binding them to a model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from embeddings._public import public
from embeddings.errors import WrongTypeError

_EVENTS = ("on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end")


@public()
class CallbackAny2Vec:
    """Override any of these. They run on the caller's thread while the workers are at rest.

    A callback may query, edit or save the model. An exception from it ends the run and reaches the caller.
    """

    def on_train_begin(self, model: Any) -> None:
        """Before the first epoch, and again when a run is resumed."""

    def on_epoch_begin(self, model: Any) -> None:
        """Before each epoch."""

    def on_epoch_end(self, model: Any) -> None:
        """After each epoch, whose record is then the last in `model.history`."""

    def on_train_end(self, model: Any) -> None:
        """After the last epoch, and after early stopping has restored the best model."""


def bound_callbacks(callbacks: Sequence[object], model: object) -> dict[str, list[Callable[[], object]]]:
    """By event. A callback may be of any class, such as gensim's, and have only some of the methods."""
    for callback in callbacks:
        if isinstance(callback, type) or not any(hasattr(callback, event) for event in _EVENTS):
            raise WrongTypeError(f"A callback is an instance of CallbackAny2Vec, and {callback!r} is not.")
    return {
        event: [partial(getattr(each, event), model) for each in callbacks if hasattr(each, event)]
        for event in _EVENTS
    }
