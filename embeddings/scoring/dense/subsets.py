"""Best-subset regression: which few columns carry a property."""

import logging
import math
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from embeddings._checks import real_number, whole_number
from embeddings._messages import counted, setting
from embeddings._public import public
from embeddings._system import require_memory
from embeddings.errors import InputError, SettingError
from embeddings.io.tables.matrices import as_table, finite_rows
from embeddings.scoring.dense.targets import as_targets
from embeddings.scoring.devices.backends import Device, DeviceArray
from embeddings.scoring.devices.choosing import open_device

logger = logging.getLogger(__name__)

_COUNTABLE = 10**18  # ranks are int64
_MOST_KEPT = 100_000
_BLOCK_NUMBERS = 1 << 20
_TOLERANCE = 256 * float(np.finfo(np.float64).eps)
_SPARE = 16  # kept beyond `top`, so that the device's rounding does not decide the last places


@public()
@dataclass(frozen=True)
class Subset:
    """target = intercept + sum(coefficient * predictor)"""

    predictors: tuple[str | int, ...]  # names where the columns have them, and otherwise positions
    columns: tuple[int, ...]
    coefficients: tuple[float, ...]
    intercept: float
    rmse: float  # what it is ranked by: on the held-out rows if there are any
    training_rmse: float


@public()
@dataclass(frozen=True)
class SubsetRanking:
    best: list[Subset]  # by rising rmse
    best_by_size: dict[int, Subset]
    tried: int
    singular: int  # dropped, since a member is constant or follows from the others
    training_rows: int
    held_out_rows: int


