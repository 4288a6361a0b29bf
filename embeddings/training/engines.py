"""What gets a run through an epoch."""

from collections.abc import Callable
from typing import Protocol

from embeddings.training.jobs import Counters


class Monitor(Protocol):
    """Asked on the caller's thread while an engine works."""

    def should_rest(self, unreported: Counters) -> bool:
        """Whether to come to rest soon. `unreported` is the work since `advance` began."""

    def is_interrupted(self) -> bool:
        """Whether to come to rest at once, even if that loses the round under way."""


class Engine(Protocol):
    """An epoch is `steps` steps of about equal work. Between steps a run can rest, and later go on."""

    steps: int
    copies: int  # of the tables, which train apart and are merged
    words: int
    documents: int
    digest: str  # after begin_epoch: equal for two engines only if their steps hold the same documents

    def begin_epoch(self, seed: int, rate_at: Callable[[float], float]) -> None: ...

    def advance(self, start: int, stop: int, monitor: Monitor) -> tuple[int, Counters]:
        """Work from `start` toward `stop`. Returns the step reached, which the tables reflect exactly."""

    def reload(self) -> None:
        """The user's code has run, and may have edited the tables."""

    def close(self) -> None: ...
