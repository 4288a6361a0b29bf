"""What the classes that are saved to a file share."""

import datetime
import json
import logging
from typing import Any, SupportsIndex, TypeVar

import embeddings
from embeddings.errors import RenamedError

logger = logging.getLogger(__name__)

_Method = TypeVar("_Method")


class Stored:
    """Pickles by its public name, so that modules can move. A user's subclass pickles by its own name."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        kind = type(self)
        if not kind.__module__.startswith("embeddings."):
            return super().__reduce_ex__(protocol)
        return embeddings._blank, (kind.__name__,), self.__getstate__()


def stored_class(name: str) -> Any:
    """The class that a file or a pickle names."""
    return type(embeddings._blank(name))


class Annotated:
    """Notes of the user's own, saved with the object. Unlike gensim, the package adds none by itself."""

    lifecycle_events: list[dict[str, Any]] | None  # None turns the recording off

    def add_lifecycle_event(
        self, event_name: str, log_level: int | None = logging.INFO, **event: Any
    ) -> None:
        """Record `event` with its name and time. A value that JSON cannot hold is saved as its text."""
        event |= {"event": event_name, "datetime": datetime.datetime.now().isoformat()}
        if log_level:
            logger.log(log_level, "%s: %s", type(self).__name__, event)
        if self.lifecycle_events is not None:
            self.lifecycle_events.append(event)


def events_as_data(owner: Annotated) -> Any:
    return json.loads(json.dumps(owner.lifecycle_events, default=str, skipkeys=True))


def class_only(method: _Method) -> _Method:
    """For a classmethod: `model.load(path)` would leave `model` as it was, untrained, so it is refused."""
    return _ClassOnly(method.__func__)  # type: ignore[attr-defined, return-value]


class _ClassOnly(classmethod):
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return super().__get__(instance, owner)
        kind, name = type(instance).__name__, self.__func__.__name__

        def refuse(*_: Any, **__: Any) -> None:
            raise RenamedError(
                f"{name}() returns a new object and changes none. Write: x = {kind}.{name}(path)"
            )

        return refuse
