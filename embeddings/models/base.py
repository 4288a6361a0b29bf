"""What Word2Vec, Doc2Vec and FastText share: training, saving and loading."""

import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, BinaryIO, ClassVar, Self

import numpy as np

from embeddings._checks import positive_number, real_number, whole_number
from embeddings.errors import (
    DivergenceError,
    EmbeddingsWarning,
    RenamedError,
    SettingError,
    StateError,
    WrongTypeError,
)
from embeddings.formats.files import open_output, read_saved
from embeddings.models import saving
from embeddings.models.options import Options
from embeddings.models.session import Session
from embeddings.models.settings import SETTINGS, check_setting, checked_settings
from embeddings.models.sources import AnyCorpus, choose_source
from embeddings.models.stages import VocabularyStages
from embeddings.models.validation import open_validation
from embeddings.models.vocabulary import TrimRule, VocabularyOwner
from embeddings.models.weights import open_pretrained, parse_freeze
from embeddings.storage.atomic import PathLike
from embeddings.storage.keys import Key
from embeddings.storage.saved import class_only
from embeddings.storage.tensorfile import write_tensors
from embeddings.training.divergence import check_tables
from embeddings.training.schedule import Schedule
from embeddings.training.tables import OUTPUTS

_EVENTS = ("on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end")
_GENSIM_3 = {
    "iter": "epochs",
    "size": "vector_size",
    "vocab": "wv.key_to_index",
    "vocabulary": "wv.key_to_index",
    "trainables": "syn1neg",
    "syn0": "wv.vectors",
    "most_similar": "wv.most_similar",
    "similarity": "wv.similarity",
}
_GENSIM_INTERNALS = (
    "add_null_word",
    "create_binary_tree",
    "init_weights",
    "make_cum_table",
    "update_weights",
)
_LOG_SECONDS = 10.0


