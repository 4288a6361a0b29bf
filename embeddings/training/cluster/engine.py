"""Getting through an epoch on a cluster: round after round, and going on after a loss."""

import contextlib
import logging
import math
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import StallError, TrainingError
from embeddings.training.cluster.bins import Binning, Outline, outline
from embeddings.training.cluster.connection import Cluster, Tick, WorkerLost, deal, versions
from embeddings.training.cluster.coordinator import Coordinator, TagRows
from embeddings.training.cluster.reading import ClusterCorpus
from embeddings.training.cluster.worker import Position, Round
from embeddings.training.engines import Monitor
from embeddings.training.jobs import Counters
from embeddings.training.recipe import Recipe
from embeddings.training.replicas import is_repetitive
from embeddings.training.tables import Tables

if TYPE_CHECKING:
    from dask.distributed import Client, Future

logger = logging.getLogger(__name__)

# In a run. A round costs traffic, so there are fewer than within a process, and a higher rate makes up.
_ROUNDS_FOR_TWO_BINS, _ROUNDS_FOR_ANOTHER, _MOST_ROUNDS = 10, 25, 480
_USUAL_RATE = 0.025  # above it, bins drift apart sooner, and get up to twice the rounds
_MOST_RATE_FACTOR = 1.4
_WELL_TRAINING_RATE = 0.035  # from here up, merging costs little progress, and a higher rate only adds noise
_LEAST_ROUND_WORDS = 64  # for one bin
_ROUND_WORDS = 50_000_000  # for one bin, at most; a many-core worker gets through that in seconds
_RATE_POINTS = 1025
_MOST_LOSSES = 5  # in a row, with no new round merged between them
_PATIENCE_WHEN_INTERRUPTED = 5.0


class ClusterSettings(NamedTuple):
    client: "Client"
    bins: int | None
    rounds: int | None
    epochs: int
    alpha: float
    validate_every: float | None
    reproducible: bool
    stall_timeout: float | None


class _Interrupted(Exception):
    pass


