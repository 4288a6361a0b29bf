"""What other programs' formats need beyond keys and rows, so that text is read as `embed` reads it."""

import json
import logging
import os
import zlib
from typing import Any

import numpy as np

from embeddings._messages import advice
from embeddings._types import PathLike
from embeddings.errors import FormatError, InputError
from embeddings.io.output import open_output
from embeddings.io.streams import is_local_file, open_file
from embeddings.io.vector_files.key_escaping import ANY_TEXT, writable_keys
from embeddings.text import Integers, Lowercase, Normalize, Pipeline, UnicodeWords, Whitespace
from embeddings.vectors.access import KeyedRows, fact_of_keys, subword_settings
from embeddings.vectors.matching import key_style, pipeline_of
from embeddings.vectors.model2vec_folder import check_expressible, write_model2vec

logger = logging.getLogger(__name__)

_BESIDE = ".pipeline.json"
_SHOWN_BY_KEYS = (Normalize(), Whitespace(), Lowercase())
_STAMPED_BYTES = 1 << 20


def export_model2vec(wv: KeyedRows, folder: PathLike, escape: bool) -> None:
    """SIF's weights and centre go into the rows, so that their mean points as the text's vector does."""
    from embeddings.vectors.averaging import Averager

    if (subword_settings(wv) or {}).get("bucket"):
        raise InputError(
            "model2vec has no n-grams, so it would pass over the unseen words that embed composes. "
            "For the vocabulary alone, "
            + advice("export wv.vectors_for_all(wv.index_to_key).", "export to .parquet, and then that file.")
        )
    keys = writable_keys(wv.index_to_key[: len(wv.key_to_index)], ANY_TEXT, "model2vec", escape)
    reading, style = pipeline_of(wv), fact_of_keys(wv, key_style)
    if wv.pipeline is None:
        splitting = Pipeline([Normalize(), *[Lowercase()] * (not style.is_cased)])
        typed = [_spellings(key, style.is_cased) for key in keys]
    else:
        check_expressible(splitting := wv.pipeline)
        typed = [[key] for key in keys]
    rows = {
        text: row
        for row, key in enumerate(keys)
        for text in typed[row]
        if list(map(str, reading(text))) == [key]
    }
    table = Averager(wv, "sif", False).weighted_rows(np.fromiter(rows.values(), np.int64))
    write_model2vec(folder, list(rows), table, splitting)


def _spellings(key: str, is_cased: bool) -> list[str]:
    """The texts that may stand for a key, where the keys decide."""
    texts = [key := Normalize()(key), key.replace("_", " ")]
    cases = (str, str.lower, str.capitalize, str.title, str.upper) if is_cased else (str,)
    return list(dict.fromkeys(case(text) for text in texts for case in cases))


def write_pipeline_beside(path: Any, pipeline: Pipeline | None) -> None:
    """For a file that has no place for it. Keys show their case and their phrases, but not a stemmer."""
    if pipeline is None or not is_local_file(path):
        return
    if all(step in _SHOWN_BY_KEYS or isinstance(step, UnicodeWords | Integers) for step in pipeline.steps):
        return
    with open_output(name := os.fspath(path) + _BESIDE) as out:
        out.write(json.dumps({"pipeline": pipeline.to_data(), "of": _stamp(path)}).encode())
    logger.info("Wrote the pipeline to %s. Keep it with the vectors, so that they can embed raw text.", name)


def pipeline_beside(path: Any) -> Pipeline | None:
    """None also where the file has been replaced since."""
    if not (is_local_file(path) and os.path.isfile(name := os.fspath(path) + _BESIDE)):
        return None
    try:
        with open_file(name) as file:
            noted = json.load(file)
        data = noted["pipeline"] if noted["of"] == _stamp(path) else None
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise FormatError(f"{name} is damaged. Export the vectors again, or delete it.") from error
    return data and Pipeline.from_data(data)


def _stamp(path: PathLike) -> list[int]:
    with open_file(path) as file:
        return [os.path.getsize(path), zlib.crc32(file.read(_STAMPED_BYTES))]
