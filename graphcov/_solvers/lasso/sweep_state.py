"""What the column sweeps keep: the covariance W, and each variable's regression on the others."""

from typing import NamedTuple, Self

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Step
from graphcov._core.pattern import Pattern
from graphcov._solvers.lasso.optimality import Estimate
from graphcov._solvers.lasso.regression import LINE, lined_up, modulus


class SweepState(NamedTuple):
    """Variable j has the slopes[:counts[j], j] on its sorted members[:counts[j], j].

    Most have few, so the later rows of those two arrays are never touched and take no memory.
    """

    R: Array
    penalty: Array
    W: Array  # with zeros on its right, and a spare last row
    counts: Array
    members: Array
    slopes: Array
    variances: Array  # of the residuals
    order: Array  # in which a sweep takes the variables

    @classmethod
    def near(cls, start: Estimate | None, R: Array, penalty: Array, dtype: np.dtype) -> Self:
        """From the answer to a nearby problem, or else with no slopes."""
        p, W, order = len(R), _padded(len(R), dtype), np.arange(len(R), dtype=np.uint64)
        members, slopes = np.empty((p, p), np.uint32), np.empty((p, p), dtype)
        if start:
            W[:p, :p] = start.covariance
        _move_towards.compiled(R, penalty, W, 0.0 if start else -1.0)
        if start is None:
            return cls(R, penalty, W, np.zeros(p, np.int64), members, slopes, np.ones(p), order)
        starts, neighbours, edges = start.support.adjacency
        counts, variances = np.diff(starts), 1 / start.entries[:p].real
        own, entries = np.repeat(np.arange(p), counts), start.entries[p + edges]
        places = np.arange(len(own)) - starts[own], own
        members[places] = neighbours
        slopes[places] = -np.where(own < neighbours, entries, entries.conj()) * variances[own]
        return cls(R, penalty, W, counts, members, slopes, variances, order)

    def refined(self) -> Self:
        """The same state in R's own precision."""
        p, used = len(self.R), self._used()
        W, slopes = _padded(p, self.R.dtype), np.empty_like(self.R)
        W[:p, :p], slopes[: len(used)][used] = self.W[:p, :p], self.slopes[: len(used)][used]
        return self._replace(W=W, slopes=slopes)

    def precision(self) -> tuple[Pattern, Array]:
        """Row j of K is (1, −b) over its variance. Rows i and j each give half of K_ij."""
        p, places = len(self.R), np.flatnonzero(self._used())
        own, other = places % p, self.members.take(places)
        halves = self.slopes.take(places) / (-2 * self.variances[own])
        halves = np.where(own < other, halves, halves.conj())
        keys = np.minimum(own, other) * p + np.maximum(own, other)
        keys = keys[order := keys.argsort()]
        firsts = np.flatnonzero(keys != np.concatenate([[-1], keys[:-1]]))
        entries = np.concatenate([1 / self.variances, np.add.reduceat(halves[order], firsts)])
        return Pattern(p, *np.divmod(keys[firsts], p)), entries

    def _used(self) -> Array:
        return np.arange(self.counts.max())[:, None] < self.counts


@Step
def _move_towards(R: Array, penalty: Array, W: Array, ignored: float) -> None:
    """Replace W by R, moved towards W as far as the penalties above `ignored` allow.

    W stands for I, or for a definite matrix that already has R's free entries, up to its tolerance.
    If R is semidefinite and the share moved is not zero, the result is definite.
    """
    share = 1.0
    for i in range(len(R)):
        is_too_far = False  # Looking for one uses vector instructions, and a minimum does not.
        for j in range(i):
            is_too_far |= (ignored < penalty[i, j]) & (
                penalty[i, j] < share * modulus(W[i, j] - R[i, j])
            )
        for j in range(i if is_too_far else 0):
            if ignored < penalty[i, j] < share * modulus(W[i, j] - R[i, j]):
                share = penalty[i, j] / modulus(W[i, j] - R[i, j])
    for i in range(len(R)):
        for j in range(len(R)):
            W[i, j] = R[i, j] + (share if penalty[i, j] > 0 else 0.0) * (W[i, j] - R[i, j])


def _padded(p: int, dtype: np.dtype) -> Array:
    """Zeros for W. Each row fills an odd number of whole cache lines.

    With an even number, the entries of a column would compete for a few places in the cache.
    """
    lanes = LINE // dtype.itemsize
    W = lined_up(p + 1, lanes * (-(-p // lanes) | 1), dtype)
    W[:] = 0
    return W
