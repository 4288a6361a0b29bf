"""Where a run stands: all that a checkpoint needs beside the model."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from embeddings.training.jobs import Tally


@dataclass
class RunState:
    epoch: int = 0
    step: int = 0
    steps: int = 1  # in this epoch
    layout: str = ""  # of those steps; another release or another cluster may divide an epoch otherwise
    bins: int | None = None  # on a cluster; a resumed run keeps them, however many workers it has
    owed_events: list[str] = field(default_factory=lambda: ["on_epoch_begin"])  # for the callbacks
    epoch_tally: Tally = field(default_factory=Tally)
    earlier_tally: Tally = field(default_factory=Tally)  # of the epochs before
    epoch_corpus: str | None = None  # the fingerprint of what this epoch read, where each reads anew
    validations_passed: int = 0  # scored or skipped
    scores: list[float] = field(default_factory=list)
    epoch_score: float | None = None  # taken at this epoch's very end
    stopped_early: bool = False
    finished: bool = False
    setup_seconds: float = 0.0
    training_seconds: float = 0.0
    epoch_seconds: float = 0.0
    scoring_seconds: float = 0.0
    last_scoring_seconds: float = 0.0

    @property
    def tally(self) -> Tally:
        return self.earlier_tally + self.epoch_tally

    def restart_epoch(self) -> None:
        self.step, self.epoch_seconds, self.epoch_tally, self.epoch_score = 0, 0.0, Tally(), None

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        tallies: dict[str, Any] = {name: Tally(**data[name]) for name in ("epoch_tally", "earlier_tally")}
        return cls(**data | tallies)
