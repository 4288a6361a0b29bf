"""embeddings export: write a model or its vectors in another format."""

import argparse
import logging
import pickle
from typing import TYPE_CHECKING

from embeddings.cli import flags
from embeddings.cli.printing import check_output
from embeddings.errors import SettingError

if TYPE_CHECKING:
    from embeddings.models.base import Model
    from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)

_VECTOR_FORMATS = ("word2vec", "word2vec-binary", "glove", "parquet", "projector", "model2vec")
_MODEL_FORMATS = ("embeddings", "fasttext", "gensim")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model_argument(parser)
    add = parser.add_argument
    add(
        "output",
        metavar="OUT",
        help="the file to write; it is compressed if its name ends in .gz, .bz2 or .xz",
    )
    described = (
        f"for vectors: {', '.join(_VECTOR_FORMATS)} (the last two are directories); for whole models: "
        f"{', '.join(_MODEL_FORMATS)}. A name that ends in .txt, .vec, .bin, .parquet or .emb needs no "
        "--format"
    )
    add("--format", choices=[*_VECTOR_FORMATS, *_MODEL_FORMATS], metavar="NAME", help=described)
    add("--documents", action="store_true", help="write the document vectors instead of the word vectors")
    add(
        "--dtype",
        choices=["float32", "float16", "int8"],
        help="store the vectors of an .emb file at this precision",
    )
    add("--limit", type=int, metavar="N", help="keep only the N most frequent words")
    add(
        "--subwords",
        action="store_true",
        help="fit character n-grams to the vectors, so that unseen words have vectors",
    )
    add(
        "--mix",
        type=float,
        metavar="X",
        help="with --subwords, how far to move known words' vectors towards what their n-grams give; 0 "
        "leaves them unchanged (default: chosen for the vectors)",
    )
    described = "percent-encode keys that the format cannot hold, as in new%%20york"
    add("--escape", action="store_true", help=described)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.io import output_guard
    from embeddings.io.streams import is_remote, plain_suffix
    from embeddings.io.vector_files.writers import FOLDER_FORMATS, choose_format
    from embeddings.tasks.querying import chosen_vectors
    from embeddings.vectors.storage import storage_of

    path, suffix = arguments.output, plain_suffix(arguments.output)
    name = arguments.format or ("embeddings" if suffix == ".emb" else choose_format(path, None))
    if name in _MODEL_FORMATS:
        refused = ["escape"] if name == "embeddings" else ["escape", "limit"]
        flags.refuse(arguments, refused, f"is for vectors, and {name} holds a whole model. Change --format.")
    if name != "embeddings":
        flags.refuse(arguments, ["dtype"], f"does not apply to the {name} format. End the name in .emb.")
    if not arguments.subwords:
        flags.refuse(arguments, ["mix"], "needs --subwords. Give that, or leave it out.")
    if not (name in FOLDER_FORMATS or is_remote(path)):
        kinds = {
            "fasttext": [output_guard.FASTTEXT],
            "gensim": [output_guard.GENSIM],
            "embeddings": [output_guard.MODEL, output_guard.VECTORS, output_guard.FITTED],
        }
        check_output(path, arguments.model, kinds=kinds.get(name, [output_guard.VECTORS]))
    vectors = chosen_vectors(model := flags.load_vectors(arguments), arguments.documents)
    if arguments.subwords:
        model = vectors = vectors.with_subwords(arguments.mix)
    has_ngrams = bool(storage_of(vectors).subword_settings())
    if has_ngrams and suffix == ".bin" and not arguments.format:
        raise SettingError(
            "With subwords, .bin could mean two formats. Give --format fasttext to keep the n-grams, "
            "or --format word2vec-binary for the vocabulary's vectors alone."
        )
    if name == "embeddings" and (arguments.dtype or arguments.limit is not None):
        vectors.save(path, dtype=arguments.dtype, limit=arguments.limit)
        if model is not vectors:
            logger.info("The file holds the vectors and the pipeline, without the model's other tables.")
    elif name in _MODEL_FORMATS:
        _save_whole(vectors if arguments.documents else model, path, name)
    else:
        vectors.export(path, name, arguments.escape, limit=arguments.limit)
        if has_ngrams:
            logger.info("This format has no n-grams, so unseen words will have no vector.")
    written = min(len(vectors), arguments.limit or len(vectors))
    logger.info("Wrote %s vectors to %s in the %s format.", f"{written:,}", path, name)


def _save_whole(model: "Model | KeyedVectors", path: str, name: str) -> None:
    from embeddings.interop.facebook import save_facebook_model
    from embeddings.interop.gensim_conversion import to_gensim
    from embeddings.io.output import open_output
    from embeddings.tasks.querying import chosen_vectors
    from embeddings.vectors.storage import storage_of

    if name == "embeddings":
        model.save(path)
    elif name == "gensim":
        with open_output(path) as out:
            pickle.dump(to_gensim(model), out, protocol=4)  # one file, which gensim's load() opens
    else:
        subwords = storage_of(chosen_vectors(model, documents=False)).subword_settings()
        save_facebook_model(model, path, subwords["encoding"] if subwords else "utf-8")
