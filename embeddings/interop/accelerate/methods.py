"""What takes the place of gensim's methods. Each is given the original, for what it leaves to gensim."""

import itertools
import queue
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from gensim.models import Word2Vec
from gensim.models.doc2vec import Doc2Vec, TaggedLineDocument
from gensim.models.word2vec import LineSentence, PathLineSentences, Text8Corpus

from embeddings._types import CorpusLike, PathLike
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import Collector
from embeddings.corpus.lexicon import IdBlock
from embeddings.errors import EmbeddingsError, SettingError, StateError
from embeddings.interop.accelerate.view import memo_of
from embeddings.models.settings import check_setting
from embeddings.training.engines import Monitor, SharedTables
from embeddings.training.jobs import Counters
from embeddings.training.schedule import Schedule
from embeddings.training.tables import DOCUMENTS
from embeddings.training.windows.frozen_tables import Passes, one_sentence
from embeddings.training.windows.recipe import WindowRecipe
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
_BLOCK_SIZE = 1 << 16  # words and documents
_STORED = {list, tuple, np.ndarray, str, range}
_FILE_READERS = (LineSentence, PathLineSentences, Text8Corpus, TaggedLineDocument)
_Counts = tuple[int, int, int]  # words trained on, words read, and jobs


class _GensimModel(Protocol):
    """The private methods of gensim's that we call, so that its schedule and its log stay its own."""

    def _get_next_alpha(self, epoch_progress: float, cur_epoch: int) -> float: ...

    def _log_progress(self, *figures: object) -> None: ...

    def _log_epoch_end(self, *figures: object) -> None: ...

    def __getattr__(self, name: str) -> Any: ...


def train_on_iterable(
    original: Callable[..., _Counts],
    model: Word2Vec,
    data_iterable: CorpusLike,
    cur_epoch: int = 0,
    total_examples: int | None = None,
    total_words: int | None = None,
    queue_factor: int = 2,
    report_delay: float = 1.0,
    callbacks: Iterable[object] = (),
) -> _Counts:
    epoch = _Epoch(model, cur_epoch, total_examples, total_words, bool(callbacks), report_delay)
    given = (cur_epoch, total_examples, total_words, queue_factor, report_delay, callbacks)
    return epoch.train(data_iterable) or original(model, data_iterable, *given)


def train_on_file(
    original: Callable[..., _Counts],
    model: Word2Vec,
    corpus_file: PathLike,
    cur_epoch: int = 0,
    total_examples: int | None = None,
    total_words: int | None = None,
    callbacks: Iterable[object] = (),
    **offsets: object,
) -> _Counts:
    epoch = _Epoch(model, cur_epoch, total_examples, total_words, bool(callbacks), is_file=True)
    # These are the readers from which gensim builds the vocabulary. Without total_words, it raises.
    documents = (TaggedLineDocument if isinstance(model, Doc2Vec) else LineSentence)(corpus_file)
    counts = epoch.train(documents) if total_words else None
    given = (cur_epoch, total_examples, total_words, callbacks)
    return counts or original(model, corpus_file, *given, **offsets)


def infer_vector(
    original: Callable[..., np.ndarray],
    model: Word2Vec,
    doc_words: Iterable[Hashable],
    alpha: float | None = None,
    min_alpha: float | None = None,
    epochs: int | None = None,
) -> np.ndarray:
    if not isinstance(doc_words, str):  # which gensim refuses
        doc_words = list(doc_words)
        try:
            vector = _infer(model, doc_words, {"alpha": alpha, "min_alpha": min_alpha, "epochs": epochs})
            # With nothing to learn from, gensim gives a small random vector, which callers can normalize.
            if vector.any():
                return vector
        except EmbeddingsError as reason:
            memo_of(model).leave_to_gensim("inference", reason)
    return original(model, doc_words, alpha, min_alpha, epochs)


def _infer(model: Word2Vec, words: list[Hashable], given: dict[str, float | None]) -> np.ndarray:
    view, rows = memo_of(model).view_of(model, thoroughly=False), model.wv.key_to_index
    alpha, min_alpha, epochs = (check_setting(name, given[name] or getattr(model, name)) for name in given)
    ids = [rows[word] for word in words if word in rows]
    if ids and not 0 <= min(ids) <= max(ids) < len(view.recipe.counts):  # kernels check no bounds
        raise StateError("Its key_to_index names rows that it does not have.")
    tables = view.tables(model, writing=False, without=DOCUMENTS)
    passes = Passes(Schedule(alpha, min_alpha), epochs, view.settings.seed)
    known = np.array(ids, np.int32)
    vector = view.frozen_model.short(tables, known, passes)
    return view.frozen_model.run(tables, one_sentence(known), passes)[0][0] if vector is None else vector


class _Training:
    """What an epoch sets up, and the next one takes over unless the user's code has run in between."""

    def __init__(self, model: Word2Vec) -> None:
        if names := _overridden(model, _PASSED_BY):
            raise SettingError(
                f"{type(model).__name__} overrides {', '.join(names)}, which the kernels would pass by."
            )
        for name in ("alpha", "min_alpha"):
            check_setting(name, getattr(model, name))
        self.view = memo_of(model).view_of(model, thoroughly=True)
        self.recipe, self.tables = self.view.locked_recipe(), self.view.tables(model, writing=True)
        self.engine: SharedTables | None = None
        self.next_epoch = 0

    def read(self, model: Word2Vec, documents: CorpusLike) -> int:
        """Returns the number of documents. If they have no words, there is no engine."""
        view, recipe = self.view, self.recipe
        corpus = warn_if_blocked(
            "Reading the corpus", view.stall_timeout, lambda: _read_pass(model, documents, recipe)
        )
        if corpus.word_count:
            workload = recipe.workload(corpus, None, np.array(corpus.tag_keys, np.int32))
            self.engine = SharedTables(workload, self.tables, view.settings.workers, view.stall_timeout)
        return corpus.document_count


