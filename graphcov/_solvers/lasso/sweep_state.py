"""What the column sweeps keep: the covariance W, and each variable's regression on the others."""

from itertools import accumulate
from math import prod
from typing import NamedTuple, Self

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel
from graphcov._core.pattern import Pattern
from graphcov._solvers.lasso.optimality import Estimate
from graphcov._solvers.lasso.penalty import Penalty, pair_penalty
from graphcov._solvers.lasso.regression import LINE, lined_up, modulus

BYTE, INDEX, DOUBLE = map(np.dtype, (np.uint8, np.uint32, np.float64))


class SweepState(NamedTuple):
    """Variable j has the slopes[:counts[j], j] on its sorted members[:counts[j], j].

    Most have few, so the later rows of those two arrays are never touched and take no memory.
    """

    R: Array
    given: Array  # and `scale`, which make up the penalty
    scale: Array
    choosing: bool  # False if the members are a known graph's, and never change
    counts: Array
    variances: Array  # of the residuals
    order: Array  # in which a sweep takes the variables
    W: Array  # with zeros on its right and below, and then a spare row
    members: Array
    slopes: Array
    room: Array  # for a copy of any part of W
    factors: Array  # and for its factor

    @classmethod
    def near(
        cls, start: Estimate | None, R: Array, penalty: Penalty | None, dtype: np.dtype
    ) -> Self:
        """From the answer to a nearby problem, or else with no slopes.

        With no penalty, the start's support is a known graph, and W starts as R.
        """
        p, limits = len(R), penalty or Penalty(np.zeros((1, len(R))), np.ones(len(R)))
        vectors = np.zeros(p, np.int64), np.ones(p), np.arange(p, dtype=np.uint64)
        state = cls(R, *limits, penalty is not None, *vectors, *_matrices(p, dtype))
        if start:
            regressions = state.counts, state.members, state.slopes, state.variances
            _split.compiled(*start.support.adjacency, start.entries, *regressions)
        if start and penalty:
            state.W[:p, :p] = start.covariance
        _move_towards.compiled(R, *limits, state.W, 0.0 if start else -1.0)
        return state

    def refined(self) -> Self:
        """The same state in R's own precision."""
        p, used = len(self.R), np.arange(self.counts.max())[:, None] < self.counts
        W, members, slopes, room, factors = _matrices(p, self.R.dtype)
        W[:p, :p], members[: len(used)] = self.W[:p, :p], self.members[: len(used)]
        slopes[: len(used)][used] = self.slopes[: len(used)][used]
        return self._replace(W=W, members=members, slopes=slopes, room=room, factors=factors)

    def precision(self) -> tuple[Pattern, Array]:
        """K, whose row j is (1, −b) over its variance. Rows i and j each give half of K_ij."""
        rows, cols, halves = _join.compiled(self.counts, self.members, self.slopes, self.variances)
        return Pattern(len(self.R), rows, cols), np.concatenate([1 / self.variances, halves])


@Kernel
def _split(
    starts: Array,
    neighbours: Array,
    edges: Array,
    entries: Array,
    counts: Array,
    members: Array,
    slopes: Array,
    variances: Array,
) -> None:
    """Fill in the regressions that the entries of K imply."""
    for j in range(len(counts)):
        counts[j], variances[j] = starts[j + 1] - starts[j], 1 / entries[j].real
        for a in range(counts[j]):
            other, entry = neighbours[starts[j] + a], entries[len(counts) + edges[starts[j] + a]]
            members[a, j] = other
            slopes[a, j] = -(entry if j < other else np.conj(entry)) * variances[j]


@Kernel
def _join(counts: Array, members: Array, slopes: Array, variances: Array) -> tuple:
    """Each row's later members, merged with the later rows that have it as a member."""
    p, total = len(counts), counts.sum()
    # For each variable, a linked list of those later rows, in rising order.
    first, links = np.full(p, -1), np.empty((total, 3), np.int64)
    used = found = 0
    for j in range(p - 1, -1, -1):
        for a in range(counts[j]):
            if members[a, j] < j:
                links[used] = j, a, first[members[a, j]]
                first[members[a, j]], used = used, used + 1
    rows, cols = np.empty(total, np.int64), np.empty(total, np.int64)
    entries = np.zeros(total, (slopes[0, :1] * variances[:1]).dtype)
    for i in range(p):
        a, link = int(np.searchsorted(members[: counts[i], i], i)), first[i]
        while a < counts[i] or link >= 0:
            mine, theirs = members[a, i] if a < counts[i] else p, links[link, 0] if link >= 0 else p
            if mine <= theirs:
                entries[found], a = -slopes[a, i] / (2 * variances[i]), a + 1
            if theirs <= mine:
                entries[found] -= np.conj(slopes[links[link, 1], theirs]) / (2 * variances[theirs])
                link = links[link, 2]
            rows[found], cols[found], found = i, min(mine, theirs), found + 1
    return rows[:found].copy(), cols[:found].copy(), entries[:found]


@Kernel
def _move_towards(R: Array, given: Array, scale: Array, W: Array, ignored: float) -> None:
    """Replace W by R, moved towards W as far as the penalties above `ignored` allow.

    W stands for I, or for a definite matrix that already has R's free entries, up to its tolerance.
    If R is semidefinite and the share moved is not zero, the result is definite.
    """
    share = 1.0
    for i in range(len(R)):
        is_too_far = False  # Looking for one uses vector instructions, and a minimum does not.
        for j in range(i):
            room = pair_penalty(given, scale, i, j)
            is_too_far |= (ignored < room) & (room < share * modulus(W[i, j] - R[i, j]))
        for j in range(i if is_too_far else 0):
            room = pair_penalty(given, scale, i, j)
            if ignored < room < share * modulus(W[i, j] - R[i, j]):
                share = room / modulus(W[i, j] - R[i, j])
    for i in range(len(R)):
        for j in range(len(R)):
            is_held = pair_penalty(given, scale, i, j) == 0
            W[i, j] = R[i, j] + (0.0 if is_held else share) * (W[i, j] - R[i, j])
        W[i, i] = R[i, i]


def _matrices(p: int, dtype: np.dtype) -> list[Array]:
    """The last five fields, with zeros for W. Each of its rows fills an odd number of cache lines.

    With an even number, the entries of a column would compete for a few places in the cache. All
    share one allocation, since malloc would return small ones' pages to the system after each fit.
    """
    lanes = LINE // dtype.itemsize
    width = lanes * (p // lanes + 1 | 1)
    shapes = (p + 2, width), (p, p), (p, p), ((p + 4) * width,), ((p + 4) ** 2,)
    forms = list(zip(shapes, (dtype, INDEX, dtype, dtype, DOUBLE), strict=True))
    starts = [0, *accumulate(prod(shape) * kind.itemsize // LINE + 1 for shape, kind in forms)]
    memory = lined_up(starts[-1], LINE, BYTE)
    matrices = [np.ndarray(*form, memory, LINE * starts[k]) for k, form in enumerate(forms)]
    matrices[0][:] = 0
    return matrices
