"""Model: the face that every kind has over its state. It is gensim's, as far as that goes."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Generic, Self, TypeVar

import numpy as np

from embeddings._checks import real_number
from embeddings._gensim_names import refuse_gensim_3
from embeddings._messages import warn
from embeddings._migrations import upgrade_model_pickle
from embeddings._types import CorpusLike, Key, PathLike, PathOrFile, TextsLike
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import RenamedError, SettingError, WrongTypeError
from embeddings.io.model_file import open_kind, opened_file, save_kind
from embeddings.io.stored_objects import (
    Annotated,
    class_only,
    pack_attributes,
    releasing_maps,
    restore_attributes,
)
from embeddings.models import storing
from embeddings.models.resuming import chosen_before
from embeddings.models.session import LOG_SECONDS, Session
from embeddings.models.settings import Call, Options, Settings, check_setting
from embeddings.models.state import ModelState, state_of
from embeddings.models.tags import numbered_as_known
from embeddings.models.training_input import AnyCorpus, as_raw_if_strings, choose_source
from embeddings.models.vocabulary import BYTES_PER_KEY, Growth
from embeddings.text.pipeline import Pipeline
from embeddings.training.history import HistoryRecord
from embeddings.training.tables import check_tables
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.spelling import KeyLike
from embeddings.vectors.storage import storage_of

if TYPE_CHECKING:
    from embeddings.vectors.averaging import Embedded

    _HasSettings = Settings  # which are a model's attributes
else:
    _HasSettings = object

_GENSIM_INTERNALS = {
    "add_null_word",
    "create_binary_tree",
    "init_weights",
    "make_cum_table",
    "update_weights",
}
_PICKLED_AS_THEY_ARE = ("wv", "dv", "raw_vocab", "lifecycle_events")
_Value = TypeVar("_Value")


class StateAttribute(Generic[_Value]):
    """A public attribute of a model, which its state holds."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: object, owner: object = None) -> _Value:
        return self if model is None else getattr(state_of(model), self._name)  # type: ignore[return-value]

    def __set__(self, model: object, value: _Value) -> None:
        setattr(state_of(model), self._name, value)

    def __delete__(self, model: object) -> None:
        delattr(state_of(model), self._name)


class OwnTable(StateAttribute[np.ndarray]):
    """One of the tables that the state holds itself. A model that has no use for it lacks the attribute."""

    def __get__(self, model: object, owner: object = None) -> Any:
        if model is not None and self._name not in state_of(model).own_tables:
            raise AttributeError(self._name)
        return self if model is None else state_of(model).own_tables[self._name]

    def __set__(self, model: object, value: np.ndarray) -> None:
        state_of(model).own_tables = state_of(model).own_tables | {self._name: value}

    def __delete__(self, model: object) -> None:
        self.__get__(model)
        tables = state_of(model).own_tables
        state_of(model).own_tables = {name: table for name, table in tables.items() if name != self._name}


