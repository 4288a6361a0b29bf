"""fastText's own .bin files, as whole models or as vectors."""

from typing import BinaryIO

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import advice, warn
from embeddings._public import public
from embeddings._types import PathLike, PathOrFile
from embeddings.errors import InputError, SettingError, WrongTypeError
from embeddings.io.output import open_output
from embeddings.io.vector_files import fasttext_bin
from embeddings.io.vector_files.fasttext_bin import FastTextFile, FastTextSettings
from embeddings.io.vector_files.vector_input import KeyCodec, cut_short, open_vectors
from embeddings.models.base import Model
from embeddings.models.fasttext import FastText
from embeddings.models.inspection import word_vectors
from embeddings.models.settings import Settings
from embeddings.models.window_state import WindowState, window_state_of
from embeddings.training.tables import NODES, OUTPUTS, Tables, check_tables
from embeddings.training.windows.recipe import LONGEST_BASKET
from embeddings.training.windows.tree import build_tree
from embeddings.vectors.keyed import FastTextKeyedVectors, KeyedVectors
from embeddings.vectors.opening import as_vectors
from embeddings.vectors.packing import exported_table, write_pipeline_beside
from embeddings.vectors.subword_storage import SubwordStorage

_LARGEST_SETTING = 2**31 - 1


@public()
def load_facebook_vectors(path: PathOrFile, encoding: str = "utf-8") -> FastTextKeyedVectors:
    """The word and n-gram vectors of a .bin file: enough for any query, but not to train on."""
    with open_vectors(path) as file:
        return as_vectors(fasttext_bin.read_fasttext(file, encoding, with_output=False), encoding, file.name)


@public()
def load_facebook_model(path: PathOrFile, encoding: str = "utf-8") -> FastText:
    """The whole model of a .bin file, which can be trained further."""
    with open_vectors(path) as file:
        settings = fasttext_bin.peek_settings(file)
        if settings is not None and not is_trainable(settings):
            raise fasttext_bin.UnsupportedError(
                f"{file.name} is a supervised classifier, which cannot be trained as word vectors. "
                "load_facebook_vectors() reads its vectors, and embeddings.fasttext.load_model() classifies."
            )
        return as_model(fasttext_bin.read_fasttext(file, encoding, with_output=True), encoding, file.name)


@public()
def save_facebook_model(
    model: Model | KeyedVectors,
    path: PathLike | BinaryIO,
    encoding: str = "utf-8",
    lr_update_rate: int = 100,
    word_ngrams: int = 1,
) -> None:
    """Write a .bin file that fastText reads. The last two arguments are only recorded in it.

    Of anything but a FastText model, it holds the vectors and their n-grams, with output rows of zeros.
    """
    if not isinstance(vectors := word_vectors(model), FastTextKeyedVectors):
        raise WrongTypeError(
            f"fastText's format holds vectors with n-grams, and this {type(model).__name__} has none. "
            + advice(
                "Give wv.with_subwords(), or use wv.save_word2vec_format().",
                "Add them with --subwords, or give --format word2vec, which fastText reads too.",
            )
        )
    table = exported_table(vectors)
    check_spellings(vectors, KeyCodec(encoding).encoding, "fastText")
    if isinstance(model, FastText):
        state, own = window_state_of(model).followed(), Settings.of(model)
        state.require_usable()
        check_tables(tables := state.tables(state.recipe(own).architecture))
        outputs = _stored_nodes(state, tables) if own.hs else tables[OUTPUTS]
        counts, tokens = state.counts(), model.corpus_total_words
    else:
        own, outputs = Settings(), np.zeros(table.vectors.shape, np.float32)
        counts = np.ones(len(table.keys), np.int64) if table.counts is None else table.counts
        tokens = int(counts.sum())
    settings = FastTextSettings(
        size=vectors.vector_size,
        window=own.window or LONGEST_BASKET,
        epochs=min(own.epochs, _LARGEST_SETTING),
        min_count=min(own.min_count, _LARGEST_SETTING),
        negative=own.negative,
        word_ngrams=whole_number("word_ngrams", word_ngrams, 1, _LARGEST_SETTING),
        loss=fasttext_bin.HIERARCHICAL_SOFTMAX if own.hs else fasttext_bin.NEGATIVE_SAMPLING,
        model=fasttext_bin.SKIPGRAM if own.sg else fasttext_bin.CBOW,
        bucket=vectors.bucket,
        min_n=vectors.min_n,
        max_n=vectors.max_n if vectors.bucket else 0,  # or fastText would divide by the number of buckets
        lr_update_rate=whole_number("lr_update_rate", lr_update_rate, 1, _LARGEST_SETTING),
        sample=own.sample,
    )
    rows = vectors.vectors_vocab, vectors.vectors_ngrams[: vectors.bucket]
    with open_output(path) as out:
        fasttext_bin.write_fasttext(
            out,
            FastTextFile(settings, vectors.index_to_key[: len(counts)], counts, tokens, *rows, outputs),
            encoding,
        )
    write_pipeline_beside(path, vectors)


