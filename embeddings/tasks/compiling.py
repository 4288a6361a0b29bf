"""Filling the cache of kernels, by doing each kind of work on a tiny input."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from embeddings.corpus.corpus import Corpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.lines import TaggedDocument
from embeddings.corpus.phrases.learning import Phrases
from embeddings.corpus.scanner import KERNEL_FROM_BYTES
from embeddings.errors import FileError
from embeddings.fasttext.precompile import compile_fasttext_kernels
from embeddings.kernels.cache import why_not_kept, writable_folder
from embeddings.kernels.start.uniform import fill_starting_rows
from embeddings.kernels.text.counts import add_counts
from embeddings.models.classifier.text_classifier import TextClassifier
from embeddings.models.index.text_index import TextIndex
from embeddings.models.inspection import precompile
from embeddings.models.kinds import KINDS
from embeddings.models.settings import check_setting
from embeddings.scoring.neighbours.exact import best_in_tiles
from embeddings.scoring.neighbours.row_filters import Exclusions
from embeddings.vectors.keyed import FastTextKeyedVectors, KeyedVectors

_TEXTS = [[f"w{(7 * line + place) % 50}" for place in range(20)] for line in range(200)]


def compile_kernels(vector_size: Iterable[int] = (100, 300)) -> Path:
    """Compile for this processor all that one machine uses, and return the folder that holds it."""
    sizes = [check_setting("vector_size", size) for size in vector_size]
    if (folder := writable_folder()) is None:
        raise FileError(f"Compiled kernels cannot be kept. {why_not_kept()}")
    with tempfile.TemporaryDirectory() as scratch:
        _read(Path(scratch))
        for size in sizes:
            _learn(size)
        _search()
        _classify()
        compile_fasttext_kernels()
    return folder


def _read(scratch: Path) -> None:
    text, table = scratch / "text.txt", scratch / "vectors.txt"
    lists = _TEXTS * (1 + KERNEL_FROM_BYTES // sum(map(len, _TEXTS)))  # less is read without kernels
    text.write_text("".join(" ".join(words) + "\n" for words in lists))
    for corpus in (Corpus(text), Corpus(text, pretokenized=True), lists):
        encode(corpus)
    add_counts(np.zeros(1, np.int32), np.zeros(1, np.int64))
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
    best_in_tiles(vectors.vectors, vectors.vectors[:1], 1, Exclusions())
    fill_starting_rows(np.ones(4, np.uint64), np.zeros(1, np.int64), np.empty((1, 1), np.float32))


def _search() -> None:
    index = TextIndex([[f"word{word}" for word in words] for words in _TEXTS], vector_size=8, progress=False)
    index.search([["wordwy"]])
    index.duplicates()


def _classify() -> None:
    labels, vectors = [words[0] < "w3" for words in _TEXTS], KeyedVectors(2)
    vectors.add_vectors(["w0", "w1"], np.eye(2))
    TextClassifier(embeddings=vectors).fit(_TEXTS, labels).predict(_TEXTS)


def _learn(size: int) -> None:
    documents = [TaggedDocument(words, [number]) for number, words in enumerate(_TEXTS)]
    tiny = {"vector_size": size, "epochs": 1, "workers": 1, "progress": False}
    for kind in KINDS.values():
        for settings in kind.precompiled:
            keeping_all = {"sample": 0} if kind.takes("sample") else {}
            precompile(model := kind.model_class()(documents, **tiny, **keeping_all, **settings))
            if kind.infers and kind.has_tags:  # one short document and many take different kernels
                model.infer_vector(_TEXTS[0])
                model.embed(_TEXTS)
            if isinstance(model.wv, FastTextKeyedVectors):
                model.wv.get_vector("unseen")
                model.wv.vectors_ngrams.flags.writeable = False
                model.wv.get_vector("unseen")