class _Sample(NamedTuple):
    name: str
    matrix: np.ndarray
    rows: np.ndarray
    target: np.ndarray  # a column, with an entry for each of `rows`

    def blocks(self) -> Iterator[np.ndarray]:
        """The predictors with the target beside them, in float64, never all at once."""
        step = max(1, _BLOCK_NUMBERS // self.matrix.shape[1])
        for span in (slice(start, start + step) for start in range(0, len(self.rows), step)):
            predictors = finite_rows(self.matrix, self.rows[span], self.name, np.float64)
            yield np.hstack([predictors, self.target[span]])

    def columns(self, columns: Sequence[int]) -> np.ndarray:
        return self.matrix[self.rows[:, None], list(columns)].astype(np.float64)


@public()
def best_subsets(
    X: ArrayLike,
    y: ArrayLike,
    max_predictors: int,
    *,
    top: int = 10,
    held_out: float | tuple[ArrayLike, ArrayLike] | None = None,
    names: Sequence[str] | None = None,
    seed: int = 1,
    max_subsets: int = 10**9,
    device: str = "auto",
    batch_size: int | None = None,
) -> SubsetRanking:
    """Regress y on every subset of up to `max_predictors` columns and an intercept, and rank by RMSE.

    `held_out` ranks on rows that the fits have not seen: a share of the rows, drawn by `seed`, or a pair
    (X, y). A search of more than `max_subsets` subsets is refused before it starts.
    """
    top = whole_number("top", top, 1, _MOST_KEPT)
    matrix, own_names = as_table(X, "X")
    width = matrix.shape[1]
    most = min(whole_number("max_predictors", max_predictors, 1), width)
    labels = list(names if names is not None else own_names or range(width))
    if not width or len(labels) != width:
        raise InputError(f"X has {width:,} columns and {len(labels):,} names. It needs columns, a name each.")
    tried = _count_subsets(width, most, whole_number("max_subsets", max_subsets, 1, _COUNTABLE))
    training, validation = _samples(matrix, y, held_out, own_names, whole_number("seed", seed, 0))
    logger.info("Trying %s of up to %d of %s.", counted(tried, "subset"), most, counted(width, "predictor"))
    grams = _gram_matrices(training, validation)
    # Each multiply-add here goes through memory, and costs as much as a hundred in a matrix product.
    chosen = open_device(device, 100.0 * tried * (most + 1) ** 3, float64=True)
    progress = tqdm(total=tried, unit=" subsets", unit_scale=True, delay=2, leave=False, disable=None)
    with chosen.holding("the Gram matrix"), progress:
        solver = SubsetSolver(chosen, *grams, most)
        shortlist, singular = _search(solver, most, top + _SPARE, batch_size, progress)
    # The winners are solved again from the rows: a Gram matrix holds only half the digits of a close fit.
    leaders = {len(columns): columns for columns in reversed(shortlist)}
    winners = {*shortlist[: top + _SPARE], *leaders.values()}
    solved = [_solve(columns, labels, training, validation) for columns in winners]
    solved.sort(key=lambda subset: (subset.rmse, len(subset.columns), subset.columns))
    by_size = dict(sorted({len(subset.columns): subset for subset in reversed(solved)}.items()))
    if singular:
        logger.info("Dropped %s singular subsets.", f"{singular:,}")
    rows = len(training.rows), len(validation.rows) if validation else 0
    return SubsetRanking(solved[:top], by_size, tried, singular, *rows)


def _count_subsets(width: int, most: int, limit: int) -> int:
    total, allowed = 0, 0
    for size in range(1, most + 1):
        total += math.comb(width, size)
        allowed += total <= limit
        if total > _COUNTABLE:
            break
    if total > limit:
        stated = f"{total:,}" if total <= _COUNTABLE else f"over {_COUNTABLE:,}"
        lower = f"Lower {setting('max_predictors')} to {allowed}, use" if allowed else "Use"
        raise SettingError(
            f"Up to {most:,} of {width:,} predictors make {stated} subsets, and the limit is {limit:,}. "
            f"{lower} fewer columns, or raise {setting('max_subsets')}."
        )
    return total


def _samples(
    matrix: np.ndarray, y: ArrayLike, held_out: Any, names: list[str] | None, seed: int
) -> tuple[_Sample, _Sample | None]:
    def whole(rows: np.ndarray, target: ArrayLike, prefix: str) -> _Sample:
        every = np.arange(len(rows))
        return _Sample(prefix + "X", rows, every, as_targets(target, len(rows), every, prefix + "y", width=1))

    training, validation = whole(matrix, y, ""), None
    if isinstance(held_out, tuple | list) and len(held_out) == 2:
        other, _ = as_table(held_out[0], "the held-out X", matrix.shape[1], names)
        validation = whole(other, held_out[1], "the held-out ")
    elif held_out is not None and not isinstance(held_out, numbers.Real):
        raise SettingError("held_out must be a share of the rows, such as 0.2, or a pair (X, y).")
    elif held_out:
        count = math.ceil(real_number("held_out", held_out, 0, 0.9) * len(matrix) - 1e-9)
        order = np.random.default_rng(seed).permutation(len(matrix))
        parts = np.sort(order[count:]), np.sort(order[:count])
        training, validation = (_Sample("X", matrix, rows, training.target[rows]) for rows in parts)
    if len(training.rows) < 2 or (validation and not len(validation.rows)):
        held = f" and {len(validation.rows)} held out" if validation else ""
        raise InputError(f"There are too few rows to regress: {len(training.rows)} to fit on{held}.")
    if training.target.min() == training.target.max():
        raise InputError(f"The target is always {training.target[0, 0]}, so there is nothing to explain.")
    return training, validation


def _gram_matrices(training: _Sample, validation: _Sample | None) -> tuple[np.ndarray, np.ndarray | None]:
    width = training.matrix.shape[1] + 1
    require_memory(32 * width**2, f"The Gram matrix of {width:,} columns", "Use fewer columns.")
    mean, low, high = np.zeros(width), np.full(width, np.inf), np.full(width, -np.inf)
    for block in training.blocks():
        mean += (block / len(training.rows)).sum(axis=0)
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
    # Dividing by the range keeps squares from overflowing, and makes a constant column exactly zero.
    extent = np.where(high > low, high - low, np.inf)

    def products(sample: _Sample) -> np.ndarray:
        total = np.zeros((width, width))
        for block in sample.blocks():
            block = (block - mean) / extent
            total += block.T @ block
        return total

    gram = products(training)
    lengths = np.sqrt(np.where(high > low, gram.diagonal(), 1))
    scale = np.outer(lengths, lengths)
    return gram / scale, products(validation) / scale if validation else None


class SubsetSolver:
    """Solves ranges of the subsets of one size. A subset is known by its rank, so none is ever listed.

    `gram` holds the inner products of the centred, unit-length columns, with the target last.
    `held_out_gram` holds those of other rows, moved and scaled alike. Both are float64: squaring the
    columns halves their digits, and in float32 good subsets would pass for singular.
    """

    def __init__(self, device: Device, gram: np.ndarray, held_out_gram: np.ndarray | None, most: int) -> None:
        self.device, self.predictors = device, len(gram) - 1
        self._gram = device.upload(gram.ravel())
        self._held_out_gram = None if held_out_gram is None else device.upload(held_out_gram.ravel())
        binomials = [[math.comb(n, size) for n in range(self.predictors)] for size in range(most + 1)]
        self._binomials = device.upload(np.array(binomials, np.int64))

    def members(self, ranks: np.ndarray, size: int) -> DeviceArray:
        """A column for each rank: the subset's members in rising order, and then the target.

        This is the combinatorial number system: the members c1 < c2 < ... have rank C(c1, 1) + C(c2, 2) + ...
        """
        xp, remainder = self.device.xp, self.device.upload(ranks)
        members = [xp.full_like(remainder, self.predictors)]
        for place in range(size, 0, -1):
            members.append(xp.searchsorted(self._binomials[place], remainder, side="right") - 1)
            remainder = remainder - self._binomials[place][members[-1]]
        return xp.stack(members[::-1])

    def squared_errors(self, ranks: np.ndarray, size: int) -> DeviceArray:
        """Each subset's sum of squared residuals, in the Gram matrix's units; infinity where singular."""
        xp, members = self.device.xp, self.members(ranks, size)
        entries = members[:, None] * (self.predictors + 1) + members[None]
        # Subsets lie along the last axis, so each step of the elimination is one pass over contiguous rows.
        # That beats a batched LAPACK call on such small systems, and a singular one cannot fail the batch.
        system = self._gram.take(entries)
        least_pivot = xp.ones_like(system[0, 0])
        is_regular = least_pivot > 0
        for step in range(size):
            # The pivot is the share of this column that the earlier ones leave unexplained. Its rounding
            # error grows as earlier pivots shrink.
            pivot = system[step, step]
            is_regular &= pivot * least_pivot > _TOLERANCE
            pivot = xp.where(is_regular, pivot, 1)
            least_pivot = xp.minimum(least_pivot, pivot)
            rest = slice(step + 1, None)
            system[step, rest] *= is_regular / pivot
            system[rest, rest] -= system[rest, step][:, None] * system[step, rest][None]
        errors = system[size, size]
        if self._held_out_gram is not None:
            solution = system[:, size]
            for step in range(size - 1, 0, -1):
                solution[:step] -= system[:step, step] * solution[step]
            solution[size] = -1  # a row's residual is now its inner product with the solution
            errors = ((self._held_out_gram.take(entries) * solution[None]).sum(1) * solution).sum(0)
        return xp.where(is_regular, errors, math.inf)


def _search(
    solver: SubsetSolver, most: int, keep: int, batch_size: int | None, progress: tqdm
) -> tuple[list[tuple[int, ...]], int]:
    """The `keep` best subsets of each size, all in order of error, and the number of singular ones."""
    device, singular = solver.device, 0
    found: list[tuple[float, tuple[int, ...]]] = []
    for size in range(1, most + 1):

        def best_in(span: slice, size: int = size) -> tuple[np.ndarray, np.ndarray, int]:
            errors = solver.squared_errors(np.arange(span.start, span.stop, dtype=np.int64), size)
            places, negated = device.largest(-errors[None], min(keep, len(errors)))
            dropped = int((errors == math.inf).sum())
            return places[0] + span.start, -negated[0], dropped

        ranks, errors = np.empty(0, np.int64), np.empty(0)
        batch = device.batch_rows(40 * (size + 1) ** 2 + 64, batch_size)
        count = math.comb(solver.predictors, size)
        for span, (new_ranks, new_errors, dropped) in device.in_batches(count, batch, best_in):
            ranks, errors = np.concatenate([ranks, new_ranks]), np.concatenate([errors, new_errors])
            kept = np.lexsort((ranks, errors))[: min(keep, int(np.isfinite(errors).sum()))]
            ranks, errors, singular = ranks[kept], errors[kept], singular + dropped
            progress.update(span.stop - span.start)
        members = device.download(solver.members(ranks, size))[:-1].T.tolist()
        found += zip(errors.tolist(), map(tuple, members), strict=True)
    return [columns for _, columns in sorted(found)], singular


def _solve(
    columns: tuple[int, ...], labels: list[Any], training: _Sample, validation: _Sample | None
) -> Subset:
    predictors, target = training.columns(columns), training.target[:, 0]
    mean, extent, level = predictors.mean(axis=0), np.ptp(predictors, axis=0), target.mean()
    coefficients = np.linalg.lstsq((predictors - mean) / extent, target - level, rcond=None)[0] / extent

    def rmse(sample: _Sample) -> float:
        residuals = (sample.columns(columns) - mean) @ coefficients - (sample.target[:, 0] - level)
        return math.sqrt(np.square(residuals).mean())

    return Subset(
        predictors=tuple(labels[column] for column in columns),
        columns=columns,
        coefficients=tuple(coefficients.tolist()),
        intercept=float(level - mean @ coefficients),
        rmse=rmse(validation or training),
        training_rmse=rmse(training),
    )
