"""What gets a run through an epoch, and the usual way: threads on shared tables."""

from collections.abc import Callable, Iterator
from typing import Protocol

from embeddings.training.jobs import Counters, Job
from embeddings.training.recipe import Learner, Workload
from embeddings.training.tables import Tables
from embeddings.training.workers import run_tasks


class Monitor(Protocol):
    """Asked on the caller's thread while an engine works."""

    def should_rest(self, unreported: Counters) -> bool:
        """Whether to come to rest soon. `unreported` is the work since `advance` began."""

    def is_interrupted(self) -> bool:
        """Whether to come to rest at once, even if that loses the round under way."""
        return False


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
        """The user's code has run, and may have edited the tables. Only an engine with copies cares."""
        return

    def close(self) -> None: ...


class LocalEngine(Engine):
    """One whose learners are in this process."""

    copies = 1

    def __init__(self, workload: Workload, workers: int, stall_timeout: float | None) -> None:
        self._workload, self._workers, self._stall_timeout = workload, workers, stall_timeout
        self.words, self.documents = workload.plan.words, workload.plan.documents
        self._learners: list[Learner] = []
        self._job: Callable[[int], Job]

    def begin_epoch(self, seed: int, rate_at: Callable[[float], float]) -> None:
        self._job = self._workload.plan.epoch(seed, rate_at)
        self.digest = self._workload.plan.digest(self._job)

    def close(self) -> None:
        self._learners = []

    def _learn(self, learner: int, number: int, counters: list[Counters]) -> Iterator[str]:
        yield f"job {number + 1} of {self._workload.plan.jobs}"
        counters[learner] += self._learners[learner](self._job(number))


class SharedTables(LocalEngine):
    """All workers update the same tables without locks, and a step is a job.

    This is a deliberate data race (Niu et al., "Hogwild!", 2011). Two workers seldom write one row at
    once, and when they do, part of a small step is lost: a float is never torn, and no index or length
    is ever shared. The rows for which "seldom" fails, the most frequent, are private during a job.
    """

    def __init__(
        self,
        workload: Workload,
        tables: Tables,
        workers: int,
        stall_timeout: float | None,
        touched: Tables | None = None,
    ) -> None:
        super().__init__(workload, min(workers, workload.plan.most_workers), stall_timeout)
        self.steps = workload.plan.jobs
        self._learners = [workload.learner(tables, touched, self._workers) for _ in range(self._workers)]
        self._learners[0].compile()

    def advance(self, start: int, stop: int, monitor: Monitor) -> tuple[int, Counters]:
        if self.steps == 1 and start < stop:  # a job is short and waits for nothing, so it needs no watching
            return stop, self._learners[0](self._job(0))
        counters = [Counters()] * self._workers
        done = run_tasks(
            stop - start,
            lambda worker, number: self._learn(worker, start + number, counters),
            self._workers,
            self._stall_timeout,
            lambda: monitor.should_rest(sum(counters, Counters())),
        )
        return start + done, sum(counters, Counters())
