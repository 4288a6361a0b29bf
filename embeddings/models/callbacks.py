"""The base class of callbacks."""

from typing import Any

from embeddings._public import public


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