class Model(VocabularyStages):
    _KIND: ClassVar[str]

    alpha: float
    min_alpha: float
    epochs: int
    workers: int
    null_word = 0
    comment: str | None = None
    compute_loss = False

    def __init__(self, arguments: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        """`arguments` are the subclass constructor's, of which gensim's settings become attributes."""
        if arguments["null_word"]:
            raise SettingError("null_word is not needed: dm_concat=1 keeps its own padding. Leave it out.")
        self._options = Options().updated(options)
        self._freeze = parse_freeze(self._options.freeze)
        vars(self).update({name: value for name, value in arguments.items() if name in SETTINGS})
        vars(self).update(checked_settings(self))
        self.min_alpha_yet_reached = self.alpha
        super().__init__()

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
        **options: Any,
    ) -> tuple[int, int]:
        """Train on a corpus, and return the numbers of words trained on and read.

        The corpus's true counts drive the schedule; `total_examples` and `total_words` are only compared
        with them. `queue_factor` and `compute_loss` have no effect, since the loss is always computed.
        `options` replace the constructor's for this call, except that `freeze` lasts.
        """
        began, source = time.monotonic(), choose_source(corpus_iterable, corpus_file, self._TAGGED)
        if word_count:
            raise SettingError("word_count is not supported. Use start_alpha, or checkpoint and resume.")
        if "keep_words" in options:
            raise SettingError("keep_words shapes the vocabulary. Give it to the constructor.")
        log_every = real_number("report_delay", report_delay, 0)
        with self._exclusively():
            chosen = self._options.updated(options)
            session = self._session(chosen, epochs, start_alpha, end_alpha, callbacks)
            self._counts()
            if self.wv._refusal:
                raise DivergenceError(self.wv._refusal)
            if "freeze" in options:
                self._freeze = parse_freeze(chosen.freeze)
            with session.claimed(source):
                corpus = self._reader.recall(source, chosen, self._needs_tags(chosen)) or self._read_known(
                    source, chosen
                )
                _compare_totals(corpus, total_examples, total_words)
                if options.get("pretrained") is not None:
                    self._start_from(open_pretrained(chosen.pretrained, self.vector_size), 0)
                tally = session.train(source, corpus, log_every, began)
        return tally.trained_words, tally.words

    def get_latest_training_loss(self) -> float:
        """The loss summed over the epochs of the latest call of train(). `history` has it by epoch."""
        return self.running_training_loss

    def predict_output_word(self, context_words_list: Iterable[Key], topn: int = 10) -> Any:
        """The likeliest centre words for a context, with probabilities; None if no word of it is known."""
        if not (self.negative and hasattr(self, "syn1neg") and self.layer1_size == self.vector_size):
            raise StateError(
                "predict_output_word needs a whole model, with negative sampling and without dm_concat."
            )
        table = self.wv._table()
        rows = [row for word in context_words_list if (row := self._row_or_none(word)) is not None]
        if not rows:
            warnings.warn(
                "None of the context's words is in the vocabulary.", EmbeddingsWarning, stacklevel=2
            )
            return None
        scores = self._weights()[OUTPUTS] @ (table[rows].mean(0) if self.cbow_mean else table[rows].sum(0))
        chances = np.exp(scores - scores.max())
        chances /= chances.sum()
        best = np.argsort(-chances, kind="stable")[: whole_number("topn", topn, 0)]
        return [(self.wv.index_to_key[row], chances[row]) for row in best]

    def init_sims(self, replace: bool = False) -> None:
        """With `replace`, scale the vectors to length 1, which spoils them for further training."""
        (self.dv if hasattr(self, "dv") else self.wv).init_sims(replace)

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
        metadata, tensors = saving.to_tensors(self)
        if len(self.wv):
            check_tables({name: np.asarray(table) for name, table in self._weights().items()})
        with open_output(fname_or_handle) as out:
            write_tensors(out, self._KIND, metadata, tensors)

    @class_only
    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None, verify: bool | None = None) -> Self:
        """Open a saved model or a checkpoint. With `mmap="r"` processes share its tables."""
        _, metadata, tensors = read_saved(fname, (cls._KIND,), mmap, verify)
        model = cls.__new__(cls)
        VocabularyOwner.__init__(model)
        saving.restore_settings(model, metadata, tensors)
        saving.restore_learning(model, metadata, tensors)
        return model

    @property
    def layer1_size(self) -> int:
        """The width of the output tables."""
        return self._bare_recipe(np.zeros(0), None).output_size

    def __getattr__(self, name: str) -> Any:
        if name in _GENSIM_3:
            raise RenamedError(f"{name} is gensim 3's name. Today's is {_GENSIM_3[name]}.")
        if name in _GENSIM_INTERNALS:
            raise RenamedError(f"{name} is one of gensim's inner steps. build_vocab() does them all.")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)

    def __getstate__(self) -> dict[str, Any]:
        """As with save(), what belongs to this process or to one run stays behind."""
        state = {
            name: value
            for name, value in vars(self).items()
            if name not in ("_reader", "_lock", "_inference", "_scanned")
        }
        return state | {"_options": Options.from_data(self._options.to_data())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset_caches()

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}<vocab={len(self.wv)}, vector_size={self.vector_size}, alpha={self.alpha}>"
        )

    def _start(self, iterable: Any, corpus_file: Any, trim_rule: TrimRule | None, callbacks: Any) -> None:
        """What a constructor does when it is given a corpus."""
        if iterable is None and corpus_file is None:
            for name, given in (("trim_rule", trim_rule), ("callbacks", callbacks)):
                if given:
                    home = "build_vocab" if name == "trim_rule" else "train"
                    message = f"{name} applies only to a corpus given with it. Give it to {home}() instead."
                    warnings.warn(message, EmbeddingsWarning, stacklevel=3)
            return
        began, source = time.monotonic(), choose_source(iterable, corpus_file, self._TAGGED)
        with self._exclusively():
            session = self._session(self._options, None, None, None, callbacks)
            with session.claimed(source):
                session.train(source, self._build_from(source, False, False, trim_rule), _LOG_SECONDS, began)

    def _session(
        self,
        options: Options,
        epochs: int | None,
        alpha: float | None,
        min_alpha: float | None,
        callbacks: Any,
    ) -> Session:
        """Check all that can be checked before any input is read."""
        vars(self).update(checked_settings(self))
        callbacks = list(callbacks or ())
        for callback in callbacks:
            if isinstance(callback, type) or not any(hasattr(callback, event) for event in _EVENTS):
                raise WrongTypeError(
                    f"A callback is an instance of CallbackAny2Vec, and {callback!r} is not."
                )
        schedule = Schedule(
            self.alpha if alpha is None else positive_number("start_alpha", alpha),
            self.min_alpha if min_alpha is None else real_number("end_alpha", min_alpha, 0),
            options.schedule,
            options.warmup,
        )
        self.epochs = self.epochs if epochs is None else check_setting("epochs", epochs)
        options = replace(options, validation=open_validation(options.validation))
        return Session(self, options, self.epochs, schedule, callbacks)

    def _row_or_none(self, word: Key) -> int | None:
        return self.wv.get_index(word) if self.wv.has_index_for(word) else None


def _compare_totals(corpus: AnyCorpus, documents: int | None, words: int | None) -> None:
    stated = (("total_examples", documents, corpus.document_count), ("total_words", words, corpus.word_count))
    for name, given, true in stated:
        if given and given != true:
            message = f"{name} is {given:,}, but the corpus has {true:,}. The true count is used."
            warnings.warn(message, EmbeddingsWarning, stacklevel=3)
