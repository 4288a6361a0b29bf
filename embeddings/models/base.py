"""Model: gensim's face over a ModelState, which Word2Vec, Doc2Vec and FastText share."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Generic, Self, TypeVar, Unpack

import numpy as np

from embeddings._checks import positive_number, real_number, whole_number
from embeddings._gensim_names import refuse_gensim_3
from embeddings._messages import warn
from embeddings._types import Key, PathLike
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import InputError, RenamedError, SettingError, StateError, WrongTypeError
from embeddings.io.memory_maps import releasing_maps
from embeddings.io.model_file import open_kind, opened_file, save_kind
from embeddings.io.stored_objects import Annotated, class_only, pack_attributes, restore_attributes
from embeddings.models import vocabulary
from embeddings.models.model_queries import ModelQueries
from embeddings.models.session import Call, Session
from embeddings.models.settings import (
    FOR_RECOMMENDING,
    SETTINGS,
    Default,
    OptionKeywords,
    Options,
    Settings,
    check_setting,
    checked_settings,
    parse_freeze,
)
from embeddings.models.state import Kind, ModelState, state_of
from embeddings.models.training_input import AnyCorpus, choose_source, is_for_recommending
from embeddings.models.vocabulary import Counted, Growth
from embeddings.text.pipeline import Pipeline, settled_like
from embeddings.training.jobs import Schedule
from embeddings.training.tables import check_tables
from embeddings.vectors.access import has_mark, refuse_own_origin
from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)

_EVENTS = ("on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end")
_GENSIM_INTERNALS = (
    "add_null_word",
    "create_binary_tree",
    "init_weights",
    "make_cum_table",
    "update_weights",
)
_LOG_SECONDS = 10.0
_SAMPLER_RANGE = 2**31 - 1
_PICKLED_AS_THEY_ARE = ("wv", "dv", "pipeline", "raw_vocab", "lifecycle_events")
_FIRST_RELEASES_PRIVATE = ("_options", "_freeze", "_tree", "_padding", "_pretrained_rows")
_Value = TypeVar("_Value")


class StateAttribute(Generic[_Value]):
    """A public attribute of a model, which its state holds."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: Any = None) -> _Value:
        return self if model is None else getattr(state_of(model), self._name)  # type: ignore[return-value]

    def __set__(self, model: Any, value: _Value) -> None:
        setattr(state_of(model), self._name, value)

    def __delete__(self, model: Any) -> None:
        delattr(state_of(model), self._name)


