"""The word vectors of any file that holds some."""

import os

from embeddings.io.magic_bytes import pickle_refusal
from embeddings.io.model_file import refuse_mapping
from embeddings.io.streams import Source, is_plain_file
from embeddings.io.tables.parquet_table import is_parquet_folder
from embeddings.io.vector_files.detection import detect_format
from embeddings.io.vector_files.fasttext_bin import FastTextFile, read_fasttext
from embeddings.io.vector_files.key_escaping import refuse_integer_keys, with_integer_keys
from embeddings.io.vector_files.lookahead import VectorInput, open_vectors
from embeddings.io.vector_files.parquet_vectors import read_parquet
from embeddings.io.vector_files.vector_table import KeyCodec, VectorTable
from embeddings.io.vector_files.word2vec_format import read_word2vec
from embeddings.vectors.access import from_table, set_keys
from embeddings.vectors.exporting import pipeline_beside
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.subwords import FastTextKeyedVectors, absorb_end_of_sentence_ngrams, has_ngrams


def open_vectors_of_any_format(
    source: Source | VectorInput,
    mmap: str | None = None,
    verify: bool | None = None,
    encoding: str = "utf-8",
    unicode_errors: str = "strict",
    integer_keys: bool = False,
) -> KeyedVectors:
    """As `embeddings.load`, but a model gives its word vectors."""
    codec = KeyCodec(encoding, unicode_errors)

    def wrapped(table: VectorTable, name: str) -> KeyedVectors:
        wv = from_table(with_integer_keys(table, name) if integer_keys else table)
        wv.pipeline = pipeline_beside(name)
        return wv

    if isinstance(source, str | os.PathLike) and is_parquet_folder(source):
        refuse_mapping(str(source), mmap)
        return wrapped(read_parquet(source), str(source))
    with open_vectors(source) as file:
        found = detect_format(file)
        if found == "pickle":
            raise pickle_refusal(file.name)
        if found in ("embeddings", "fasttext"):
            refuse_integer_keys(file.name, integer_keys)
        if found == "embeddings":
            return KeyedVectors.load(source if is_plain_file(source) else file, mmap, verify)  # type: ignore[arg-type]
        refuse_mapping(file.name, mmap)
        if found == "fasttext":
            return as_vectors(read_fasttext(file, encoding, with_output=False), encoding, file.name)
        return wrapped(read_parquet(file) if found == "parquet" else read_word2vec(file, codec), file.name)


def as_vectors(stored: FastTextFile, encoding: str, name: str) -> FastTextKeyedVectors:
    settings = stored.settings
    wv = FastTextKeyedVectors._empty(settings.size, settings.min_n, settings.max_n, settings.bucket, encoding)
    set_keys(wv, stored.words, stored.counts)
    wv.vectors_vocab, wv.pipeline = stored.word_rows, pipeline_beside(name)
    if has_ngrams(wv):
        wv.vectors_ngrams = stored.ngram_rows
    else:
        wv.bucket = 0  # a classifier's buckets hold word n-grams, which no word's vector uses
    if not stored.version:
        absorb_end_of_sentence_ngrams(wv)
    wv.adjust_vectors()
    return wv
