"""Call: all that one call of train() was asked for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from embeddings.models.settings import Options, Settings
from embeddings.models.state import ModelState
from embeddings.training.schedule import Schedule


class Call(NamedTuple):
    """The user's functions are bound to the model, and take no argument."""

    settings: Settings
    options: Options
    schedule: Schedule
    callbacks: Mapping[str, Sequence[Callable[[], Any]]]  # by event
    log_every: float
    is_rate_given: bool  # for this very call; an update then keeps to it in every row

    def described(self, state: ModelState) -> dict[str, Any]:
        """All that shapes the result, by the names that checkpoints store."""
        options = self.options
        return {**vars(self.settings), **state.subword_settings(), **options.to_data()} | {
            "alpha": self.schedule.alpha,
            "min_alpha": self.schedule.min_alpha,
            "replicas": options.replicas if options.client else self.local_replicas,
            "rounds": options.rounds,
            "training on a cluster": options.client is not None,
            "validation": options.validation is not None,
            "validate_every": options.validate_every,
            "patience": options.patience,
            "tolerance": options.tolerance,
            "giving the rate": self.is_rate_given and state.train_count > 0,
            "freeze": {
                name: rows if isinstance(rows, bool | str) else len(rows)
                for name, rows in state.freeze.items()
            },
        }

    @property
    def local_replicas(self) -> int | None:
        options = self.options
        return (
            (options.replicas or self.settings.workers)
            if options.reproducible and not options.client
            else None
        )
