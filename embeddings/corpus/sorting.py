"""Sorting more records than memory holds."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from embeddings._types import PathLike
from embeddings.corpus.arrays import Spool, offsets_of


def sorted_blocks(
    blocks: Iterable[np.ndarray], dtype: np.dtype, folder: PathLike | None
) -> Iterator[np.ndarray]:
    """All the records by their fields in turn, in blocks of up to about twice the largest that is given.

    Each block is sorted and spooled as a run. Evenly spaced samples of the runs then cut all of them at the
    same records (Shi and Schaeffer's regular sampling), which bounds each part if no two records are equal.
    """
    spool, lengths = Spool(dtype, folder, []), []
    for block in blocks:
        spool.extend(_sorted(block))
        lengths.append(len(block))
    records = spool.finish()
    if len(lengths) <= 1:
        yield records
        return
    runs = [records[start:stop] for start, stop in itertools.pairwise(offsets_of(lengths))]
    step = max(1, max(lengths) // len(runs))
    bounds = _sorted(np.concatenate([run[::step] for run in runs]))[len(runs) :: len(runs)]
    cuts = [np.concatenate([[0], np.searchsorted(run, bounds), [len(run)]]) for run in runs]
    for part in range(len(bounds) + 1):
        yield _sorted(
            np.concatenate([run[at[part] : at[part + 1]] for run, at in zip(runs, cuts, strict=True)])
        )


def _sorted(records: np.ndarray) -> np.ndarray:
    return records.take(np.lexsort([records[name] for name in reversed(records.dtype.names or ())]))