def check_spellings(vectors: FastTextKeyedVectors, encoding: str, program: str) -> None:
    """Another program finds a word's n-grams by hashing its bytes, which must be those that were trained."""
    trained = SubwordStorage(vectors).subword_settings()["encoding"]
    is_recoded = vectors.bucket and encoding != trained
    for word in vectors.key_to_index:
        if not isinstance(word, str) or "\0" in word:
            raise InputError(f"{program} cannot hold the word {word!r:.60}: it takes strings without NUL.")
        if is_recoded and not word.isascii():
            raise SettingError(
                f"This model's n-grams were hashed in {trained}, so in {encoding} {program} would give "
                f"{word!r:.60} another vector. Use "
                + advice(f"save_facebook_model(..., encoding={trained!r}).", "--format fasttext.")
            )


def is_trainable(settings: FastTextSettings | None) -> bool:
    return settings is not None and settings.model != fasttext_bin.SUPERVISED


def as_model(stored: FastTextFile, encoding: str, name: str) -> FastText:
    """A full softmax has a row for each word, as negative sampling does, which then takes its place."""
    settings, outputs = stored.settings, stored.output_rows
    if outputs is None or len(outputs) != len(stored.words) or not stored.words:
        raise cut_short(name, "its output matrix does not have a row for each word")
    has_tree = settings.loss == fasttext_bin.HIERARCHICAL_SOFTMAX
    try:
        model = FastText(
            sg=int(settings.model == fasttext_bin.SKIPGRAM),
            hs=int(has_tree),
            vector_size=settings.size,
            window=max(1, settings.window),
            min_count=max(0, settings.min_count),
            sample=settings.sample,
            negative=settings.negative if has_tree else settings.negative or 5,
            epochs=max(1, settings.epochs),
        )
    except SettingError as error:
        raise cut_short(name, f"its settings make no sense ({error})") from None
    model.wv = as_vectors(stored, encoding, name)
    if has_tree:
        model.syn1, window_state_of(model).tree = _mirrored(outputs), build_tree(stored.counts)
    if model.negative:
        model.syn1neg = np.zeros_like(outputs) if has_tree else outputs
    model.corpus_total_words, model.effective_min_count = stored.token_count, model.min_count
    model.train_count = 1
    return model


def _mirrored(nodes: np.ndarray) -> np.ndarray:
    """fastText builds the same tree, but numbers it from the leaves and gives the other child the label 1."""
    return np.concatenate([-nodes[:-1][::-1], nodes[-1:]])  # a tree has one node fewer than it has words


def _stored_nodes(state: WindowState, tables: Tables) -> np.ndarray:
    """The file holds one output table and no tree: a reader builds that from the counts."""
    nodes, fits = tables[NODES], all(map(np.array_equal, state.tree or (), build_tree(state.counts())))
    lost = ["syn1neg"] * bool(np.any(tables.get(OUTPUTS, 0))) + ["syn1"] * (not fits)
    if lost:
        warn(
            f"fastText's format has no place for this model's {' and '.join(lost)}. The vectors are whole, "
            "but training on from the file starts that table afresh. An .emb file keeps everything."
        )
    return _mirrored(nodes) if fits else np.zeros(nodes.shape, np.float32)
