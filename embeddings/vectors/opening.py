"""The word vectors of any file that holds some."""

import os

from embeddings.files.kinds import refuse_mapping
from embeddings.files.signatures import pickle_refusal
from embeddings.files.streams import Source, is_plain_file
from embeddings.formats.detection import detect_format
from embeddings.formats.fasttext import FastTextFile, read_fasttext
from embeddings.formats.input import VectorInput, open_vectors
from embeddings.formats.keys import refuse_integer_keys, with_integer_keys
from embeddings.formats.parquet import read_parquet
from embeddings.formats.table import KeyCodec, VectorTable
from embeddings.formats.word2vec import read_word2vec
from embeddings.tabular.parquet import is_parquet_folder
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
