"""Starting a model's rows from `pretrained=`: another model, or vectors."""

import logging
import os
from typing import Any, NamedTuple

import numpy as np

from embeddings._checks import advice, warn
from embeddings.errors import FormatError, InputError, SettingError, WrongTypeError
from embeddings.files.kinds import open_kind
from embeddings.files.streams import is_local_file
from embeddings.files.tensorfile import is_tensor_file, read_kind
from embeddings.models.settings import Settings
from embeddings.models.state import ModelState
from embeddings.search.norms import unit
from embeddings.training import tables as memory
from embeddings.training.tables import CONTEXT_TABLE, OUTPUT_TABLE, OUTPUTS, Tables
from embeddings.vectors import access
from embeddings.vectors.keyed import MODEL_KINDS, KeyedVectors
from embeddings.vectors.opening import open_vectors_of_any_format

logger = logging.getLogger(__name__)


class Pretrained(NamedTuple):
    vectors: KeyedVectors
    tables: Tables  # by attribute: a whole model's own, where they are wanted
    is_model: bool  # and so could have been updated instead


def open_pretrained(state: ModelState, settings: Settings, source: Any) -> Pretrained:
    """Output rows are taken only to be frozen, or where they are part of the vectors."""
    is_path = isinstance(source, str | os.PathLike)
    vectors = open_vectors_of_any_format(source) if is_path else getattr(source, "wv", source)
    if not isinstance(vectors, KeyedVectors):
        raise WrongTypeError(
            f"pretrained takes a model, KeyedVectors or the path of either, not a {type(source).__name__}."
        )
    if vectors.vector_size != settings.vector_size:
        raise SettingError(
            f"The pretrained vectors have {vectors.vector_size} dimensions, and vector_size is "
            f"{settings.vector_size}. Set vector_size={vectors.vector_size}."
        )
    architecture = state.architecture(settings)
    wanted = [OUTPUT_TABLE] if OUTPUTS in state.freeze and settings.negative else []
    wanted = list(architecture.tables) if CONTEXT_TABLE in architecture.tables else wanted
    own = (
        _stored_tables(source)
        if is_path and wanted
        else {s.attribute: getattr(source, s.attribute, None) for s in wanted}
    )
    shapes = architecture.shapes(len(vectors), 0)
    fitting = (s.attribute for s in wanted if getattr(own.get(s.attribute), "shape", None) == shapes[s.name])
    return Pretrained(vectors, {name: np.asarray(own[name]) for name in fitting}, _is_model(source))


def warm_start(pretrained: Pretrained, state: ModelState, first_row: int) -> None:
    """Copy the pretrained rows of the words from `first_row` on."""
    keys, known = state.wv.index_to_key, pretrained.vectors.key_to_index
    rows = [row for row in range(first_row, len(keys)) if keys[row] in known]
    if not rows and first_row == 0:
        raise InputError(
            f"None of the {len(keys):,} words, such as {keys[0]!r}, has a pretrained vector. "
            "Tokenize the corpus as the pretrained vectors' was."
        )
    vectors = access.vectors_of(pretrained.vectors, [keys[row] for row in rows])
    theirs, whole = [known[keys[row]] for row in rows], pretrained.tables
    values = {name: table[theirs] for name, table in whole.items() if name != "position_weights"}
    if not hasattr(state, "input_rows"):
        access.write_rows(state.wv, rows, vectors)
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
    state.pretrained_rows, state.origin = np.union1d(state.pretrained_rows, np.array(rows, np.int64)), None
    logger.info("%d of %d words start from pretrained vectors.", len(rows), len(keys) - first_row)
    if first_row == 0 and (dropped := len(known) - len(rows)) > len(known) / 4:
        told = (
            f"{dropped:,} of the {len(known):,} pretrained words are left out, since the vocabulary is this "
            "corpus's alone."
        )
        if pretrained.is_model:
            go_on = advice("call its update(corpus)", "give it as --continue MODEL")
            warn(f"{told} To keep all the words of that model and add to them, {go_on} instead.")
        else:  # published vectors are meant to be cut down, and cannot be continued
            logger.info(told)


def _is_model(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return hasattr(source, "wv")
    return is_local_file(source) and is_tensor_file(source) and read_kind(source) in MODEL_KINDS


def _stored_tables(path: Any) -> dict[str, Any]:
    try:
        return open_kind(path, None).tensors
    except FormatError:  # another program's vectors
        return {}