class Model(ModelQueries, Annotated):
    _KIND: ClassVar[Kind]
    _state: ModelState

    wv = StateAttribute[KeyedVectors]()
    syn1neg = StateAttribute[np.ndarray]()
    syn1 = StateAttribute[np.ndarray]()
    pipeline = StateAttribute[Pipeline | None]()
    history = StateAttribute[list[dict[str, Any]]]()
    vocabulary_report = StateAttribute[dict[str, Any]]()
    raw_vocab = StateAttribute[dict[Key, int]]()
    lifecycle_events = StateAttribute[Any]()
    corpus_count = StateAttribute[int]()
    corpus_total_words = StateAttribute[int]()
    effective_min_count = StateAttribute[int]()
    train_count = StateAttribute[int]()
    total_train_time = StateAttribute[float]()
    min_alpha_yet_reached = StateAttribute[float]()
    running_training_loss = StateAttribute[float]()

    vector_size: int
    window: int | None
    shrink_windows: bool
    sg: int
    hs: int
    negative: int
    ns_exponent: float
    cbow_mean: int
    sample: float
    seed: int
    min_count: int
    max_vocab_size: int | None
    max_final_vocab: int | None
    sorted_vocab: int
    alpha: float
    min_alpha: float
    epochs: int
    workers: int
    null_word = 0
    comment: str | None = None
    compute_loss = False
    row_rates = False
    max_waiting_words: int | None = None
    automatic: Sequence[str] = ()  # the settings that were not given, and that a corpus may choose

    def __new__(cls, *_: Any, **__: Any) -> Self:
        model = super().__new__(cls)
        vars(model)["_state"] = ModelState(cls._KIND)
        return model

    def __init__(self, arguments: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        """`arguments` are the subclass constructor's, of which gensim's settings become attributes."""
        if arguments["null_word"]:
            raise SettingError("null_word is not needed: dm_concat=1 keeps its own padding. Leave it out.")
        state = self._state = ModelState(self._KIND)
        state.options = Options().updated(options)
        state.freeze = parse_freeze(state.options.freeze)
        defaults = [name for name in FOR_RECOMMENDING if isinstance(arguments[name], Default)]
        vars(self).update(checked_settings(arguments), automatic=[*arguments.get("automatic", ()), *defaults])
        state.min_alpha_yet_reached = Settings.of(self).alpha

    def build_vocab(
        self,
        corpus_iterable: Any = None,
        corpus_file: Any = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        *,
        min_count: int | None = None,
        sample: float | None = None,
    ) -> None:
        """Count a corpus and make the tables or, with `update`, add its new words to them.

        `min_count` and `sample` replace the model's own. `progress_per` has no effect.
        """
        source = choose_source(corpus_iterable, corpus_file, self._KIND.has_tags)
        self._suit(source, self._state.options)
        self._grow(
            lambda growth: growth.from_source(source, keep_raw_vocab), update, trim_rule, min_count, sample
        )

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Key, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        """As build_vocab, from each word's count."""
        for word in word_freq:
            if not isinstance(word, str | int | np.integer):
                raise WrongTypeError(f"word_freq has the key {word!r}. A word is a string or an integer.")
            if isinstance(word, str) and not word.strip():
                raise InputError(f"word_freq has the empty word {word!r}. Remove it.")
        keys = [word if isinstance(word, str) else int(word) for word in word_freq]
        counted = Counted(keys, _checked_counts(word_freq))
        taken = {
            "corpus_count": corpus_count or 0,
            "corpus_total_words": int(counted.counts.sum()),
            "raw_vocab": dict(word_freq) if keep_raw_vocab else {},
        }
        self._grow(lambda growth: growth.from_counts(counted, None, **taken), update, trim_rule)

    def scan_vocab(
        self,
        corpus_iterable: Any = None,
        corpus_file: Any = None,
        progress_per: int = 10000,
        *,
        workers: int | None = None,
        trim_rule: TrimRule | None = None,
    ) -> tuple[int, int]:
        """Count a corpus into `raw_vocab`, and return its numbers of words and documents.

        `progress_per` and `workers` have no effect.
        """
        state, source = self._state, choose_source(corpus_iterable, corpus_file, self._KIND.has_tags)
        corpus = state.exclusively(
            lambda: vocabulary.count(state, Settings.of(self), source, state.pipeline, trim_rule)
        )
        vars(state).update(
            scanned=corpus, raw_vocab=dict(zip(corpus.keys, corpus.counts.tolist(), strict=True))
        )
        return corpus.word_count, corpus.document_count

    def prepare_vocab(
        self,
        update: bool = False,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        min_count: int | None = None,
        sample: float | None = None,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Cut `raw_vocab` and make the tables, and report the cut. With `dry_run`, only report it."""
        if not self.raw_vocab:
            raise StateError("There are no counts to cut. Call scan_vocab() first, or use build_vocab().")
        least = check_setting("min_count", self.min_count if min_count is None else min_count)
        sample = check_setting("sample", self.sample if sample is None else sample)
        counted, corpus = Counted(list(self.raw_vocab), _checked_counts(self.raw_vocab)), self._state.scanned
        settings = replace(Settings.of(self), min_count=least, sample=sample)
        report = vocabulary.report_cut(self._state, settings, counted, update, trim_rule)
        taken: dict[str, Any] = {} if keep_raw_vocab else {"raw_vocab": {}, "scanned": None}
        if corpus is not None:
            taken["pipeline"] = settled_like(self.pipeline, corpus.pipeline)
            taken |= {"corpus_count": corpus.document_count, "corpus_total_words": corpus.word_count}
        if not dry_run:
            self._grow(
                lambda growth: growth.from_counts(counted, corpus, **taken), update, trim_rule, least, sample
            )
        return report

    def prepare_weights(self, update: bool = False) -> None:
        """Has no effect: prepare_vocab has made the tables."""
        self._state.counts()

    def reset_from(self, other_model: Any) -> None:
        """Take a copy of another model's words, tags and pipeline, and start from untrained vectors."""
        if not isinstance(other_model, Model) or self._KIND.has_tags > state_of(other_model).kind.has_tags:
            raise WrongTypeError(
                f"reset_from takes a {type(self).__name__}, not a {type(other_model).__name__}."
            )
        self._grow(lambda growth: growth.from_model(state_of(other_model).snapshot()), False, None)

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, int] | None = None
    ) -> dict[str, int]:
        """Bytes for the vocabulary and each table, and their "total"."""
        report = {} if report is None else report
        report |= vocabulary.estimate_memory(self._state, Settings.of(self), vocab_size or len(self.wv))
        report["total"] = sum(size for name, size in report.items() if name != "total")
        return report

    def train(
        self,
        corpus_iterable: Any = None,
        corpus_file: Any = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = _LOG_SECONDS,
        compute_loss: bool = False,
        callbacks: Iterable[Any] = (),
        **options: Unpack[OptionKeywords],
    ) -> tuple[int, int]:
        """Train on a corpus, and return the numbers of words trained on and read.

        The corpus's true counts drive the schedule; `total_examples` and `total_words` are only compared
        with them. `queue_factor` and `compute_loss` have no effect, since the loss is always computed.
        `options` replace the constructor's for this call, except that `freeze` lasts.
        """
        state, source = self._state, choose_source(corpus_iterable, corpus_file, self._KIND.has_tags)
        if word_count:
            raise SettingError("word_count is not supported. Use start_alpha, or checkpoint and resume.")
        if "keep_words" in options:
            raise SettingError("keep_words shapes the vocabulary. Give it to the constructor.")
        log_every = real_number("report_delay", report_delay, 0)

        def work() -> tuple[int, int]:
            chosen = state.options.updated(options) if options else state.options
            self._suit(source, chosen)
            call = self._call(chosen, callbacks, log_every, epochs, start_alpha, end_alpha)
            session = Session(state, call)
            state.require_usable()
            if "freeze" in options:
                state.freeze = parse_freeze(chosen.freeze)

            def read() -> AnyCorpus:
                corpus = session.as_numbered(session.read_known(source, recall=True))
                _compare_totals(corpus, total_examples, total_words)
                if "pretrained" in options and (
                    opened := vocabulary.open_pretrained(state, call.settings, chosen)
                ):
                    opened.start(state, 0)
                return corpus

            tally = session.train(source, read)
            return tally.trained_words, tally.words

        return state.exclusively(work)

    def update(
        self,
        corpus: Any,
        *,
        trim_rule: TrimRule | None = None,
        callbacks: Iterable[Any] = (),
        **keywords: Any,
    ) -> None:
        """Add a corpus's new words and tags, and train on it. The old words, pipeline and history stay.

        Each row's rate respects what it has learned already, unless `alpha` is given. `keywords` are the
        constructor's: `alpha`, `min_alpha` and the options hold for this call, and other settings stay.
        """
        from embeddings.models.updating import update  # most runs never need it

        update(
            self,
            corpus,
            keywords,
            trim_rule,
            partial(self._call, callbacks=callbacks, log_every=_LOG_SECONDS),
        )

    def get_latest_training_loss(self) -> float:
        """The loss summed over the epochs of the latest call of train(). `history` has it by epoch."""
        return self.running_training_loss

    def init_sims(self, replace: bool = False) -> None:
        """With `replace`, scale the vectors to length 1, which spoils them for further training."""
        (self.dv if hasattr(self, "dv") else self.wv).init_sims(replace)

    @releasing_maps(lambda model: state_of(model).sole_holders())
    def save(
        self,
        fname_or_handle: PathLike | BinaryIO,
        separately: Any = None,
        sep_limit: int | None = None,
        ignore: Iterable[str] = (),
        pickle_protocol: int | None = None,
    ) -> None:
        """Write one file, atomically. `separately`, `sep_limit` and `pickle_protocol` have no effect."""
        if unsaved := set(ignore or ()) & {"wv", "dv", "syn1neg", "syn1"}:
            raise SettingError(
                f"The file would not load without {sorted(unsaved)}. To save less, use wv.save()."
            )
        state = self._state.followed()
        refuse_own_origin(state.wv, fname_or_handle)
        metadata, tensors = state.to_tensors(checked_settings(vars(self)), ignore or ())
        tensors |= pack_attributes(self, ("_state", *SETTINGS), ignore)
        if len(state.wv):
            check_tables(state.tables(state.architecture(Settings.of(self))))
        # Saving a model as it was loaded is how a program rolls a file back.
        opened = state.opened if state.has_changed else None
        save_kind(fname_or_handle, self._KIND.name, metadata, tensors, opened=opened)

    @class_only
    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None, verify: bool | None = None) -> Self:
        """Open a saved model or a checkpoint. With `mmap="r"` processes share its tables."""
        model = cls.__new__(cls)
        state_of(model).opened = opened_file(fname)
        _, metadata, tensors = open_kind(fname, (cls._KIND.name,), mmap, verify)
        vars(model).update(metadata["settings"])
        state_of(model).from_tensors(metadata, tensors)
        restore_attributes(model, tensors)
        return model

    @property
    def layer1_size(self) -> int:
        """The width of the output tables."""
        return self._state.architecture(Settings.of(self)).output_size

    @property
    def cum_table(self) -> np.ndarray:
        """The cumulative distribution of negative samples, out of 2^31 - 1. Editing it has no effect."""
        logs = self.ns_exponent * np.log(np.maximum(self._state.counts(), 1))
        totals = np.cumsum(np.exp(logs - logs.max()))
        return np.round(totals / totals[-1] * _SAMPLER_RANGE).astype(np.uint32)

    if not TYPE_CHECKING:  # or the type checker would accept any attribute

        def __getattr__(self, name: str) -> Any:
            refuse_gensim_3("model", name)
            if name in _GENSIM_INTERNALS:
                raise RenamedError(f"{name} is one of gensim's inner steps. build_vocab() does them all.")
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self
            )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.automatic:  # it is the user's choice from now on
            self.automatic = [each for each in self.automatic if each != name]
        super().__setattr__(name, value)

    def __getitem__(self, key: Any) -> np.ndarray:
        """`in` comes here too."""
        raise WrongTypeError(
            "model[word] and `word in model` are gensim 3's. Write model.wv[word] and `word in model.wv`."
        )

    def __getstate__(self) -> dict[str, Any]:
        """As with save(), what belongs to this process or to one run stays behind."""
        state = self._state
        pickled = vars(self) | {
            name: getattr(state, name) for name in _PICKLED_AS_THEY_ARE if hasattr(state, name)
        }
        return pickled | {"_state": state.followed().own_tensors()}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        state = self._state
        for name, value in sorted(pickled.items(), key=lambda pair: pair[0] != "wv"):  # wv holds the pipeline
            if name == "_state":
                state.take_own_tensors(*value)
            elif name in _FIRST_RELEASES_PRIVATE:
                setattr(state, name[1:], value)
            elif isinstance(getattr(type(self), name, None), StateAttribute):
                setattr(state, name, value)
            else:
                vars(self)[name] = value
        state.mark_vectors()
        if self._KIND.has_tags and not has_mark(state.wv):  # from an earlier release
            state.mark_random_words(state.architecture(Settings.of(self)))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}<vocab={len(self.wv)}, vector_size={self.vector_size}, alpha={self.alpha}>"
        )

    def _start(self, iterable: Any, corpus_file: Any, trim_rule: TrimRule | None, callbacks: Any) -> None:
        """What a constructor does when it is given a corpus."""
        if iterable is None and corpus_file is None:
            self._state.deferred = {"trim_rule": trim_rule, "callbacks": list(callbacks or ())}
            return
        state, source = self._state, choose_source(iterable, corpus_file, self._KIND.has_tags)
        self._suit(source, state.options)
        call = self._call(state.options, callbacks := list(callbacks or ()), _LOG_SECONDS)
        session = Session(state, call)

        def read() -> AnyCorpus:
            corpus = (growth := Growth(state, call.settings, False, trim_rule)).from_source(source, False)
            if growth.chosen:
                vars(self).update(growth.chosen)
                session.take_settings(self._call(state.options, callbacks, _LOG_SECONDS))
            return corpus

        state.exclusively(lambda: session.train(source, read))

    def _suit(self, source: Any, options: Options) -> None:
        """gensim's defaults suit text, and on a log they recommend worse than popularity does."""
        chosen = {name: value for name, value in FOR_RECOMMENDING.items() if name in self.automatic}
        if chosen and not self.train_count and is_for_recommending(source, options):
            listed = ", ".join(f"{name}={value:g}" for name, value in chosen.items())
            logger.info("Chose settings that suit recommending: %s.", listed)
            for name, value in chosen.items():
                setattr(self, name, value)

    def _grow(
        self,
        change: Callable[[Growth], Any],
        update: bool,
        trim_rule: TrimRule | None,
        min_count: int | None = None,
        sample: float | None = None,
    ) -> None:
        def work() -> None:
            given = {"min_count": min_count, "sample": sample}
            for name, value in checked_settings({n: v for n, v in given.items() if v is not None}).items():
                setattr(self, name, value)
            rule = trim_rule or self._state.deferred.get("trim_rule")
            change(growth := Growth(self._state, Settings.of(self), update, rule))
            vars(self).update(growth.chosen)

        self._state.exclusively(work)

    def _call(
        self,
        options: Options,
        callbacks: Any,
        log_every: float,
        epochs: int | None = None,
        alpha: float | None = None,
        min_alpha: float | None = None,
    ) -> Call:
        callbacks = list(callbacks or ()) or self._state.deferred.get("callbacks", [])
        for callback in callbacks:
            if isinstance(callback, type) or not any(hasattr(callback, event) for event in _EVENTS):
                raise WrongTypeError(
                    f"A callback is an instance of CallbackAny2Vec, and {callback!r} is not."
                )
        bound = {
            event: [partial(getattr(each, event), self) for each in callbacks if hasattr(each, event)]
            for event in _EVENTS
        }
        if callable(options.validation):
            options = replace(options, validation=partial(options.validation, self))
        stored = checked_settings(vars(self) | ({} if epochs is None else {"epochs": epochs}))
        settings = Settings(**stored)
        schedule = Schedule(
            settings.alpha if alpha is None else positive_number("start_alpha", alpha),
            settings.min_alpha if min_alpha is None else real_number("end_alpha", min_alpha, 0),
            options.schedule,
            options.warmup,
        )
        vars(self).update(stored)
        return Call(
            settings,
            options,
            schedule,
            bound,
            log_every,
            stored,
            alpha is not None or callable(options.schedule),
        )


def settings_as_data(model: Model) -> dict[str, Any]:
    """All that says how the model learns."""
    state = state_of(model)
    return checked_settings(vars(model)) | state.subword_settings() | state.options.to_data()


def _checked_counts(counts: Mapping[Key, int]) -> np.ndarray:
    return np.array([whole_number(f"The count of {word!r}", n, 0) for word, n in counts.items()], np.int64)


def _compare_totals(corpus: AnyCorpus, documents: int | None, words: int | None) -> None:
    stated = (("total_examples", documents, corpus.document_count), ("total_words", words, corpus.word_count))
    for name, given, true in stated:
        if given and given != true:
            warn(f"{name} is {given:,}, but the corpus has {true:,}. The true count is used.")