@dataclass
class _Epoch(Monitor):
    """One call of gensim's. It never asks the engine to rest: Ctrl-C ends the workers where it is raised."""

    model: _GensimModel
    number: int
    total_examples: int | None
    total_words: int | None
    has_callbacks: bool
    report_delay: float = 1.0
    is_file: bool = False

    def train(self, documents: CorpusLike) -> _Counts | None:
        """None, before the corpus is touched, where the epoch is left to gensim."""
        model: Any = self.model
        memo, self._began = memo_of(model), time.perf_counter()
        self._report_at = self._began + 1
        training = vars(memo).pop("training", None)  # in one step, so that two threads never share an engine
        if training is None or training.next_epoch != self.number:
            try:
                training = _Training(model)
            except EmbeddingsError as reason:
                memo.leave_to_gensim("training", reason)
                return None
        counters, jobs = Counters(), 0
        if training.engine is None:
            counters = Counters(documents=training.read(model, documents))
        if engine := training.engine:
            engine.begin_epoch(int(model.random.randint(2**31)), self._schedule(engine))
            jobs, counters = engine.advance(0, engine.steps, self)
        figures = self._figures(counters)
        self.model._log_epoch_end(*figures, self.is_file)  # noqa: SLF001
        model.total_train_time += figures[-1]
        if training.view.kind == "Word2Vec" and model.compute_loss:  # gensim's other models report none
            model.running_training_loss += counters.loss
        training.next_epoch = self.number + 1
        if training.next_epoch < model.epochs and not self.has_callbacks and not _overridden(model, _AROUND):
            if not _is_steady(documents, training.recipe.tags is not None):
                training.engine = None
            memo.training = training
        return counters.trained_words, counters.words, jobs

    def should_rest(self, unreported: Counters) -> bool:
        if time.perf_counter() >= self._report_at:
            self._report_at = time.perf_counter() + self.report_delay
            self.model._log_progress(None, queue.Queue(), *self._figures(unreported))  # noqa: SLF001
        return False

    def _schedule(self, engine: SharedTables) -> Callable[[float], float]:
        """gensim measures progress against the totals that it was given, of which a corpus may be a part."""
        if self.total_examples and not self.is_file:
            whole = engine.documents / self.total_examples
        else:
            whole = engine.words / (self.total_words or engine.words)
        return lambda share: self.model._get_next_alpha(share * whole, self.number)  # noqa: SLF001

    def _figures(self, counters: Counters) -> tuple[float | None, ...]:
        """As gensim's log takes them. The last is the seconds so far."""
        documents, words = (counters.documents, self.total_examples), (counters.words, self.total_words)
        return self.number, *documents, *words, counters.trained_words, time.perf_counter() - self._began


def _read_pass(model: Word2Vec, documents: Iterable[Any], recipe: WindowRecipe) -> EncodedCorpus:
    """By gensim's rules, which are not ours: any hashable is a token, even a blank.

    Ids are the model's rows of words, and the keys of tags are its rows of documents.
    """
    collector, rows = Collector(None, None), model.wv.key_to_index
    is_tagged, wanted = recipe.tags is not None, recipe.architecture.concatenated_tags
    ids: list[int] = []
    ends: list[int] = []
    tags: list[Any] = []

    def flush() -> None:
        closes = np.ones(len(ends), bool)
        collector.add(
            IdBlock(np.array(ids, np.int32), np.array(ends, np.int64), closes, tags if is_tagged else None)
        )
        del ids[:], ends[:], tags[:]

    for document in documents:
        known: Mapping[Hashable, int] = rows
        if is_tagged:
            tags.append([int(model.dv.get_index(tag)) for tag in document.tags if tag in model.dv])
            document = document.words
            if wanted and len(tags[-1]) != wanted:  # gensim counts such a document, and learns nothing of it
                tags[-1], known = [0] * wanted, {}
        ids += map(known.get, document, itertools.repeat(-1))
        ends.append(len(ids))
        if len(ids) + len(ends) >= _BLOCK_SIZE:
            flush()
    flush()
    return collector.finish(range(len(recipe.counts)), None, {})


def _is_steady(documents: CorpusLike, is_tagged: bool) -> bool:
    """Whether a pass runs none of the user's code, so that the next one would give the same."""
    if type(documents) not in _STORED:
        return type(documents) in _FILE_READERS
    if not is_tagged:
        return set(map(type, documents)) <= _STORED
    return all(
        isinstance(each, tuple) and {type(each.words), type(each.tags)} <= _STORED  # type: ignore[attr-defined]
        for each in documents
    )


def _overridden(model: Word2Vec, methods: Iterable[str]) -> list[str]:
    """Those that a subclass or a patch has replaced. A wrapper can copy `__module__`, but not its globals."""
    homes = {name: getattr(getattr(model, name), "__globals__", {}).get("__name__", "") for name in methods}
    ours = (f"{__package__}.", "gensim.models.")
    return [name for name, home in homes.items() if not home.startswith(ours)]
