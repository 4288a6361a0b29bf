"""What a fit knows of how its rows were made, and what follows for rows that arrive as numbers.

An origin is what `TextVectors.describe` gave, if anything. A fit on numbers adds "unit_rows", whether they
have length 1 as "sif" makes them, and "of_texts" where the file's columns are those that `infer` writes.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from embeddings._messages import advice, warn
from embeddings.errors import InputError
from embeddings.io.tables.cells import label_text, looks_numeric
from embeddings.io.tables.table_writer import read_record
from embeddings.models.dense.early_fits import is_early
from embeddings.models.dense.signature import difference

_ROWS_TO_JUDGE = 1000
_MOST_TAGS = 10_000  # as many as a classifier has classes


def origin_of_numbers(matrix: np.ndarray, source: Any) -> tuple[dict[str, Any], dict[str, int]]:
    """The origin of rows that came from `source`, and the `shared_tags` of the model that made them."""
    record, origin = read_record(source) or {}, {"unit_rows": bool(_are_unit(matrix))}
    tags = record.pop("tags", {})
    if record and matrix.shape[1] == record["signature"]["size"]:  # or the fit uses other columns too
        origin |= record | {"of_texts": True}
    return origin, tags


def _are_unit(matrix: np.ndarray, slack: float = 1e-5) -> bool | None:
    """Whether the rows have length 1, other than by marking one category. None where too few tell."""
    rows = np.asarray(matrix[:_ROWS_TO_JUDGE], np.float64)
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(rows, axis=1)
    lengths = lengths[np.isfinite(lengths) & (lengths > 0)]
    if (np.abs(lengths - 1) > slack).any():
        return False
    return True if len(lengths) > 1 and (rows != rows.round()).any() else None


def blank_rows(matrix: np.ndarray, origin: dict[str, Any]) -> np.ndarray:
    """Which rows stand for a text with no known word. Among other numbers, zeros are values like any."""
    if "signature" in origin or origin.get("of_texts") or origin.get("unit_rows"):
        return np.logical_not(matrix.any(axis=1))
    return np.zeros(len(matrix), bool)


def without_blanks(weights: np.ndarray, blank: np.ndarray) -> np.ndarray:
    if not (count := int(np.count_nonzero(weights[blank]))):
        return weights
    if count == np.count_nonzero(weights):
        raise InputError("No text has a word that the model knows. Check that they are in its language.")
    warn(f"Left out {count:,} texts with no word that the model knows.")
    return np.where(blank, 0, weights)


def check_weighting(matrix: np.ndarray, origin: dict[str, Any]) -> None:
    """Any format shows this much of how its vectors were made."""
    if "signature" in origin:
        was_unit = origin.get("weighting") == "sif"
    elif origin.get("of_texts"):
        was_unit = origin["unit_rows"]
    else:
        return
    # Rows may have been rounded on their way, and a mean may come near length 1 by chance.
    if (_are_unit(matrix, 0.01) is False) if was_unit else _are_unit(matrix):
        raise InputError(
            f"These vectors {'do not ' * was_unit}have length 1, so they were not weighted as those of the "
            f"fit were, and predictions would mean nothing. {_to_make_again(was_unit)}"
        )


def check_record(source: Any, origin: dict[str, Any]) -> None:
    """Compare the fit's origin with the one that `infer` wrote into a file."""
    if "signature" not in origin or is_early(origin) or not (record := read_record(source)):
        return
    if record["weighting"] != origin["weighting"]:
        change: str | None = "another weighting"
    elif record["pipeline"] != origin["pipeline"] and not record["pretokenized"]:
        change = "other tokens"
    else:
        change = difference(record["signature"], origin["signature"])
    if change:
        raise InputError(
            f"{source} was made with {change} than the fit's, so predictions would mean nothing. "
            f"{_to_make_again(origin['weighting'] == 'sif')}"
        )


def shared_tags(model: Any) -> dict[str, int]:
    """How many documents have each tag that several have. It goes into files, so a tag is only a checksum."""
    if not hasattr(model, "dv"):
        return {}
    counts = np.asarray(model.dv.expandos.get("count", ()))
    rows = np.flatnonzero(counts > 1)
    rows = rows[np.argsort(-counts[rows], kind="stable")[:_MOST_TAGS]]
    return {_checksum(model.dv.index_to_key[row]): int(counts[row]) for row in rows}


def were_tags(labels: Sequence[Any], tags: dict[str, int]) -> bool:
    """Whether the vectors have learned these labels, so that held-out rows would only be recognised."""
    distinct = {label_text(label) for label in labels} if tags else set()
    documents = [tags.get(_checksum(label), 0) for label in distinct]
    # The classes 0 and 1 may share their names with two tags of many by chance, which then mark few texts.
    is_chance = all(map(looks_numeric, distinct)) and 2 * sum(documents) < len(labels)
    if is_chance or 2 * np.count_nonzero(documents) < len(distinct):
        return False
    how = advice("evaluate()", "`embeddings score --label`")
    warn(
        "No rows are held out for a score, since the labels were tags when the vectors were trained. "
        f"Measure with {how}, on texts that were not trained on."
    )
    return True


def _checksum(label: Any) -> str:
    return str(zlib.crc32(label_text(label).casefold().encode("utf-8", "surrogatepass")))


def _to_make_again(is_sif: bool) -> str:
    how = advice('weighting="sif"', "--weighting sif") if is_sif else "the fit's weighting or inference"
    return f"Give the texts themselves, or make the vectors again with the fit's model and {how}."