class ClusterEngine:
    """A step is a round. The client's tables are brought up to date whenever it rests."""

    def __init__(
        self,
        settings: ClusterSettings,
        recipe: Recipe,
        tables: Tables,
        corpus: EncodedCorpus | ClusterCorpus,
        rows: np.ndarray,
        tag_rows: np.ndarray,
        tag_chances: np.ndarray | None,
        check_sentences: Callable[[int], None],
    ) -> None:
        """`check_sentences` is given the longest one's length, which only the workers can tell."""
        self._settings, self._recipe, self._tables = settings, recipe, tables
        self.words, self.documents = corpus.word_count, corpus.document_count
        self._cluster = Cluster(settings.client, settings.stall_timeout)
        self._coordinator: Coordinator | None = None
        self._bins: dict[int, Future] = {}  # futures, where the corpus lies on the workers
        whole_documents = recipe.needs_whole_documents or tag_chances is not None
        try:
            addresses = list(self._cluster.workers())
            self.bins = settings.bins or len(addresses)
            outlines = self._make_bins(corpus, rows, whole_documents)
            repeated = sum(each.words * each.repeated_share for each in outlines.values()) / self.words
            # No number of rounds helps such a corpus, so it is divided only as far as its size demands.
            fewest = math.ceil(self.words / _ROUND_WORDS)
            if is_repetitive(repeated, recipe.kept_shares) and self.bins > fewest:
                logger.info("Most tokens repeat one just before them, so fewer bins train.")
                self.bins = fewest
                outlines = self._make_bins(corpus, rows, whole_documents)
            check_sentences(max(each.longest_sentence for each in outlines.values()))
        except BaseException:
            self._cluster.close()
            raise
        self._tags = TagRows(outlines, tag_rows, tag_chances)
        self._numbers, self.copies = list(outlines), len(outlines)

        self.steps = min(settings.rounds or rounds_in_epoch(self.words, self.copies, settings), self.words)
        self._losses = 0
        # Workers deal their own jobs, in a way that only the same versions are sure to repeat.
        self.digest = f"{[each.words for each in outlines.values()]} {versions()}"
        logger.info("Training %d bins on %d workers.", len(outlines), min(len(outlines), len(addresses)))

    def begin_epoch(self, seed: int, rate_at: Callable[[float], float]) -> None:
        rates = np.array([rate_at(at) for at in np.linspace(0, 1, _RATE_POINTS)])
        self._seed, self._rates = seed, rates_for_bins(rates, self.copies)

    def advance(self, start: int, stop: int, monitor: Monitor) -> tuple[int, Counters]:
        # Where the client's tables stand, and the workers'.
        self._here = self._there = Position(uuid.uuid4().hex, start, Counters())

        def tick() -> None:
            under_way = [Counters(*counts) for at, *counts in self._cluster.reports if at == self._there.name]
            monitor.should_rest(sum(under_way, self._there.counters))
            if monitor.is_interrupted():
                raise _Interrupted

        while self._here.step < stop:
            try:
                self._work(stop, monitor, tick)
                break
            except WorkerLost as lost:
                self._salvage()
                self._note_loss(lost)
            except _Interrupted:
                self._cluster.stall_timeout = _PATIENCE_WHEN_INTERRUPTED
                with contextlib.suppress(StallError):
                    self._salvage()
                break
        return self._here.step, self._here.counters

    def reload(self) -> None:
        if self._coordinator is not None:
            self._coordinator.close()
            self._coordinator = None

    def close(self) -> None:
        self.reload()
        self._cluster.close()
        self._bins = {}

    def _make_bins(
        self, corpus: EncodedCorpus | ClusterCorpus, rows: np.ndarray, whole_documents: bool
    ) -> dict[int, Outline]:
        """The outlines of those that are not empty."""
        self._binning = Binning(corpus, rows, self.bins, whole_documents)
        client, numbers = self._cluster.client, list(range(self._binning.count))
        if isinstance(corpus, ClusterCorpus):
            self._bins = {number: self._binning.submit(number) for number in numbers}
            futures = [client.submit(outline, bin) for bin in self._bins.values()]
            outlines = self._cluster.gather("dividing the corpus", futures)
        else:
            outlines = [outline(self._binning.make_here(number)) for number in numbers]
        return {number: each for number, each in enumerate(outlines) if each.documents}

    def _bin_at(self, number: int, address: str) -> "Future":
        if self._bins:
            return self._bins[number]
        bin = self._binning.make_here(number)
        return self._cluster.client.scatter([bin], workers=[address], hash=False)[0]

    def _work(self, stop: int, monitor: Monitor, tick: Tick) -> None:
        wanted = min(len(self._numbers), len(self._cluster.members))
        if self._coordinator and len(self._coordinator.workers) < wanted:
            self.reload()  # workers have joined, and there are bins to spare
        if self._coordinator is None:
            workers = self._cluster.workers(tick)
            self._coordinator = Coordinator(self._cluster, self._recipe, self._tables, self._tags)
            threads = dict.fromkeys(workers, 1) if self._settings.reproducible else workers
            self._coordinator.start(
                deal(self._numbers, list(workers)), self._bin_at, threads, self.steps, tick
            )
        while True:
            self._there = self._coordinator.run_round(Round(self._seed, self._rates, self._there), tick)
            if self._there.step == stop or monitor.should_rest(self._there.counters):
                break
        self._coordinator.fetch(list(self._coordinator.workers))
        self._here, self._losses = self._there, 0

    def _salvage(self) -> None:
        """Whatever was not merged is dropped whole, and so is done exactly once when it is done again."""
        coordinator, self._coordinator = self._coordinator, None
        try:
            while coordinator is not None:
                with contextlib.suppress(WorkerLost):
                    position = coordinator.salvage(self._here.stretch)
                    if position is not None and position.step > self._here.step:
                        self._here, self._losses = position, 0
                    break
        finally:
            self._there = self._here
            if coordinator is not None:
                coordinator.close()

    def _note_loss(self, lost: WorkerLost) -> None:
        self._losses += 1
        if self._losses > _MOST_LOSSES:
            raise TrainingError(
                f"Workers were lost {self._losses} times with no progress between, last the one at {lost}. "
                "See their logs: each needs memory for about three copies of the model."
            )
        share = self._here.step / self.steps
        logger.warning("Lost the worker at %s. The run goes on from %.0f%% of the epoch.", lost, 100 * share)


def rounds_in_epoch(words: int, bins: int, settings: ClusterSettings) -> int:
    """As for `replicas.rounds_in_run`, it is their number in the whole run that keeps the quality."""
    drift = min(2, max(1, settings.alpha / _USUAL_RATE))
    in_run = min(_MOST_ROUNDS, drift * (_ROUNDS_FOR_TWO_BINS + _ROUNDS_FOR_ANOTHER * (bins - 2)))
    wanted = max(in_run / settings.epochs, 1 / (settings.validate_every or 1))  # a score needs a round's end
    return math.ceil(max(min(wanted, words / (bins * _LEAST_ROUND_WORDS)), words / (bins * _ROUND_WORDS)))


def rates_for_bins(rates: np.ndarray, bins: int) -> np.ndarray:
    """Merging averages away some of the bins' progress. At a low rate, a model would end up undertrained."""
    factor = min(_MOST_RATE_FACTOR, bins ** (1 / 3))
    return np.minimum(factor * rates, np.maximum(rates, _WELL_TRAINING_RATE))
