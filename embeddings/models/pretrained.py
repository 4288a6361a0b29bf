"""Starting a model's rows from `pretrained=`: another model, or vectors."""

import logging
import os
from typing import Any

import numpy as np

from embeddings._messages import setting
from embeddings._types import PathLike
from embeddings.errors import FormatError, InputError, SettingError, WrongTypeError
from embeddings.io.model_file import open_kind
from embeddings.io.streams import is_local_file
from embeddings.models.settings import Settings
from embeddings.models.state import ModelState, state_of
from embeddings.models.training_input import rows_of
from embeddings.text.pipeline import Pipeline, have_same_steps
from embeddings.training.tables import Tables
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.matching import KeyMatcher, key_style
from embeddings.vectors.opening import load_vectors
from embeddings.vectors.storage import storage_of

logger = logging.getLogger(__name__)


class Pretrained:
    def __init__(self, state: ModelState, settings: Settings, source: Any) -> None:
        is_path = isinstance(source, str | os.PathLike)
        self._files = {os.path.abspath(source)} if is_path and is_local_file(source) else set()
        vectors, tables = load_vectors(source) if is_path else source, {}
        if "_state" in getattr(source, "__dict__", ()):  # a model, whose class cannot be imported here
            other = state_of(source).followed()
            vectors, tables = other.wv, other.own_tables
            self._files = other.opened.names if other.opened else set()
        if not isinstance(vectors, KeyedVectors):
            raise WrongTypeError(
                f"pretrained takes a model, KeyedVectors or either's path, not a {type(source).__name__}."
            )
        if vectors.vector_size != settings.vector_size:
            raise SettingError(
                f"The pretrained vectors have {vectors.vector_size} dimensions, and {setting('vector_size')} "
                f"is {settings.vector_size}. Set {setting('vector_size', vectors.vector_size)}."
            )
        storage_of(vectors).require_trained()
        storage_of(vectors).verify()
        wanted = state.pretrained_tables(state.architecture(settings))
        tables = _stored_tables(source) if is_path and wanted else tables
        self.vectors = vectors
        self._tables = [
            (spec, np.asarray(table))
            for spec in wanted
            if np.shape(table := tables.get(spec.attribute, ()))
            == spec.shape(len(vectors), 0, vectors.vector_size)
        ]

    def start(self, state: ModelState, first_row: int) -> None:
        """Copy the pretrained rows of the words from `first_row` on."""
        keys, found = state.wv.index_to_key, self._rows_of(state, first_row)
        rows, theirs = first_row + np.flatnonzero(found >= 0), found[found >= 0]
        if not len(rows) and first_row == 0:
            raise InputError(
                f"None of the {len(keys):,} words, such as {keys[0]!r}, has a pretrained vector. "
                "Tokenize the corpus as the pretrained vectors' was."
            )
        tables = {
            spec.attribute: table[theirs] if spec.rows == "words" else table for spec, table in self._tables
        }
        state.start_from(rows, storage_of(self.vectors).table()[theirs], tables, first_row == 0)
        state.pretrained_rows, state.origin = np.union1d(state.pretrained_rows, rows), None
        storage_of(state.wv).started_from(self._files)
        if first_row == 0:
            storage_of(state.wv).mark_untrained(None)
        logger.info(
            "%s of %s words start from the %s pretrained vectors, whose other words are not added.",
            *(f"{count:,}" for count in (len(rows), len(found), len(self.vectors))),
        )

    def _rows_of(self, state: ModelState, first_row: int) -> np.ndarray:
        """The pretrained row of each of the model's words, or -1."""
        keys, own, theirs = state.wv.index_to_key[first_row:], state.pipeline, self.vectors.pipeline
        if own and theirs and have_same_steps(own, Pipeline()) and not have_same_steps(own, theirs):
            raise SettingError(
                f"The pretrained vectors' text was tokenized by {theirs!r}, and this model's by the default "
                f"pipeline, so their words would not match. Give {setting('pretrained', ...)} with the raw "
                "text of a new model."
            )
        if own and not theirs:  # the pipeline has lowered the case that others' keys may have
            known = self.vectors.key_to_index
            matcher = KeyMatcher(known, storage_of(self.vectors).fact_of_keys(key_style))
            keys = [
                key if key in known or not isinstance(key, str) else matcher.spelled(key) or key
                for key in keys
            ]
        return rows_of(self.vectors, keys)


def _stored_tables(path: PathLike) -> Tables:
    try:
        return open_kind(path, None).tensors
    except FormatError:  # another program's vectors
        return {}
