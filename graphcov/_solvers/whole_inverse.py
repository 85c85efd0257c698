"""Every entry of Σ = K⁻¹, for a sparse K.

Variables with few neighbours are eliminated first, which leaves a smaller dense *core* to invert.
Each is a regression on later variables, so its row of Σ is the same combination of their rows.
See the chapter "Computing at scale".
"""

from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import Array, inverse_and_log_det
from graphcov._core.compiled import Kernel, unsigned
from graphcov._core.pattern import Pattern
from graphcov._solvers.row_products import subtract_product

# Up to this many variables, a dense inverse takes a fraction of a millisecond.
SMALL_SIZE = 200
# LAPACK does this many operations in the time that Python interprets one step of a kernel.
FLOPS_PER_STEP = 20_000
# A variable is cheaper to eliminate than to keep, unless it neighbours this share of the rest.
MOST_NEIGHBOURS = 0.2


class _Eliminated(NamedTuple):
    """The k-th has weights[starts[k] : starts[k + 1]] on those members: its row over its pivot."""

    order: Array
    pivots: Array
    starts: Array
    members: Array
    weights: Array


def whole_inverse(graph: Pattern, entries: Array) -> tuple[Array, float]:
    """K⁻¹ and log det K, in the memory of one matrix. Raises LinAlgError unless K is definite."""
    matrix, size = graph.dense(entries), graph.size
    is_large = size > SMALL_SIZE and Kernel.is_earned(size**3 / FLOPS_PER_STEP)
    if not is_large or (degrees := graph.degrees).min() > MOST_NEIGHBOURS * size:
        return inverse_and_log_det(matrix, overwrite=True)
    core, eliminated = _eliminate.compiled(matrix, degrees)
    inverse, log_det = inverse_and_log_det(_pack.compiled(matrix, core), overwrite=True)
    _restore.compiled(matrix, core, inverse, eliminated)
    return matrix, log_det + float(np.log(eliminated.pivots).sum())


@Kernel
def _eliminate(K: Array, degrees: Array) -> tuple[Array, _Eliminated]:
    """Leave the core's precision in K, and overwrite the degrees.

    A pivot that is not positive stays in the core, to be refused.
    """
    size, count = len(K), 0
    order, pivots, starts = np.empty(size, np.uint64), np.empty(size), np.zeros(size, np.int64)
    room = int(MOST_NEIGHBOURS * size**2 / 2) + 6 * size
    members, weights = np.empty(room, np.uint32), np.empty(room, K.dtype)
    is_left = np.ones(size, np.bool_)
    while count < size - 1:
        vertex, begin, end = degrees.argmin(), starts[count], starts[count]
        pivot, row = K[vertex, vertex].real, K[vertex]
        for other in range(size):
            members[unsigned(end)] = other
            end += (row[other] != 0) & is_left[other] & (other != vertex)
        if end - begin > MOST_NEIGHBOURS * (size - count) or not 0 < pivot < np.inf:
            break
        near, own = members[begin:end], weights[begin:end]
        for a in range(len(near)):
            own[a] = row[near[a]] / pivot
        for i in near:
            target, multiple, filled = K[i], row[i].conjugate(), 0
            for a in range(len(near)):
                filled += target[near[a]] == 0
                target[near[a]] -= multiple * own[a]
            degrees[i] += filled - 1
        while end % 4:
            members[end], weights[end], end = near[0], 0, end + 1
        order[count], pivots[count] = vertex, pivot
        is_left[vertex], degrees[vertex] = False, size**2
        count += 1
        starts[count] = end
    core = np.flatnonzero(is_left).astype(np.uint64)
    return core, _Eliminated(order[:count], pivots[:count], starts, members, weights)


@Kernel
def _pack(matrix: Array, core: Array) -> Array:
    """The core's block, moved to the start of the matrix's own memory."""
    block = matrix.ravel()[: len(core) ** 2].reshape(len(core), len(core))
    for a in range(len(core)):
        for c in range(len(core)):
            block[a, c] = matrix[core[a], core[c]]
    return block


@Kernel
def _restore(W: Array, core: Array, block: Array, eliminated: _Eliminated) -> None:
    """Undo both steps, from the end. Columns that are not yet known hold rubbish, harmlessly."""
    order, pivots, starts, members, weights = eliminated
    for a in range(len(core) - 1, -1, -1):
        for c in range(len(core) - 1, -1, -1):
            W[core[a], core[unsigned(c)]] = block[a, unsigned(c)]
    for k in range(len(order) - 1, -1, -1):
        near, own = members[starts[k] : starts[k + 1]], weights[starts[k] : starts[k + 1]]
        row, variance = W[order[k]], 1 / pivots[k]
        row[:] = 0
        subtract_product(W, near, own, row)
        for a in range(len(near)):
            variance -= (own[a] * row[near[a]].conjugate()).real
        row[order[k]] = variance
        for known in (core, order[k + 1 :]):
            for other in known:
                W[other, order[k]] = row[other].conjugate()
