"""Which rows of a table stay as they are: those that `freeze` names, and those that gensim's locks hold."""

from collections.abc import Mapping

import numpy as np

from embeddings._messages import advice, warn
from embeddings._types import Key
from embeddings.errors import SettingError
from embeddings.training.tables import TableSpec
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.storage import storage_of


def frozen_in(
    spec: TableSpec,
    count: int,
    named: bool | str | list[Key],
    vectors: Mapping[str, KeyedVectors],
    pretrained_rows: np.ndarray,
) -> bool | np.ndarray:
    """True, False or a flag for each of the `count` rows. `named` is True, "pretrained" or keys."""
    locks = np.asarray(getattr(vectors[spec.owner], f"{spec.attribute}_lockf", [1]) if spec.owner else [1])
    if not named and locks.shape == (1,) and locks[0] == 1:
        return False
    if locks.ndim != 1 or len(locks) not in (1, count) or not ((locks == 0) | (locks == 1)).all():
        raise SettingError(
            f"{spec.attribute}_lockf must hold 0 (frozen) or 1, once or for each of the {count:,} "
            "rows. Fractions are not supported; see freeze=."
        )
    if named is True or (len(locks) and not locks.any()):
        return True
    if not named and locks.all():
        return False
    flags = np.zeros(count, np.uint8) | (locks == 0)
    if isinstance(named, str):
        flags[pretrained_rows] = 1
    elif named:
        rows = storage_of(vectors["dv" if spec.rows == "tags" else "wv"]).rows_of(named)
        flags[rows[rows >= 0]] = 1
        if unknown := [key for key, row in zip(named, rows, strict=True) if row < 0]:
            warn(
                f"{len(unknown):,} of the keys in {advice('freeze', '--freeze-words')}, such as "
                f"{unknown[0]!r}, are not in the model. Spell them as its vocabulary does."
            )
    return flags if flags.any() else False
