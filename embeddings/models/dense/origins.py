"""What a fit knows of how its rows were made, and what follows for rows that arrive as numbers.

An origin is plain data, saved with the model. Any of these may be missing:

    weighting, pretokenized,    from `TextVectors.describe`, directly or through the record that `infer` wrote
    signature, pipeline         into the file
    unit_rows                   whether the fit's numbers had length 1, as "sif" and "sum" make them
    of_texts                    the fit's numbers were in the columns that `infer` writes
    embeddings, text            the file of the model and the columns of text that `embeddings fit` used
    positions, table_width      the columns that it took from a table without names
"""

import dataclasses
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from embeddings._messages import advice, counted, setting, warn
from embeddings.errors import InputError
from embeddings.io.tables.cells import label_text, looks_numeric
from embeddings.io.tables.table_writer import read_record
from embeddings.scoring.dense.fitting import FitSettings, fit_layers
from embeddings.scoring.dense.layers import Parts
from embeddings.scoring.dense.targets import Targets, one_for_each_row

Origin = dict[str, Any]
_ROWS_TO_JUDGE = 1000
_UNROUNDED = 1 / 32  # of an int8 step: room for the last digits of a text file, or for another processor
_CHANGES = {
    "keys": "other words",
    "subwords": "other n-grams",
    "counts": "other word counts",
    "settings": "other settings for inference, such as epochs or alpha",
}


def of_numbers(matrix: np.ndarray, source: object) -> Origin:
    """For `fit_rows`, from the rows and any record in the file that they came from."""
    record = read_record(source) or {}
    origin = {"unit_rows": bool(_are_unit(matrix)), "tags": record.get("tags", {})}
    is_whole = record and matrix.shape[1] == record["signature"]["size"]  # or the fit uses other columns too
    return origin | record | {"of_texts": True} if is_whole else origin


def fit_rows(
    matrix: np.ndarray, y: Targets, weights: np.ndarray, settings: FitSettings, origin: Origin
) -> Parts:
    """The weights are `without_blanks`. The "tags" of `TextVectors.record` are taken out of the origin."""
    y, tags = one_for_each_row(y, len(matrix), "y"), origin.pop("tags")
    if tags and settings.validation_fraction and _were_tags(y[weights > 0].ravel().tolist(), tags):
        settings.validation_fraction = 0
        warn(
            "No rows are held out for a score, since the labels were tags when the vectors were trained. "
            f"Measure with {advice('evaluate()', '`embeddings score --label`')}, on texts that were not "
            "trained on."
        )
    return dataclasses.replace(fit_layers(matrix, y, weights, settings), origin=origin)


def blank_rows(matrix: np.ndarray, origin: Origin) -> np.ndarray:
    """Which rows stand for a text with no known word. Among other numbers, zeros are values like any."""
    if "signature" in origin or origin.get("of_texts") or origin.get("unit_rows"):
        return np.logical_not(matrix.any(axis=1))
    return np.zeros(len(matrix), bool)


def without_blanks(weights: np.ndarray, matrix: np.ndarray, origin: Origin) -> np.ndarray:
    blank = blank_rows(matrix, origin)
    if not (count := int(np.count_nonzero(weights[blank]))):
        return weights
    if count == np.count_nonzero(weights):
        raise InputError("No text has a word that the model knows. Check that they are in its language.")
    warn(f"Left out {counted(count, 'text')} with no word that the model knows.")
    return np.where(blank, 0, weights)


def check_weighting(matrix: np.ndarray, origin: Origin) -> None:
    """Any format shows this much of how its vectors were made."""
    if "signature" not in origin and not origin.get("of_texts"):
        return
    was_unit = origin["weighting"] in ("sif", "sum") if "signature" in origin else origin["unit_rows"]
    # Rows may have been rounded on their way, and a mean may come near length 1 by chance.
    if (_are_unit(matrix, 0.01) is False) if was_unit else _are_unit(matrix):
        raise InputError(
            f"These vectors {'do not ' * was_unit}have length 1, so they were not weighted as those of the "
            f"fit were, and predictions would mean nothing. {_to_make_again(origin.get('weighting'))}"
        )


def check_record(source: object, origin: Origin) -> None:
    """Compare the fit's origin with the one that `infer` wrote into a file."""
    if "pipeline" not in origin or not (record := read_record(source)):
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
            f"{_to_make_again(origin['weighting'])}"
        )


def difference(first: dict[str, Any], second: dict[str, Any]) -> str | None:
    """What tells two of signature.py's signatures apart, in words."""
    for part, change in _CHANGES.items():
        if first.get(part) != second.get(part):
            return change
    if first["size"] != second["size"] or len(first["bands"]) != len(second["bands"]):
        return "other vectors"
    steps = 1 if first["is_rounded"] or second["is_rounded"] else _UNROUNDED
    for (step, *numbers), (_, *others) in zip(first["bands"], second["bands"], strict=True):
        if np.linalg.norm(np.subtract(numbers, others)) > steps * step:
            return "other vectors"
    return None


def tag_checksum(label: object) -> str:
    """A record goes into files of vectors, which are not to give the tags away."""
    return str(zlib.crc32(label_text(label).casefold().encode("utf-8", "surrogatepass")))


def _were_tags(labels: Sequence[object], tags: dict[str, int]) -> bool:
    """Whether the vectors have learned these labels, so that held-out rows would only be recognised."""
    distinct = {label_text(label) for label in labels}
    documents = [tags.get(tag_checksum(label), 0) for label in distinct]
    # The classes 0 and 1 may share their names with two tags of many by chance, which then mark few texts.
    is_chance = all(map(looks_numeric, distinct)) and 2 * sum(documents) < len(labels)
    return not is_chance and 2 * int(np.count_nonzero(documents)) >= len(distinct)


def _are_unit(matrix: np.ndarray, slack: float = 1e-5) -> bool | None:
    """Whether the rows have length 1, other than by marking one category. None where too few tell."""
    rows = np.asarray(matrix[:_ROWS_TO_JUDGE], np.float64)
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(rows, axis=1)
    lengths = lengths[np.isfinite(lengths) & (lengths > 0)]
    if (np.abs(lengths - 1) > slack).any():
        return False
    return True if len(lengths) > 1 and (rows != rows.round()).any() else None


def _to_make_again(weighting: str | None) -> str:
    how = setting("weighting", weighting) if weighting else "the fit's weighting or inference"
    return f"Give the texts themselves, or make the vectors again with the fit's model and {how}."