class Model(Annotated, _HasSettings):
    _STATE: ClassVar[type[ModelState]]
    _state: ModelState

    wv = StateAttribute[KeyedVectors]()
    pipeline = StateAttribute[Pipeline | None]()
    history = StateAttribute[list[HistoryRecord]]()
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

    def __new__(cls, *_: object, **__: object) -> Self:
        model = super().__new__(cls)
        vars(model).update(cls._STATE.kind.attributes, _state=cls._STATE())
        return model

    def __init__(
        self,
        sentences: CorpusLike | None = None,
        corpus_file: PathOrFile | None = None,
        *,
        trim_rule: TrimRule | None = None,
        callbacks: Iterable[object] = (),
        **keywords: Any,
    ) -> None:
        """`keywords` are the kind's settings, and the options."""
        self._start(sentences, locals(), keywords)

    def build_vocab(
        self,
        corpus_iterable: CorpusLike | None = None,
        corpus_file: PathOrFile | None = None,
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
        source = self._source(corpus_iterable, corpus_file)
        self._suit(source, self._state.options)
        if sample is not None and not self._state.kind.takes("sample"):
            raise WrongTypeError(f"A {type(self).__name__} has no sample. Leave it out.")

        def change(growth: Growth) -> None:
            growth.from_corpus(growth.read(source), keep_raw_vocab)

        self._grow(change, update, trim_rule, min_count=min_count, sample=sample)

    def reset_from(self, other_model: "Model") -> None:
        """Take a copy of another model's words, tags and pipeline, and start from untrained vectors."""
        other = state_of(other_model) if isinstance(other_model, Model) else None
        if other is None or self._state.kind.has_tags > other.kind.has_tags:
            raise WrongTypeError(
                f"reset_from takes a {type(self).__name__}, not a {type(other_model).__name__}."
            )
        self._grow(lambda growth: growth.from_model(other.snapshot()), False, None)

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, int] | None = None
    ) -> dict[str, int]:
        """Bytes for the vocabulary and each table, and their "total"."""
        state, words, report = self._state, vocab_size or len(self.wv), {} if report is None else report
        architecture = state.architecture(Settings.of(self))
        shapes = architecture.shapes(words, state.tag_count or 0)
        report["vocab"] = words * BYTES_PER_KEY
        report |= {spec.report: 4 * math.prod(shapes[spec.name]) for spec in architecture.tables}
        if state.kind.has_tags:
            report["doctag_lookup"] = len(state.dv) * BYTES_PER_KEY
        report["total"] = sum(size for name, size in report.items() if name != "total")
        return report

    def train(
        self,
        corpus_iterable: CorpusLike | None = None,
        corpus_file: PathOrFile | None = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = LOG_SECONDS,
        compute_loss: bool = False,
        callbacks: Iterable[object] = (),
        **options: Any,
    ) -> tuple[int, int]:
        """Train on a corpus, and return the numbers of words trained on and read.

        The corpus's true counts drive the schedule; `total_examples` and `total_words` are only compared
        with them. `queue_factor` and `compute_loss` have no effect, since the loss is always computed.
        `options` replace the constructor's for this call, except that `freeze` lasts.
        """
        state, source = self._state, self._source(corpus_iterable, corpus_file)
        if word_count:
            raise SettingError("word_count is not supported. Use start_alpha, or checkpoint and resume.")
        if "keep_words" in options:
            raise SettingError("keep_words shapes the vocabulary. Give it to the constructor.")
        log_every = real_number("report_delay", report_delay, 0)

        def work() -> tuple[int, int]:
            chosen = state.options.updated(options) if options else state.options
            self._suit(source, chosen)
            call = Call.of(self, chosen, start_alpha, end_alpha, epochs)
            freeze = chosen.freeze if "freeze" in options else state.freeze
            session = Session(self, source, call, freeze, callbacks, log_every)
            state.require_usable()

            def read() -> AnyCorpus:
                corpus = numbered_as_known(state, session.read_known(), call.settings, chosen)
                _compare_totals(corpus, total_examples, total_words)
                if options.get("pretrained") is not None:
                    from embeddings.models.pretrained import Pretrained

                    Pretrained(state, call.settings, chosen.pretrained).start(state, 0)
                return corpus

            counters = session.train(read)
            return counters.trained_words, counters.words

        return state.exclusively(work)

    def update(
        self,
        corpus: CorpusLike,
        *,
        trim_rule: TrimRule | None = None,
        callbacks: Iterable[object] = (),
        **keywords: Any,
    ) -> None:
        """Add a corpus's new words and tags, and train on it. The old words, pipeline and history stay.

        Each row's rate respects what it has learned already, unless `alpha` is given. `keywords` are the
        constructor's: `alpha`, `min_alpha` and the options hold for this call, and other settings stay.
        """
        from embeddings.models.updating import update  # most runs never need it

        source = self._source(corpus, None)
        self._state.exclusively(lambda: update(self, source, keywords, trim_rule, callbacks))

    def embed(self, texts: TextsLike, weighting: str | None = None, *, subwords: bool = True) -> np.ndarray:
        """A float32 row for each string, token list or document of a Corpus; zeros where no word is known.

        Strings go through the model's pipeline and phrases, and token lists are taken as they are.
        `weighting` is as in KeyedVectors.embed. Without it, Doc2Vec infers the vectors as infer_vectors
        does, TextEncoder uses "sum", and other models "sif". With `subwords=False`, FastText and TextEncoder
        pass over unseen words, as others do.
        """
        from embeddings.vectors.averaging import stacked

        return stacked(self._embedded_batches(texts, weighting, subwords), self.vector_size)

    def get_latest_training_loss(self) -> float:
        """The loss summed over the epochs of the latest call of train(). `history` has it by epoch."""
        return self.running_training_loss

    def init_sims(self, replace: bool = False) -> None:
        """With `replace`, scale the vectors to length 1, which spoils them for further training."""
        self._state.vectors().get("dv", self.wv).init_sims(replace)

    @releasing_maps(lambda model: state_of(model).sole_holders())
    def save(
        self,
        fname_or_handle: PathLike | BinaryIO,
        separately: object = None,
        sep_limit: int | None = None,
        ignore: Iterable[str] = (),
        pickle_protocol: int | None = None,
    ) -> None:
        """Write one file, atomically. `separately`, `sep_limit` and `pickle_protocol` have no effect."""
        if unsaved := set(ignore or ()) & {"wv", "dv", *(spec.attribute for spec in self._state.TABLES)}:
            raise SettingError(
                f"The file would not load without {sorted(unsaved)}. To save less, use wv.save()."
            )
        state, settings = self._state.followed(), Settings.of(self)
        storage_of(state.wv).refuse_own_origin(fname_or_handle)
        metadata, tensors = storing.pack_state(state, settings, ignore or ())
        tensors |= pack_attributes(self, ("_state", *state.kind.attributes), ignore)
        if len(state.wv):
            check_tables(state.tables(state.architecture(settings)))
        # Saving a model as it was loaded is how a program rolls a file back.
        opened = state.opened if state.has_changed else None
        save_kind(fname_or_handle, state.kind.name, metadata, tensors, opened=opened)

    @class_only
    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None, verify: bool | None = None) -> Self:
        """Open a saved model or a checkpoint. With `mmap="r"` processes share its tables."""
        model = cls.__new__(cls)
        state_of(model).opened = opened_file(fname)
        _, metadata, tensors = open_kind(fname, (cls._STATE.kind.name,), mmap, verify)
        vars(model).update(metadata["settings"])
        storing.take_state(state_of(model), metadata, tensors)
        restore_attributes(model, tensors)
        return model

    if not TYPE_CHECKING:  # or the type checker would accept any attribute

        def __getattr__(self, name: str) -> Any:
            refuse_gensim_3("model", name)
            if name in _GENSIM_INTERNALS:
                raise RenamedError(f"{name} is one of gensim's inner steps. build_vocab() does them all.")
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self
            )

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.automatic:  # it is the user's choice from now on
            self.automatic = [each for each in self.automatic if each != name]
        super().__setattr__(name, value)

    def __getitem__(self, key: KeyLike) -> np.ndarray:
        """`in` comes here too."""
        raise WrongTypeError(
            "model[word] and `word in model` are gensim 3's. Write model.wv[word] and `word in model.wv`."
        )

    def __getstate__(self) -> dict[str, Any]:
        """As with save(), what belongs to this process or to one run stays behind."""
        held = {name: value for name, value in vars(self._state).items() if name in _PICKLED_AS_THEY_ARE}
        return vars(self) | held | {"_state": storing.pack_own(self._state.followed())}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        state, (pickled, is_old) = self._state, upgrade_model_pickle(pickled)
        storing.take_own(state, *pickled["_state"])
        for name, value in pickled.items():
            if name != "_state":
                vars(state if name in _PICKLED_AS_THEY_ARE else self)[name] = value
        state.after_opening()
        if is_old:
            with contextlib.suppress(SettingError):  # which is for train() to raise
                storage_of(state.wv).note_seed(check_setting("seed", self.seed))
                state.mark_random_words(state.architecture(Settings.of(self)))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}<vocab={len(self.wv)}, vector_size={self.vector_size}, alpha={self.alpha}>"
        )

    # What a kind may override.

    def _embedded_batches(
        self, texts: TextsLike, weighting: str | None, subwords: bool, **settings: float | None
    ) -> Iterator["Embedded"]:
        """What `embed` stacks. `settings` are for a kind that infers."""
        from embeddings.vectors.averaging import Averager

        return Averager(self._state.snapshot().wv, weighting, subwords).batches(texts)

    def _suit(self, source: CorpusLike, options: Options) -> None:
        """A chance to choose `automatic` settings for a corpus that has not been read yet."""

    # The steps of the calls above.

    def _source(self, iterable: CorpusLike | None, corpus_file: PathOrFile | None) -> CorpusLike:
        kind = self._state.kind
        source = choose_source(iterable, corpus_file, kind.has_tags)
        return as_raw_if_strings(source) if kind.takes_strings else source

    def _start(
        self,
        corpus: CorpusLike | None,
        arguments: Mapping[str, Any],
        keywords: Mapping[str, Any],
        **vectors: KeyedVectors | None,
    ) -> None:
        """All of a constructor, given its named `arguments` and its other `keywords`."""
        state = self._state = self._STATE()
        kind, given = state.kind, {**keywords, **arguments}
        # A keyword that the constructor has worked out itself, as Doc2Vec does `sg`, is refused as an option.
        options = {
            name: value for name, value in keywords.items() if name in arguments or not kind.takes(name)
        }
        state.options = Options().updated(options)
        kind.check_options(state.options)
        state.freeze = state.options.freeze
        for name, usual in kind.attributes.items():
            vars(self)[name] = check_setting(name, given.get(name, usual))
        state.min_alpha_yet_reached = self.alpha
        for name in ("wv", "dv") if kind.has_tags else ("wv",):
            own = vectors.get(name)
            setattr(state, name, KeyedVectors(self.vector_size) if own is None else own)
        state.architecture(Settings.of(self))
        trim_rule, callbacks = given["trim_rule"], list(given["callbacks"] or ())
        if corpus is None and given["corpus_file"] is None:
            state.deferred = {"trim_rule": trim_rule, "callbacks": callbacks}
            return
        source = self._source(corpus, given["corpus_file"])
        self._suit(source, state.options)
        session = Session(self, source, Call.of(self, state.options), state.freeze, callbacks)

        def read() -> AnyCorpus:
            vars(self).update(chosen := chosen_before(session.call))
            growth = Growth(self, False, trim_rule, **chosen)
            encoded = growth.read(source)
            growth.from_corpus(encoded)
            session.call = Call.of(self, state.options)
            return encoded

        state.exclusively(lambda: session.train(read))

    def _grow(
        self, change: Callable[[Growth], None], update: bool, trim_rule: TrimRule | None, **settings: Any
    ) -> None:
        def work() -> None:
            given = {
                name: check_setting(name, value) for name, value in settings.items() if value is not None
            }
            for name, value in given.items():
                setattr(self, name, value)
            change(Growth(self, update, trim_rule or self._state.deferred.get("trim_rule")))

        self._state.exclusively(work)


def _compare_totals(corpus: AnyCorpus, documents: int | None, words: int | None) -> None:
    stated = (("total_examples", documents, corpus.document_count), ("total_words", words, corpus.word_count))
    for name, given, true in stated:
        if given and given != true:
            warn(f"{name} is {given:,}, but the corpus has {true:,}. The true count is used.")
