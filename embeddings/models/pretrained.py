"""Starting a model's rows from `pretrained=`: another model, or vectors."""

import logging
import os
from typing import Any

import numpy as np

from embeddings.errors import FormatError, InputError, SettingError, WrongTypeError
from embeddings.io.model_file import open_kind
from embeddings.io.streams import is_local_file
from embeddings.models.settings import Settings
from embeddings.models.state import ModelState, state_of
from embeddings.models.training_input import rows_of
from embeddings.scoring.neighbours.norms import unit
from embeddings.text.pipeline import Pipeline, have_same_steps
from embeddings.training import tables as memory
from embeddings.training.tables import CONTEXT_TABLE, OUTPUT_TABLE, OUTPUTS
from embeddings.vectors import access
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.matching import KeyMatcher, key_style
from embeddings.vectors.open_vectors import open_vectors_of_any_format

logger = logging.getLogger(__name__)


class Pretrained:
    """Output rows are taken only to be frozen, or where they are part of the vectors."""

    def __init__(self, state: ModelState, settings: Settings, source: Any) -> None:
        is_path = isinstance(source, str | os.PathLike)
        self._files = {os.path.abspath(source)} if is_path and is_local_file(source) else set()
        if "_state" in getattr(source, "__dict__", ()):
            source = state_of(source).followed()
            self._files = source.opened.names if source.opened else set()
        vectors = open_vectors_of_any_format(source) if is_path else getattr(source, "wv", source)
        if not isinstance(vectors, KeyedVectors):
            raise WrongTypeError(
                f"pretrained takes a model, KeyedVectors or either's path, not a {type(source).__name__}."
            )
        if vectors.vector_size != settings.vector_size:
            raise SettingError(
                f"The pretrained vectors have {vectors.vector_size} dimensions, and vector_size is "
                f"{settings.vector_size}. Set vector_size={vectors.vector_size}."
            )
        access.require_trained(vectors)
        access.verify(vectors)
        architecture = state.architecture(settings)
        wanted = [OUTPUT_TABLE] if OUTPUTS in state.freeze and settings.negative else []
        wanted = list(architecture.tables) if CONTEXT_TABLE in architecture.tables else wanted
        own = (
            _stored_tables(source)
            if is_path and wanted
            else {s.attribute: getattr(source, s.attribute, None) for s in wanted}
        )
        shapes = architecture.shapes(len(vectors), 0)
        fitting = (
            s.attribute for s in wanted if getattr(own.get(s.attribute), "shape", None) == shapes[s.name]
        )
        self.vectors, self._tables = vectors, {name: np.asarray(own[name]) for name in fitting}

    def start(self, state: ModelState, first_row: int) -> None:
        """Copy the pretrained rows of the words from `first_row` on."""
        keys, found = state.wv.index_to_key, self._rows_of(state, first_row)
        rows, theirs, whole = first_row + np.flatnonzero(found >= 0), found[found >= 0], self._tables
        if not len(rows) and first_row == 0:
            raise InputError(
                f"None of the {len(keys):,} words, such as {keys[0]!r}, has a pretrained vector. "
                "Tokenize the corpus as the pretrained vectors' was."
            )
        vectors = access.readable_table(self.vectors)[theirs]
        values = {name: table[theirs] for name, table in whole.items() if name != "position_weights"}
        if not hasattr(state, "input_rows"):
            access.write_rows(state.wv, rows.tolist(), vectors)
        elif "input_rows" not in whole:  # plain vectors give both rows their direction
            length = np.linalg.norm(state.input_rows[rows], axis=1, keepdims=True)
            values = {"input_rows": unit(vectors) * length, "syn1neg": unit(vectors) * length} | (
                values if OUTPUTS in state.freeze else {}
            )
        elif "position_weights" in whole and first_row == 0:
            state.position_weights = memory.copy_of(whole["position_weights"])
        for name, value in values.items():
            setattr(state, name, table := memory.for_kernels(np.asarray(getattr(state, name)), writing=True))
            table[rows] = value
        if hasattr(state, "input_rows"):
            state.compose()
        state.pretrained_rows, state.origin = np.union1d(state.pretrained_rows, rows), None
        access.started_from(state.wv, self._files)
        if first_row == 0:
            access.mark_untrained(state.wv, None)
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
                "pipeline, so their words would not match. Give pretrained= with the raw text of a new model."
            )
        if own and not theirs:  # the pipeline has lowered the case that others' keys may have
            known = self.vectors.key_to_index
            matcher = KeyMatcher(known, access.fact_of_keys(self.vectors, key_style))
            keys = [
                key if key in known or not isinstance(key, str) else matcher.spelled(key) or key
                for key in keys
            ]
        return rows_of(self.vectors, keys)


def _stored_tables(path: Any) -> dict[str, Any]:
    try:
        return open_kind(path, None).tensors
    except FormatError:  # another program's vectors
        return {}
