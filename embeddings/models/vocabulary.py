"""The part of a model that builds and grows its vocabulary and tables."""

import contextlib
import itertools
import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from embeddings._checks import whole_number
from embeddings._system import format_bytes, require_memory
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.vocabulary import select_vocabulary
from embeddings.errors import EmbeddingsWarning, InputError, StateError, WrongTypeError
from embeddings.models.options import Options
from embeddings.models.settings import check_setting, checked_settings
from embeddings.models.sources import AnyCorpus, Reader, choose_source
from embeddings.models.weights import Weights, open_pretrained, warm_start
from embeddings.storage.keys import Key
from embeddings.storage.saved import Annotated
from embeddings.text import Pipeline
from embeddings.training.recipe import EACH, MEAN, SUM, Recipe
from embeddings.training.tables import DOCUMENTS, NGRAMS, NODES, OUTPUTS, PADDING, WORDS
from embeddings.training.tree import Tree, build_tree, graft
from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)

TrimRule = Callable[[Any, int, int], Any]
Tags = tuple[list[Key], np.ndarray]  # and their counts
_BYTES_PER_KEY = 200  # the string, its places in a list and a dict, and the sampler's tables


class VocabularyOwner(Annotated):
    _TAGGED: ClassVar[bool] = False
    _REPORT_NAMES: ClassVar[dict[str, str]] = {
        WORDS: "vectors",
        OUTPUTS: "syn1neg",
        NODES: "syn1",
        NGRAMS: "syn0_ngrams",
        DOCUMENTS: "doctag_syn0",
        PADDING: "padding",
    }

    wv: KeyedVectors
    syn1neg: np.ndarray
    syn1: np.ndarray
    _padding: np.ndarray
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
    _options: Options
    _tree: Tree | None
    _pretrained_rows: np.ndarray
    _inference: Any  # Doc2Vec's, made on first use

    def __init__(self) -> None:
        self.pipeline: Pipeline | None = None
        self.vocabulary_report: dict[str, Any] = {}
        self.raw_vocab: dict[Key, int] = {}
        self.lifecycle_events = []
        self.corpus_count = self.corpus_total_words = self.effective_min_count = 0
        self._forget_learning()
        self._reset_caches()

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
        source = choose_source(corpus_iterable, corpus_file, self._TAGGED)
        with self._exclusively():
            for name, value in (("min_count", min_count), ("sample", sample)):
                if value is not None:
                    setattr(self, name, check_setting(name, value))
            self._build_from(source, update, keep_raw_vocab, trim_rule)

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
        counts = np.array([whole_number(f"The count of {w!r}", n, 0) for w, n in word_freq.items()], np.int64)
        with self._exclusively():
            pretrained = self._before_building(update)
            self._grow(keys, counts, int(counts.sum()), None, update, trim_rule, pretrained)
            self.corpus_count, self.corpus_total_words = corpus_count or 0, int(counts.sum())
            self.raw_vocab = dict(word_freq) if keep_raw_vocab else {}

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, int] | None = None
    ) -> dict[str, int]:
        """Bytes for the vocabulary and each table, and their "total"."""
        words = vocab_size or len(self.wv)
        report = {} if report is None else report
        report["vocab"] = words * _BYTES_PER_KEY
        for name, (rows, size) in self._shapes(words, self._tag_count()).items():
            report[self._REPORT_NAMES[name]] = 4 * rows * size
        if self._TAGGED:
            report["doctag_lookup"] = (self._tag_count() or 0) * _BYTES_PER_KEY
        if (ngrams := self._ngram_index()) is not None:
            report["buckets_word"] = sum(array.nbytes for array in ngrams)
        report["total"] = sum(size for name, size in report.items() if name != "total")
        return report

    # What the three models differ in.

    def _architecture(self) -> dict[str, Any]:
        """The fields of the recipe that do not depend on the vocabulary."""
        return {"combination": EACH if self.sg else MEAN if self.cbow_mean else SUM, "window": self.window}

    def _places(self) -> dict[str, tuple[Any, str]]:
        return {WORDS: (self.wv, "vectors"), OUTPUTS: (self, "syn1neg"), NODES: (self, "syn1")}

    def _ngram_index(self) -> tuple[np.ndarray, np.ndarray] | None:
        return None

    def _subword_settings(self) -> dict[str, Any]:
        return {}

    def _compose(self) -> None:
        """Bring `wv.vectors` up to date, where it is derived from other tables."""

    def _tag_count(self) -> int | None:
        return None

    def _tags_after(self, corpus: AnyCorpus | None, update: bool) -> Tags | None:
        """The document tags and their counts once `corpus` is added, if the model has such."""
        return None

    def _set_tags(self, tags: list[Key], counts: np.ndarray) -> None:
        raise WrongTypeError("Only Doc2Vec has document tags.")

    def _tag_rows(self, corpus: AnyCorpus) -> np.ndarray:
        return np.zeros(0, np.int32)

    # What they share.

    def _bare_recipe(self, counts: np.ndarray, tags: int | None, **more: Any) -> Recipe:
        settings = {
            name: getattr(self, name) for name in ("shrink_windows", "negative", "ns_exponent", "sample")
        }
        size, architecture = self.vector_size, self._architecture()
        return Recipe(size, counts=counts, tags=tags, hs=bool(self.hs), **settings, **architecture, **more)

    def _shapes(self, words: int, tags: int | None) -> dict[str, tuple[int, int]]:
        return self._bare_recipe(np.broadcast_to(1, words), tags).shapes

    def _weights(self) -> Weights:
        places = self._places()
        return Weights({name: places[name] for name in self._shapes(0, self._tag_count())})

    def _recipe(self) -> Recipe:
        counts = self._counts()
        if self.hs and self._tree is None:
            self._tree = build_tree(counts)
        tree = self._tree if self.hs else None
        return self._bare_recipe(counts, self._tag_count(), tree=tree, ngrams=self._ngram_index())

    def _counts(self) -> np.ndarray:
        if not len(self.wv):
            raise StateError("The model has no vocabulary. You must first build it with build_vocab().")
        counts = self.wv.expandos.get("count")
        if counts is None or len(counts) != len(self.wv):
            raise StateError("The words in wv have no counts. Add words with build_vocab(..., update=True).")
        return np.asarray(counts, np.int64)

    def _word_rows(self, corpus: AnyCorpus) -> np.ndarray:
        """The row of each of a corpus's keys, or -1."""
        rows = map(self.wv.key_to_index.get, corpus.keys, itertools.repeat(-1))
        return np.fromiter(rows, np.int64, len(corpus.keys))

    def _in_rows(self, corpus: EncodedCorpus) -> EncodedCorpus:
        """The corpus with the model's rows as its ids."""
        rows = np.append(self._word_rows(corpus), -1).astype(np.int32)
        return replace(corpus, ids=rows[corpus.ids], keys=self.wv.index_to_key)

    def _needs_tags(self, options: Options) -> bool:
        return self._TAGGED or bool(options.label_sample)

    def _read_known(self, source: Any, options: Options) -> AnyCorpus:
        # With a cap on the words counted, the vocabulary says which are worth an id.
        known = self.wv.index_to_key if self.max_vocab_size else None
        return self._reader.read(
            source, options, self._needs_tags(options), pipeline=self.pipeline, known=known
        )

    def _count(self, source: Any, pipeline: Pipeline | None, trim_rule: TrimRule | None) -> AnyCorpus:
        options = self._options
        return self._reader.read(
            source,
            options,
            self._needs_tags(options),
            pipeline=pipeline,
            max_vocab_size=self.max_vocab_size,
            keep=options.keep_words,
            trim_rule=trim_rule,
        )

    def _build_from(self, source: Any, update: bool, keep_raw: bool, trim_rule: TrimRule | None) -> AnyCorpus:
        pretrained = self._before_building(update)
        corpus = self._count(source, self.pipeline if update else None, trim_rule)
        self._grow(corpus.keys, corpus.counts, corpus.word_count, corpus, update, trim_rule, pretrained)
        self.pipeline = (self.pipeline or corpus.pipeline) if update else corpus.pipeline
        self.corpus_count, self.corpus_total_words = corpus.document_count, corpus.word_count
        self.raw_vocab = dict(zip(corpus.keys, corpus.counts.tolist(), strict=True)) if keep_raw else {}
        return corpus

    def _before_building(self, update: bool) -> KeyedVectors | None:
        vars(self).update(checked_settings(self))
        if update and not len(self.wv):
            raise StateError("update=True adds to a vocabulary, and the model has none yet. Leave it out.")
        source = self._options.pretrained
        return None if source is None else open_pretrained(source, self.vector_size)

    def _grow(
        self,
        keys: Sequence[Key],
        counts: np.ndarray,
        total_words: int,
        corpus: AnyCorpus | None,
        update: bool,
        trim_rule: TrimRule | None,
        pretrained: KeyedVectors | None,
    ) -> None:
        chosen = select_vocabulary(
            keys,
            counts,
            min_count=self.min_count,
            max_final_vocab=self.max_final_vocab,
            trim_rule=trim_rule,
            keep=self._options.keep_words,
            sort=bool(self.sorted_vocab),
            total_words=total_words,
            allow_empty=update,
        )
        old = self.wv.key_to_index if update else {}
        is_new = np.fromiter((key not in old for key in chosen.keys), bool, len(chosen.keys))
        words = [*(self.wv.index_to_key if update else []), *(key for key in chosen.keys if key not in old)]
        word_counts = np.concatenate([self._counts() if update else counts[:0], chosen.counts[is_new]])
        if update:
            rows = np.fromiter((old.get(key, -1) for key in keys), np.int64, len(keys))
            word_counts[rows[rows >= 0]] += counts[rows >= 0]
        tags = self._tags_after(corpus, update)
        projected = self._require_room(len(words), tags)
        if not update:
            if self.train_count:
                message = "build_vocab() starts this trained model afresh. To add words, give update=True."
                warnings.warn(message, EmbeddingsWarning, stacklevel=4)
            self._forget_learning()
        self.effective_min_count = chosen.effective_min_count
        read = corpus.report if corpus else {}
        self.vocabulary_report = read | chosen.report | {"projected_bytes": projected}
        self._allocate(words, word_counts, tags, update, pretrained)

    def _require_room(self, words: int, tags: Tags | None) -> int:
        """Returns the model's size in bytes."""
        shapes = self._shapes(words, tags and len(tags[0]))
        projected = words * _BYTES_PER_KEY + sum(4 * rows * size for rows, size in shapes.values())
        logger.info("The model will take %s of memory.", format_bytes(projected))
        mend = "Lower vector_size, or keep fewer words with min_count or max_final_vocab."
        require_memory(projected, f"A model of {words:,} words by {self.vector_size:,} dimensions", mend)
        return projected

    def _allocate(
        self,
        words: list[Key],
        word_counts: np.ndarray,
        tags: Tags | None,
        update: bool,
        pretrained: KeyedVectors | None,
    ) -> None:
        first_new = len(self.wv) if update else 0
        self._weights().grow(self._shapes(len(words), tags and len(tags[0])), self.seed, keep=update)
        self.wv._set_keys(words, word_counts)
        self.wv.vector_size = self.vector_size
        if tags is not None:
            self._set_tags(*tags)
        if self.hs:
            self._tree = build_tree(word_counts) if self._tree is None else graft(self._tree, word_counts)
        self._inference = None
        self._compose()
        if pretrained is not None:
            self._start_from(pretrained, first_new)

    def _start_from(self, pretrained: KeyedVectors, first_row: int) -> None:
        rows = warm_start(self.wv, pretrained, first_row)
        self._pretrained_rows = np.union1d(self._pretrained_rows, np.array(rows, np.int64))

    def _forget_learning(self) -> None:
        self.history: list[dict[str, Any]] = []
        self.train_count = 0
        self.total_train_time = self.running_training_loss = 0.0
        self._tree = None
        self._pretrained_rows = np.zeros(0, np.int64)
        self._refuse(None)

    def _refuse(self, reason: str | None) -> None:
        """Make the vectors raise DivergenceError with `reason` when they are queried or saved."""
        for name in ("wv", "dv"):
            if hasattr(self, name):
                getattr(self, name)._refusal = reason

    def _reset_caches(self) -> None:
        self._reader, self._lock = Reader(), threading.Lock()
        self._inference = None
        self._scanned: AnyCorpus | None = None

    @contextlib.contextmanager
    def _exclusively(self) -> Iterator[None]:
        if not self._lock.acquire(blocking=False):
            raise StateError(
                "This model is already being built or trained. Wait, or use a model for each thread."
            )
        try:
            yield
        finally:
            self._lock.release()
