"""embeddings export: write a model or its vectors in another format."""

import argparse
import logging
import pickle
from typing import Any

from embeddings.cli.model_option import add_model_argument, load_model, vectors_of
from embeddings.cli.output import check_output
from embeddings.errors import InputError, SettingError

logger = logging.getLogger(__name__)

_VECTOR_FORMATS = ("word2vec", "word2vec-binary", "glove", "parquet", "projector", "model2vec")
_MODEL_FORMATS = ("embeddings", "fasttext", "gensim")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("output", metavar="OUT", help="a file, compressed if it ends in .gz, .bz2 or .xz")
    parser.add_argument(
        "--format",
        choices=[*_VECTOR_FORMATS, *_MODEL_FORMATS],
        metavar="NAME",
        help=f"for vectors: {', '.join(_VECTOR_FORMATS)} (the last two are folders); for whole models: "
        f"{', '.join(_MODEL_FORMATS)}. Not needed for .txt, .vec, .bin, .parquet and .emb",
    )
    parser.add_argument("--documents", action="store_true", help="write the document vectors")
    parser.add_argument(
        "--escape",
        action="store_true",
        help="write a key that the format cannot hold as in a URL: new%%20york",
    )


def run(arguments: argparse.Namespace) -> None:
    from embeddings.formats.export import FOLDER_FORMATS, choose_format
    from embeddings.storage.streams import is_remote, plain_suffix

    path, suffix = arguments.output, plain_suffix(arguments.output)
    name = arguments.format or ("embeddings" if suffix == ".emb" else choose_format(path, None))
    if arguments.escape and name in _MODEL_FORMATS:
        raise SettingError(f"--escape is for vector formats, and {name} holds a whole model.")
    if not (name in FOLDER_FORMATS or is_remote(path)):
        check_output(path, arguments.model)
    model = load_model(arguments)
    is_whole = name in _MODEL_FORMATS and not arguments.documents and hasattr(model, "wv")
    vectors = model.wv if is_whole else vectors_of(model, arguments, arguments.documents)
    has_ngrams = bool(getattr(vectors, "bucket", 0))
    if has_ngrams and suffix == ".bin" and not arguments.format:
        raise SettingError(
            "With subwords, .bin could mean two formats. Give --format fasttext to keep the n-grams, "
            "or --format word2vec-binary for the vocabulary's vectors alone."
        )
    if name in _MODEL_FORMATS:
        _write_whole(model if is_whole else vectors, path, name)
    else:
        vectors.export(path, name, arguments.escape)
        if has_ngrams:
            logger.info("This format has no n-grams, so unseen words will have no vector.")
    logger.info("Wrote %s vectors to %s in the %s format.", f"{len(vectors):,}", path, name)


def _write_whole(model: Any, path: str, name: str) -> None:
    import embeddings
    from embeddings.formats.files import open_output

    if name == "fasttext" and not isinstance(model, embeddings.FastText):
        raise InputError(
            f"fastText's format needs a model trained with --subwords, not a {type(model).__name__}."
        )
    with open_output(path) as out:
        if name == "fasttext":
            embeddings.save_facebook_model(model, out, model.wv._encoding)
        elif name == "gensim":
            pickle.dump(embeddings.to_gensim(model), out, protocol=4)  # one file, which gensim's load() opens
        else:
            model.save(out)
