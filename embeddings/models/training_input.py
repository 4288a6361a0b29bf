"""Reading a model's input once, and remembering it between build_vocab and train."""

import itertools
import logging
import os
import sys
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from embeddings._messages import advice, setting
from embeddings._types import CorpusLike, Key, PathOrFile
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import AnySource, Readable, TaggedDocument, input_of, is_one_shot, source_stamp
from embeddings.corpus.lines import LineSentence, TaggedLineDocument
from embeddings.corpus.pairs import with_pairs
from embeddings.corpus.sources.files import Saved
from embeddings.corpus.sources.memory import is_missing
from embeddings.corpus.truncation import Vocabulary
from embeddings.errors import InputError, WrongTypeError
from embeddings.kernels.precompile import UPCOMING
from embeddings.models.settings import Options
from embeddings.text.pipeline import Pipeline, have_same_steps
from embeddings.training.checkpoints import CheckpointFolder
from embeddings.training.cluster.reading import ClusterCorpus, is_read_by_workers, read_on_cluster
from embeddings.training.recipe import Architecture
from embeddings.training.workers import warn_if_blocked
from embeddings.vectors.storage import KeyedRows, storage_of, types_of

if TYPE_CHECKING:
    from dask.distributed import Client

logger = logging.getLogger(__name__)

_STORED = (list, tuple)
AnyCorpus = EncodedCorpus | ClusterCorpus


def choose_source(iterable: CorpusLike | None, corpus_file: PathOrFile | None, tagged: bool) -> CorpusLike:
    if (iterable is None) == (corpus_file is None):
        raise WrongTypeError("Give the corpus either as an iterable or as corpus_file, and not both.")
    if iterable is not None:
        return iterable
    if not isinstance(corpus_file, str | os.PathLike):
        raise WrongTypeError(f"corpus_file is the path of a file, not a {type(corpus_file).__name__}.")
    return TaggedLineDocument(corpus_file) if tagged else token_lines(corpus_file)


def as_raw_if_strings(given: Any) -> Any:
    """A list, an array or a Series of strings is raw text. Anything else is left to the usual reader."""
    is_column = isinstance(given, Collection) and len(getattr(given, "shape", (0,))) == 1
    if is_column and not isinstance(given, str | bytes | Mapping | Readable):
        first = next(itertools.filterfalse(is_missing, given), "")
        return Corpus.from_texts(given) if len(given) and isinstance(first, str) else given
    return given


def token_lines(path: PathOrFile) -> LineSentence:
    """A sentence a line, however long."""
    return LineSentence(path, max_sentence_length=sys.maxsize)


def as_stored(vectors: KeyedRows, keys: Sequence[Key]) -> Sequence[Key]:
    """A corpus's keys as the model spells them: ids are strings in CSV, and integers in Parquet or JSON."""
    storage = storage_of(vectors)
    if len(storage.fact_of_keys(types_of) | types_of(keys)) < 2:  # as in any text
        return keys
    return list(map(storage.stored_key, keys))


def rows_of(vectors: KeyedRows, keys: Sequence[Key]) -> np.ndarray:
    """The model's row of each of a corpus's words or tags, or -1."""
    if isinstance(keys, range) and vectors.index_to_key == list(keys):  # numbered documents
        return np.arange(len(keys))
    rows = map(vectors.key_to_index.get, as_stored(vectors, keys), itertools.repeat(-1))
    return np.fromiter(rows, np.int64, len(keys))


def would_assume_pipeline(vectors: KeyedRows, source: AnySource, corpus: AnyCorpus) -> bool:
    """Whether raw text went through the default pipeline, though nothing says that the model's words did."""
    if vectors.pipeline or not corpus.pipeline:
        return False
    taken = input_of(source)
    is_named = taken.settings.pipeline or not taken.settings.is_raw or isinstance(taken.source, Saved)
    return not is_named and have_same_steps(corpus.pipeline, Pipeline())


def no_pipeline() -> InputError:
    return InputError(
        "The model was trained on tokens as they were given, and has no pipeline for raw text. Say how "
        f"to read it: with {setting('pretokenized', True)}, with {setting('group_by', ...)} if it is a log, "
        "or with " + advice("a pipeline.", "a pipeline step such as --case lower.")
    )


