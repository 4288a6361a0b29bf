"""Telling what a file is, and reading the word vectors of any that holds some."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from embeddings._types import PathOrFile
from embeddings.io.magic_bytes import pickle_refusal
from embeddings.io.model_file import peek_kind
from embeddings.io.tables.parquet_table import is_parquet_folder
from embeddings.io.vector_files.detection import detect_format
from embeddings.io.vector_files.fasttext_bin import FastTextFile, read_fasttext
from embeddings.io.vector_files.parquet_vectors import read_parquet
from embeddings.io.vector_files.vector_input import KeyCodec, open_vectors
from embeddings.io.vector_files.word2vec_format import read_word2vec
from embeddings.vectors.keyed import FastTextKeyedVectors, KeyedVectors, empty_subword_vectors, from_file
from embeddings.vectors.packing import take_pipeline_beside
from embeddings.vectors.subword_storage import SubwordStorage


class IdentifiedFile(NamedTuple):
    format: str  # as `detect_format` names them
    name: str
    content: Any  # what that format's reader takes: a path where it needs one, and otherwise the open file
    kind: str = ""  # what one of this package's own files holds

    def read_vectors(self, codec: KeyCodec, integer_keys: bool = False) -> KeyedVectors:
        """A model gives its word vectors."""
        match self.format:
            case "pickle":
                raise pickle_refusal(self.name)
            case "embeddings":
                return KeyedVectors.load(self.content)
            case "fasttext":
                stored = read_fasttext(self.content, codec.encoding, with_output=False)
                return as_vectors(stored, codec.encoding, self.name)
            case "parquet":
                return from_file(read_parquet(self.content), self.name, integer_keys)
        return from_file(read_word2vec(self.content, codec), self.name, integer_keys)


@contextlib.contextmanager
def identified(source: PathOrFile) -> Iterator[IdentifiedFile]:
    """It is opened once, so that a pipe works too."""
    if isinstance(source, str | os.PathLike) and is_parquet_folder(source):
        yield IdentifiedFile("parquet", os.fspath(source), source)
        return
    with open_vectors(source) as file:
        if (format := detect_format(file)) == "embeddings":
            content = file if file.size is None else source  # only a path can be mapped
            yield IdentifiedFile(format, file.name, content, peek_kind(file.name, file.peek))
        else:
            yield IdentifiedFile(format, file.name, file)


def load_vectors(source: PathOrFile) -> KeyedVectors:
    with identified(source) as file:
        return file.read_vectors(KeyCodec())


def as_vectors(stored: FastTextFile, encoding: str, name: str) -> FastTextKeyedVectors:
    settings = stored.settings
    wv = empty_subword_vectors(settings.size, settings.min_n, settings.max_n, settings.bucket, encoding)
    storage = SubwordStorage(wv)
    storage.set_keys(stored.words, stored.counts)
    wv.vectors_vocab = stored.word_rows
    take_pipeline_beside(name, wv)
    if storage.has_ngrams:
        wv.vectors_ngrams = stored.ngram_rows
    else:
        wv.bucket = 0  # a classifier's buckets hold word n-grams, which no word's vector uses
    if not stored.version:
        storage.absorb_end_of_sentence_ngrams()
    wv.adjust_vectors()
    return wv
