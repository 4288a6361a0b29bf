"""What the classes that are saved to a file share."""

import datetime
import json
import logging
from typing import Any, TypeVar

from embeddings.errors import RenamedError

logger = logging.getLogger(__name__)

_Method = TypeVar("_Method")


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

    def _events_as_data(self) -> Any:
        return json.loads(json.dumps(self.lifecycle_events, default=str, skipkeys=True))


def class_only(method: _Method) -> _Method:
    """For a classmethod: `model.load(path)` would leave `model` as it was, untrained, so it is refused."""
    return _ClassOnly(method.__func__)  # type: ignore[attr-defined, return-value]


class _ClassOnly(classmethod):
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is not None:
            return _refusal(type(instance).__name__, self.__func__.__name__)
        return super().__get__(instance, owner)


def _refusal(kind: str, name: str) -> Any:
    def refuse(*_: Any, **__: Any) -> None:
        raise RenamedError(f"{name}() returns a new object and changes none. Write: x = {kind}.{name}(path)")

    return refuse