class CorpusCache:
    """Keeps the last encoding where reading again would give the same (a file) or nothing (a pipe)."""

    def __init__(self, has_tags: bool) -> None:
        self._has_tags = has_tags
        self._last: tuple[object, Hashable, bool, AnyCorpus] | None = None
        self._cut: tuple[Sequence[Key], Vocabulary] | None = None  # its keys, and the vocabulary made of them

    def note_vocabulary(self, keys: Sequence[Key], chosen: Vocabulary) -> None:
        if self._last is not None and self._last[-1].keys is keys:
            self._cut = keys, replace(chosen, keys=list(chosen.keys))

    def rows_of(self, vectors: KeyedRows, keys: Sequence[Key]) -> np.ndarray:
        """Looking up all of a corpus's keys can take a tenth as long as an epoch."""
        if self._cut is not None and self._cut[0] is keys:
            chosen = self._cut[1]
            if vectors.index_to_key == chosen.keys and len(vectors.key_to_index) == len(chosen.keys):
                rows = np.full(len(keys), -1, np.int64)
                rows[chosen.places] = np.arange(len(chosen.keys))
                return rows
        return rows_of(vectors, keys)

    def recall(self, source: AnySource, options: Options) -> AnyCorpus | None:
        if self._last is None:
            return None
        last_source, stamp, had_tags, corpus = self._last
        if _reader(source, options) is not (corpus.client if isinstance(corpus, ClusterCorpus) else None):
            return None
        same = source is last_source or (stamp is not None and stamp == source_stamp(source))
        return (
            _for_training(corpus, source, options)
            if same and (had_tags or not options.label_sample)
            else None
        )

    def forget_cluster(self) -> None:
        """A trained model has no reason to hold on to the workers' memory."""
        if self._last is not None and isinstance(self._last[-1], ClusterCorpus):
            self._last[-1].parts, self._last = [], None

    def read(self, source: AnySource, options: Options, architecture: Architecture, **how: Any) -> AnyCorpus:
        """If reading has kernels to compile, so has the `architecture`, and another process sees to those."""
        stamp, one_shot = source_stamp(source), is_one_shot(source)
        tagged = self._has_tags or bool(options.label_sample)
        corpus: AnyCorpus
        if _reader(source, options) is not None:
            corpus = read_on_cluster(options.client, source, options.stall_timeout, tagged=tagged, **how)
        else:
            patience = None if _cannot_block(source) else options.stall_timeout
            module = architecture.precompiler
            before = UPCOMING.set((module, architecture) if module else None)
            try:
                corpus = warn_if_blocked(
                    "Reading the corpus", patience, lambda: encode(source, tagged=tagged, **how)
                )
            finally:
                UPCOMING.reset(before)
        folder = options.checkpoint if one_shot and options.resume and not corpus.word_count else None
        if folder is not None and (kept := CheckpointFolder(folder).kept_corpus()):
            logger.info("Using the input that was kept with the checkpoint.")
            corpus = kept
        self._last = (source if one_shot else None, stamp, tagged, corpus) if one_shot or stamp else None
        self._cut = None
        return _for_training(corpus, source, options, how.get("pipeline"))


def holds_out(options: Options) -> bool:
    if options.validation is None:
        return False
    from embeddings.vectors.evaluation.last_items import LastItems

    return LastItems.asked_by(options.validation) is not None


def _cannot_block(source: Any) -> bool:
    """Whether reading runs none of the user's code, so that no watchdog's thread is needed."""
    return type(source) in _STORED and all(
        type(item.words if isinstance(item, TaggedDocument) else item) in _STORED for item in source
    )


def _reader(source: AnySource, options: Options) -> "Client | None":
    """The client whose workers read the source, if any. Last items are scored here, so are read here."""
    is_theirs = options.client is not None and is_read_by_workers(source) and not holds_out(options)
    return options.client if is_theirs else None


def _for_training(
    corpus: AnyCorpus, source: AnySource, options: Options, pipeline: Pipeline | None = None
) -> AnyCorpus:
    """Pairs are counted and trained on too, and what validation holds out is not."""
    if options.pairs is not None and isinstance(corpus, EncodedCorpus):
        corpus = with_pairs(corpus, options.pairs, pipeline)
    if not holds_out(options):
        return corpus
    from embeddings.corpus.last_item_holdout import HoldoutCorpus

    assert isinstance(corpus, EncodedCorpus)
    return HoldoutCorpus.of(corpus, input_of(source).settings.temp_dir)
