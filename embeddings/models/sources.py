"""Reading a model's input once, and remembering it between build_vocab and train."""

import logging
import os
import sys
from typing import Any

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoding import encode, is_one_shot, source_stamp
from embeddings.corpus.lines import LineSentence, TaggedLineDocument
from embeddings.distributed.parts import ClusterCorpus, is_read_by_workers, read_on_cluster
from embeddings.errors import WrongTypeError
from embeddings.models.options import Options
from embeddings.training.checkpoints import CheckpointFolder
from embeddings.training.waiting import warn_if_blocked

logger = logging.getLogger(__name__)

AnyCorpus = EncodedCorpus | ClusterCorpus


def choose_source(iterable: Any, corpus_file: Any, tagged: bool) -> Any:
    if (iterable is None) == (corpus_file is None):
        raise WrongTypeError("Give the corpus either as an iterable or as corpus_file, and not both.")
    if corpus_file is None:
        return iterable
    if not isinstance(corpus_file, str | os.PathLike):
        raise WrongTypeError(f"corpus_file is the path of a file, not a {type(corpus_file).__name__}.")
    return TaggedLineDocument(corpus_file) if tagged else token_lines(corpus_file)


def token_lines(path: Any) -> LineSentence:
    """A sentence a line, however long."""
    return LineSentence(path, max_sentence_length=sys.maxsize)


class Reader:
    """Keeps the last encoding where reading again would give the same (a file) or nothing (a pipe)."""

    def __init__(self) -> None:
        self._last: tuple[Any, Any, bool, AnyCorpus] | None = None

    def recall(self, source: Any, options: Options, tagged: bool) -> AnyCorpus | None:
        if self._last is None:
            return None
        last_source, stamp, had_tags, corpus = self._last
        reader = options.client if is_read_by_workers(source) else None
        if reader is not getattr(corpus, "client", None):
            return None
        same = source is last_source or (stamp is not None and stamp == source_stamp(source))
        return corpus if same and (had_tags or not tagged) else None

    def forget_cluster(self) -> None:
        """A trained model has no reason to hold on to the workers' memory."""
        if self._last is not None and isinstance(self._last[-1], ClusterCorpus):
            self._last[-1].parts, self._last = [], None

    def read(self, source: Any, options: Options, tagged: bool, **how: Any) -> AnyCorpus:
        stamp, one_shot = source_stamp(source), is_one_shot(source)
        corpus: AnyCorpus
        if options.client is not None and is_read_by_workers(source):
            corpus = read_on_cluster(options.client, source, options.stall_timeout, tagged=tagged, **how)
        else:
            with warn_if_blocked("Reading the corpus", options.stall_timeout):
                corpus = encode(source, tagged=tagged, **how)
        folder = options.checkpoint if one_shot and options.resume and not corpus.word_count else None
        if folder is not None and (kept := CheckpointFolder(folder).kept_corpus()):
            logger.info("Using the input that was kept with the checkpoint.")
            corpus = kept
        self._last = (source if one_shot else None, stamp, tagged, corpus) if one_shot or stamp else None
        return corpus
