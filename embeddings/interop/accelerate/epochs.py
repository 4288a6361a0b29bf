"""One epoch of gensim's train(), on our engine."""

import queue
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from gensim.models.doc2vec import Doc2Vec, TaggedLineDocument
from gensim.models.word2vec import LineSentence

from embeddings.errors import EmbeddingsError, SettingError
from embeddings.interop.accelerate.gensim_corpus import is_steady, read_pass
from embeddings.interop.accelerate.view import memo_of, overridden
from embeddings.models.settings import check_setting
from embeddings.training.cpu.shared import SharedTables
from embeddings.training.jobs import Counters
from embeddings.training.workers import warn_if_blocked

# gensim calls these during an epoch, and we do not.
_PASSED_BY = (
    "_do_train_epoch",
    "_do_train_job",
    "_get_thread_working_mem",
    "_job_producer",
    "_log_epoch_progress",
    "_raw_word_count",
    "_worker_loop",
    "_worker_loop_corpusfile",
)
# We call these, or are called by them. A user's own may change anything between two epochs.
_AROUND = ("_train_epoch", "_train_epoch_corpusfile", "_get_next_alpha", "_log_epoch_end")
_Counts = tuple[int, int, int]  # words trained on, words read, and jobs


class _GensimModel(Protocol):
    """The private methods of gensim's that we call, so that its schedule and its log stay its own."""

    def _get_next_alpha(self, epoch_progress: float, cur_epoch: int) -> float: ...

    def _log_progress(self, *figures: Any) -> None: ...

    def _log_epoch_end(self, *figures: Any) -> None: ...

    def __getattr__(self, name: str) -> Any: ...


class _EpochCall(NamedTuple):
    number: int
    total_examples: int | None
    total_words: int | None
    has_callbacks: bool
    report_delay: float = 1.0
    is_file: bool = False


def train_on_iterable(
    original: Callable[..., _Counts],
    model: Any,
    data_iterable: Any,
    cur_epoch: int = 0,
    total_examples: int | None = None,
    total_words: int | None = None,
    queue_factor: int = 2,
    report_delay: float = 1.0,
    callbacks: Any = (),
) -> _Counts:
    call = _EpochCall(cur_epoch, total_examples, total_words, bool(callbacks), report_delay)
    given = (cur_epoch, total_examples, total_words, queue_factor, report_delay, callbacks)
    return _train(model, data_iterable, call) or original(model, data_iterable, *given)


def train_on_file(
    original: Callable[..., _Counts],
    model: Any,
    corpus_file: Any,
    cur_epoch: int = 0,
    total_examples: int | None = None,
    total_words: int | None = None,
    callbacks: Any = (),
    **offsets: Any,
) -> _Counts:
    call = _EpochCall(cur_epoch, total_examples, total_words, bool(callbacks), is_file=True)
    # These are the readers from which gensim builds the vocabulary. Without total_words, it raises.
    documents = (TaggedLineDocument if isinstance(model, Doc2Vec) else LineSentence)(corpus_file)
    counts = _train(model, documents, call) if total_words else None
    return counts or original(
        model, corpus_file, cur_epoch, total_examples, total_words, callbacks, **offsets
    )


class _Training:
    """What an epoch sets up, and the next one takes over unless the user's code has run in between."""

    def __init__(self, model: Any) -> None:
        if names := overridden(model, _PASSED_BY):
            raise SettingError(
                f"{type(model).__name__} overrides {', '.join(names)}, which the kernels would pass by."
            )
        for name in ("alpha", "min_alpha"):
            check_setting(name, getattr(model, name))
        self.view = memo_of(model).view_of(model, thoroughly=True)
        self.recipe, self.tables = self.view.locked_recipe(), self.view.tables(model, writing=True)
        self.engine: SharedTables | None = None
        self.next_epoch = 0

    def read(self, model: Any, documents: Any) -> int:
        """Returns the number of documents. If they have no words, there is no engine."""
        view, recipe = self.view, self.recipe
        corpus = warn_if_blocked(
            "Reading the corpus", view.stall_timeout, lambda: read_pass(model, documents, recipe)
        )
        if corpus.word_count:
            workload = recipe.workload(corpus, None, np.array(corpus.tag_keys, np.int32))
            self.engine = SharedTables(workload, self.tables, view.settings.workers, view.stall_timeout)
        return corpus.document_count


class _EpochLog:
    """The engine's monitor. It never asks for a rest: Ctrl-C ends the workers where it is raised."""

    def __init__(self, model: _GensimModel, call: _EpochCall) -> None:
        self._model, self._call, self._began = model, call, time.perf_counter()
        self._due = self._began + 1

    def should_rest(self, unreported: Counters) -> bool:
        if time.perf_counter() >= self._due:
            self._due = time.perf_counter() + self._call.report_delay
            self._model._log_progress(None, queue.Queue(), *self._figures(unreported))  # noqa: SLF001
        return False

    def is_interrupted(self) -> bool:
        return False

    def close(self, counters: Counters) -> float:
        """Returns the epoch's seconds."""
        figures = self._figures(counters)
        self._model._log_epoch_end(*figures, self._call.is_file)  # noqa: SLF001
        return figures[-1]

    def _figures(self, counters: Counters) -> tuple[Any, ...]:
        call, seconds = self._call, time.perf_counter() - self._began
        counts = (
            counters.documents,
            call.total_examples,
            counters.words,
            call.total_words,
            counters.trained_words,
        )
        return call.number, *counts, seconds


def _train(model: Any, documents: Any, call: _EpochCall) -> _Counts | None:
    """None, before the corpus is touched, where the epoch is left to gensim."""
    memo, log = memo_of(model), _EpochLog(model, call)
    training = vars(memo).pop("training", None)  # in one step, so that two threads never share an engine
    if training is None or training.next_epoch != call.number:
        try:
            training = _Training(model)
        except EmbeddingsError as reason:
            memo.leave_to_gensim("training", reason)
            return None
    counters, jobs = Counters(), 0
    if training.engine is None:
        counters = Counters(documents=training.read(model, documents))
    if engine := training.engine:
        engine.begin_epoch(int(model.random.randint(2**31)), _schedule(model, call, engine))
        jobs, counters = engine.advance(0, engine.steps, log)
    model.total_train_time += log.close(counters)
    if training.view.kind == "Word2Vec" and model.compute_loss:  # gensim's other models report none
        model.running_training_loss += counters.loss
    training.next_epoch = call.number + 1
    if training.next_epoch < model.epochs and not call.has_callbacks and not overridden(model, _AROUND):
        if not is_steady(documents, training.recipe.tags is not None):
            training.engine = None
        memo.training = training
    return counters.trained_words, counters.words, jobs


def _schedule(model: _GensimModel, call: _EpochCall, engine: SharedTables) -> Callable[[float], float]:
    """gensim measures progress against the totals that it was given, of which a corpus may be a part."""
    if call.total_examples and not call.is_file:
        whole = engine.documents / call.total_examples
    else:
        whole = engine.words / (call.total_words or engine.words)
    return lambda share: model._get_next_alpha(share * whole, call.number)  # noqa: SLF001
