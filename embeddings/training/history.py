"""What a run records of each epoch, and of each score within one. docs/training.md explains the fields."""

from typing import NotRequired, TypedDict


class HistoryRecord(TypedDict):
    run: NotRequired[int]  # the model adds it, since a run does not know of those before it
    event: str
    epoch: float
    words: int
    documents: int
    documents_left_out: int
    rate: float
    loss: float | None
    words_per_second: float
    score: float | None
    baseline: NotRequired[float]
    setup_seconds: float
    training_seconds: float
    scoring_seconds: float
