"""Least squares for many subsets of columns at once, from the columns' inner products alone."""

import math

import numpy as np

from embeddings.scoring.devices.backends import Device, DeviceArray

_TOLERANCE = 256 * float(np.finfo(np.float64).eps)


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
