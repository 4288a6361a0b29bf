"""Write a whole model in this package's format, fastText's or gensim's."""

import pickle
from typing import Any

from embeddings._types import PathLike
from embeddings.errors import InputError
from embeddings.interop.facebook import save_facebook_model
from embeddings.interop.gensim_export import to_gensim
from embeddings.io.output import open_output
from embeddings.models.fasttext import FastText
from embeddings.vectors.storage import storage_of


def save_as(model: Any, path: PathLike, format: str) -> None:
    if format == "fasttext":
        if not (isinstance(model, FastText) and (subwords := storage_of(model.wv).subword_settings())):
            raise InputError(
                f"fastText's format needs a model trained with --subwords, not a {type(model).__name__}. "
                "For its vectors, which fastText reads too, give --format word2vec."
            )
        save_facebook_model(model, path, subwords["encoding"])
    elif format == "gensim":
        with open_output(path) as out:
            pickle.dump(to_gensim(model), out, protocol=4)  # one file, which gensim's load() opens
    else:
        model.save(path)
