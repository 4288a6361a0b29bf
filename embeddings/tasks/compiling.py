"""Filling the cache of kernels, by doing each kind of work on a tiny input."""

import contextlib
import logging
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from embeddings.corpus.corpus import Corpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.lines import TaggedDocument
from embeddings.corpus.phrases.learning import Phrases
from embeddings.corpus.scanner import KERNEL_FROM_BYTES
from embeddings.errors import FileError
from embeddings.kernels.cache import writable_folder
from embeddings.kernels.start.uniform import fill_starting_rows
from embeddings.models.doc2vec import Doc2Vec
from embeddings.models.fasttext import FastText
from embeddings.models.positional import PositionalCBOW
from embeddings.models.settings import Settings, check_setting
from embeddings.models.state import state_of
from embeddings.models.word2vec import Word2Vec
from embeddings.scoring.neighbours.tiled import best_rows
from embeddings.training.precompile import rehearse
from embeddings.vectors.keyed import KeyedVectors

_MODELS: list[tuple[Any, dict[str, Any]]] = [
    (Word2Vec, {"sg": 0}),
    (Word2Vec, {"sg": 1, "reproducible": True, "replicas": 2}),
    (FastText, {"sg": 0, "bucket": 100}),
    (FastText, {"sg": 1, "bucket": 100}),
    (Doc2Vec, {}),
    (PositionalCBOW, {"effort": "quick"}),
    (PositionalCBOW, {"effort": "full"}),
]
_TEXTS = [[f"w{(7 * line + place) % 50}" for place in range(20)] for line in range(200)]


def compile_kernels(vector_size: Iterable[int] = (100, 300)) -> Path:
    """Compile for this processor all that one machine uses, and return the folder that holds it."""
    sizes = [check_setting("vector_size", size) for size in vector_size]
    if (folder := writable_folder()) is None:
        raise FileError("No folder for compiled kernels can be written. Set NUMBA_CACHE_DIR to one that can.")
    with _without_logs(), tempfile.TemporaryDirectory() as scratch:
        _read(Path(scratch))
        for size in sizes:
            _learn(size)
    return folder


def _read(scratch: Path) -> None:
    text, table = scratch / "text.txt", scratch / "vectors.txt"
    lists = _TEXTS * (1 + KERNEL_FROM_BYTES // sum(map(len, _TEXTS)))  # less is read without kernels
    text.write_text("".join(" ".join(words) + "\n" for words in lists))
    for corpus in (Corpus(text), Corpus(text, pretokenized=True), lists):
        encode(corpus)
    encode((phrases := Phrases(_TEXTS, threshold=0.1))[_TEXTS])
    phrases.export_phrases()
    vectors = KeyedVectors(8)
    vectors.add_vectors([f"w{row}" for row in range(20_000)], np.random.default_rng(0).random((20_000, 8)))
    vectors.save_word2vec_format(table)
    vectors.save(scratch / "vectors.emb")
    # A table that is mapped read-only is another type to the compiler.
    for each in (KeyedVectors.load_word2vec_format(table), KeyedVectors.load(scratch / "vectors.emb", "r")):
        each.most_similar("w0")
    vectors.embed([["w0"]])
    wide = KeyedVectors(16)
    wide.add_vectors(["w0", "w1"], np.eye(2, 16))
    for dtype in ("float16", "int8"):
        wide.save(scratch / f"{dtype}.emb", dtype=dtype)
        KeyedVectors.load(scratch / f"{dtype}.emb").most_similar("w0")
    best_rows(vectors.vectors, vectors.vectors[:1], 1)
    fill_starting_rows(np.ones(4, np.uint64), np.zeros(1, np.int64), np.empty((1, 1), np.float32))


def _learn(size: int) -> None:
    documents = [TaggedDocument(words, [number]) for number, words in enumerate(_TEXTS)]
    for kind, settings in _MODELS:
        model = kind(documents, vector_size=size, epochs=1, sample=0, workers=1, progress=False, **settings)
        for is_update in (False, True):
            rehearse(state_of(model).architecture(Settings.of(model)), is_update=is_update)
        if kind is Doc2Vec:
            model.infer_vector(_TEXTS[0])
            model.infer_vectors(_TEXTS)
        elif kind is FastText:
            model.wv.get_vector("unseen")
            model.wv.vectors_ngrams.flags.writeable = False
            model.wv.get_vector("unseen")


@contextlib.contextmanager
def _without_logs() -> Iterator[None]:
    """The counts and sizes of these models would only confuse."""
    logger = logging.getLogger("embeddings")
    level = logger.level
    try:
        logger.setLevel(logging.WARNING)
        yield
    finally:
        logger.setLevel(level)
