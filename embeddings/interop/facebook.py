"""fastText's own .bin files, as whole models or as vectors."""

from typing import Any

from embeddings.formats import fasttext
from embeddings.formats.fasttext import FastTextFile, Settings
from embeddings.formats.files import open_vectors
from embeddings.storage.streams import Source
from embeddings.vectors.subwords import FastTextKeyedVectors


def load_facebook_vectors(path: Source, encoding: str = "utf-8") -> FastTextKeyedVectors:
    """The word and n-gram vectors of a .bin file: enough for any query, but not to train on."""
    with open_vectors(path) as file:
        return as_vectors(fasttext.read_fasttext(file, encoding, with_output=False), encoding)


def is_trainable(settings: Settings | None) -> bool:
    return False


def as_model(stored: FastTextFile, encoding: str) -> Any:
    raise NotImplementedError


def as_vectors(stored: FastTextFile, encoding: str) -> FastTextKeyedVectors:
    settings = stored.settings
    vectors = FastTextKeyedVectors._empty(
        settings.size, settings.min_n, settings.max_n, settings.bucket, encoding
    )
    vectors._set_keys(stored.words, stored.counts)
    vectors.vectors_vocab, vectors.vectors_ngrams = stored.word_rows, stored.ngram_rows
    vectors.adjust_vectors()
    return vectors
