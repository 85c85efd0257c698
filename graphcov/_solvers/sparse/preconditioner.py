"""Cliques that cover a graph, and the preconditioner built on them.

P(V) = Σ_c Σ_c⁻¹ V_c Σ_c⁻¹ − diag(overlap) ∘ V is a definite guess at the inverse Hessian. The sum
counts a vertex once for each of its cliques, and `overlap` takes most of that back. See the chapter
"Computing at scale".
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import SINGULAR, Array
from graphcov._core.compiled import Kernel, Step, unsigned
from graphcov._core.pattern import Pattern
from graphcov._solvers.existence import singular_clique

# Of a vertex's copies, P keeps this many if it is independent, and fewer as its cliques determine
# it. The guess takes back this share of what it could. Both come from trials, not from a theorem.
RESERVE, TAKEN_BACK = 0.8, 0.99
# From this width a call to the BLAS repays its overhead.
WIDE = 8


class Cover(NamedTuple):
    """Clique c has a square table of entry numbers, flattened, from tables[starts[c]] on."""

    widths: Array
    starts: Array
    tables: Array
    cost: float  # of one matrix product on every clique

    def clique(self, index: int) -> Array:
        return self.tables[self.starts[index] : self.starts[index + 1] : self.widths[index] + 1]


def cover(graph: Pattern) -> Cover:
    """Maximal cliques that hold every vertex and edge. All of them could be too many to list."""
    steps = 10 * (graph.size + graph.edge_count)
    widths, tables = _grow_all.for_steps(steps)(*graph.adjacency)
    starts = np.concatenate([[0], np.cumsum(widths**2)])
    return Cover(widths, starts, tables, float((widths**3.0).sum()))


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """P. `guess` applies the same idea to K itself, and is positive definite too."""

    cliques: Cover
    inverses: Array
    overlap: Array
    guess: Array

    def __call__(self, entries: Array) -> Array:
        result = _sandwich.for_steps(2 * self.cliques.cost)(self.cliques, self.inverses, entries)
        result[: len(self.overlap)] -= self.overlap * entries[: len(self.overlap)]
        return result


def precondition(cliques: Cover, covariance: Array, size: int) -> Preconditioner:
    """From the entries of Σ. Raises NoEstimateError if it is singular on a clique."""
    inverses, steps = np.empty(len(cliques.tables), covariance.dtype), 2 * cliques.cost
    if (singular := _invert.for_steps(steps)(cliques, covariance, inverses)) >= 0:
        raise singular_clique(cliques.clique(singular))
    guess, sums = _summarise.for_steps(steps)(cliques, covariance, inverses, size)
    counts, spare_in_precision, spare_in_hessian = sums
    kept = RESERVE * counts / (guess[:size].real * covariance[:size].real ** 3)
    guess[:size] = guess[:size].real - TAKEN_BACK * spare_in_precision
    overlap = np.maximum(spare_in_hessian - kept, 0)
    return Preconditioner(cliques, inverses, overlap, guess)


@Kernel
def _grow_all(starts: Array, neighbours: Array, edges: Array) -> tuple[Array, Array]:
    size = len(starts) - 1
    covered = np.zeros(size + len(edges) // 2, np.bool_)
    widths, tables = np.empty(len(covered), np.int64), np.empty(4 * len(covered), np.int64)
    members, candidates = np.empty(size, np.int64), np.empty(size, np.int64)
    count = used = 0
    for vertex in range(size):
        begin, degree = starts[vertex], starts[vertex + 1] - starts[vertex]
        for place in range(begin, begin + max(degree, 1)):
            if degree and covered[size + edges[place]]:
                continue
            other = neighbours[place] if degree else -1
            width = _grow(starts, neighbours, vertex, other, members, candidates)
            if used + width**2 > len(tables):
                tables = np.concatenate((tables, np.empty(len(tables) + width**2, np.int64)))
            for i in range(width):
                tables[used + i * width + i] = members[i]
                for j in range(i):
                    entry = size + edges[find(starts, neighbours, members[i], members[j])]
                    tables[used + i * width + j] = tables[used + j * width + i] = entry
                    covered[entry] = True
            widths[count] = width
            count, used = count + 1, used + width**2
    return widths[:count], tables[:used]


@Step
def _grow(
    starts: Array, neighbours: Array, first: int, new: int, members: Array, candidates: Array
) -> int:
    """Fill `members` with a maximal clique about an edge, sorted, and return its size."""
    if new >= 0 and starts[new + 1] - starts[new] < starts[first + 1] - starts[first]:
        first, new = new, first  # Candidates come from the shorter list, so a hub costs no more.
    members[0], width, left = first, 1, starts[first + 1] - starts[first]
    for k in range(left):
        candidates[k] = neighbours[starts[first] + k]
    while new >= 0:
        slot, kept = width, 0
        while slot and members[slot - 1] > new:
            members[slot], slot = members[slot - 1], slot - 1
        members[slot] = new
        for k in range(left):
            candidates[kept] = candidates[k]
            kept += find(starts, neighbours, new, candidates[k]) >= 0
        width, left, new = width + 1, kept, candidates[0] if kept else -1
    return width


@Step
def find(starts: Array, neighbours: Array, vertex: int, other: int) -> int:
    """The place of `other` among the neighbours of `vertex`, or −1."""
    low, high = starts[vertex], starts[vertex + 1]
    while low < high:
        middle = (low + high) // 2
        if neighbours[middle] == other:
            return middle
        if neighbours[middle] < other:
            low = middle + 1
        else:
            high = middle
    return -1


@Step
def _unpack(tables: Array, start: int, width: int, entries: Array, block: Array, to: int) -> None:
    for i in range(width):
        for j in range(i, width):
            value = entries[unsigned(tables[unsigned(start + i * width + j)])]
            block[unsigned(to + j * width + i)] = value.conjugate()
            block[unsigned(to + i * width + j)] = value


@Kernel
def _invert(cliques: Cover, entries: Array, inverses: Array) -> int:
    """Gauss–Jordan elimination, in place."""
    for clique in range(len(cliques.widths)):
        start, width = cliques.starts[clique], cliques.widths[clique]
        _unpack(cliques.tables, start, width, entries, inverses, start)
        for k in range(width):
            pivot_row = start + k * width
            pivot = inverses[unsigned(pivot_row + k)].real
            if not pivot > SINGULAR:
                return clique
            inverses[unsigned(pivot_row + k)] = 1
            for j in range(width):
                inverses[unsigned(pivot_row + j)] *= 1 / pivot
            for i in range(width):
                if i != k:
                    row = start + i * width
                    weight = inverses[unsigned(row + k)]
                    inverses[unsigned(row + k)] = 0
                    for j in range(width):
                        inverses[unsigned(row + j)] -= weight * inverses[unsigned(pivot_row + j)]
        for k in range(width):
            if inverses[unsigned(start + k * width + k)].real * SINGULAR > 1:
                return clique
    return -1


@Kernel
def _summarise(cliques: Cover, entries: Array, inverses: Array, size: int) -> tuple[Array, Array]:
    """Σ_c Σ_c⁻¹; and for each vertex its cliques' number, and what their terms can spare.

    A matrix is at most the diagonal of its absolute row sums, so its inverse can spare their
    reciprocals and stay semidefinite. That serves for Σ_c, and for the squares of its entries.
    """
    total, sums = np.zeros_like(entries), np.zeros((3, size))
    for clique in range(len(cliques.widths)):
        start, width = cliques.starts[clique], cliques.widths[clique]
        for i in range(width):
            row, row_sum, row_squares = start + i * width, 0.0, 0.0
            for j in range(width):
                entry = cliques.tables[unsigned(row + j)]
                row_sum += abs(entries[unsigned(entry)])
                row_squares += abs(entries[unsigned(entry)]) ** 2
                if j >= i:
                    total[unsigned(entry)] += inverses[unsigned(row + j)]
            vertex = cliques.tables[unsigned(row + i)]
            sums[0, vertex] += 1
            sums[1, vertex] += 1 / row_sum
            sums[2, vertex] += 1 / row_squares
    return total, sums


@Kernel
def _sandwich(cliques: Cover, inverses: Array, entries: Array) -> Array:
    widest, result = cliques.widths.max(), np.zeros_like(entries)
    _add_sandwiches(cliques, inverses, entries, result, np.empty(widest**2 + widest, entries.dtype))
    return result


@Step
def _add_sandwiches(
    cliques: Cover, inverses: Array, entries: Array, sums: Array, room: Array
) -> None:
    arrays = cliques.tables, inverses, entries, sums, room
    for clique, width in enumerate(cliques.widths):
        # Where the compiler knows the width it unrolls the loops, which doubles their speed.
        if width == 2:
            _add_sandwich(cliques.starts[clique], 2, *arrays)
        elif width < WIDE:
            _add_sandwich(cliques.starts[clique], width, *arrays)
        else:
            _add_wide_sandwich(cliques.starts[clique], width, *arrays)


@Kernel
def _add_wide_sandwich(
    start: int, width: int, tables: Array, inverses: Array, entries: Array, sums: Array, room: Array
) -> None:
    _unpack(tables, start, width, entries, room, 0)
    inverse = inverses[start : start + width**2].reshape(width, width)
    product = np.dot(np.dot(inverse, room[: width**2].reshape(width, width)), inverse)
    for i in range(width):
        sums[tables[start + i * width + i]] += product[i, i].real
        for j in range(i + 1, width):
            sums[unsigned(tables[unsigned(start + i * width + j)])] += product[i, unsigned(j)]


@Step
def _add_sandwich(
    start: int, width: int, tables: Array, inverses: Array, entries: Array, sums: Array, room: Array
) -> None:
    """`room` holds one row of Σ_c⁻¹ V_c, and then V_c."""
    _unpack(tables, start, width, entries, room, width)
    for i in range(width):
        for j in range(width):
            total = room[width] * 0
            for k in range(width):
                total += (
                    inverses[unsigned(start + i * width + k)] * room[unsigned((k + 1) * width + j)]
                )
            room[j] = total
        for j in range(i, width):
            total = room[width] * 0
            for k in range(width):
                total += room[k] * inverses[unsigned(start + k * width + j)]
            sums[unsigned(tables[unsigned(start + i * width + j)])] += (
                total.real if i == j else total
            )
