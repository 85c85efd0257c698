"""Cliques that cover a graph, and the preconditioner V ↦ Σ_c Σ_c⁻¹ V_c Σ_c⁻¹ built on them."""

from typing import NamedTuple

import numpy as np

from graphcov._arrays import SINGULAR, Array
from graphcov._solvers.compiled import Kernel
from graphcov._solvers.pattern import Pattern

at = np.uint64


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
    widths, tables = _grow.for_steps(steps)(*graph.adjacency)
    starts = np.concatenate([[0], np.cumsum(widths**2)])
    return Cover(widths, starts, tables, float((widths**3.0).sum()))


def invert_blocks(cliques: Cover, entries: Array) -> tuple[Array, int]:
    """Each clique's inverse, laid out as the tables, and a singular clique, or −1."""
    inverses = np.empty(len(cliques.tables), entries.dtype)
    return inverses, _invert.for_steps(2 * cliques.cost)(cliques, entries, inverses)


def sandwich(cliques: Cover, inverses: Array, entries: Array) -> Array:
    """Σ_c A_c V_c A_c, for the matrix V with these entries."""
    return _sandwich.for_steps(2 * cliques.cost)(cliques, inverses, entries)


@Kernel
def _grow(starts: Array, neighbours: Array, edges: Array) -> tuple[Array, Array]:
    size = len(starts) - 1
    covered = np.zeros(len(edges) // 2, np.bool_)
    widths = np.empty(size + len(covered), np.int64)
    tables = np.empty(size + 4 * len(covered), np.int64)
    members, candidates = np.empty(size, np.int64), np.empty(size, np.int64)
    count = used = 0
    for vertex in range(size):
        begin, degree = starts[vertex], starts[vertex + 1] - starts[vertex]
        for place in range(begin, begin + max(degree, 1)):
            if degree and covered[edges[place]]:
                continue
            members[0], width, left = vertex, 1, 0
            if degree:
                # Candidates come from the shorter list, so that a hub costs nothing extra.
                other = neighbours[place]
                few, many = vertex, other
                if starts[other + 1] - starts[other] < degree:
                    few, many = other, vertex
                members[0], left = few, starts[few + 1] - starts[few]
                for k in range(left):
                    candidates[k] = neighbours[starts[few] + k]
                while many >= 0:
                    slot = width
                    while slot and members[slot - 1] > many:
                        members[slot] = members[slot - 1]
                        slot -= 1
                    members[slot], width, kept = many, width + 1, 0
                    for k in range(left):
                        if _find(starts, neighbours, many, candidates[k]) >= 0:
                            candidates[kept] = candidates[k]
                            kept += 1
                    left, many = kept, candidates[0] if kept else -1
            if used + width**2 > len(tables):
                tables = np.concatenate((tables, np.empty(len(tables) + width**2, np.int64)))
            for i in range(width):
                tables[used + i * width + i] = members[i]
                for j in range(i):
                    edge = edges[_find(starts, neighbours, members[i], members[j])]
                    tables[used + i * width + j] = tables[used + j * width + i] = size + edge
                    covered[edge] = True
            widths[count] = width
            count, used = count + 1, used + width**2
    return widths[:count], tables[:used]


@Kernel
def _find(starts: Array, neighbours: Array, vertex: int, other: int) -> int:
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


@Kernel
def _unpack(tables: Array, start: int, width: int, entries: Array, block: Array, to: int) -> None:
    for i in range(width):
        for j in range(i, width):
            value = entries[at(tables[at(start + i * width + j)])]
            block[at(to + j * width + i)] = value.conjugate()
            block[at(to + i * width + j)] = value


@Kernel
def _invert(cliques: Cover, entries: Array, inverses: Array) -> int:
    """Gauss–Jordan elimination, in place."""
    for clique in range(len(cliques.widths)):
        start, width = cliques.starts[clique], cliques.widths[clique]
        _unpack(cliques.tables, start, width, entries, inverses, start)
        for k in range(width):
            pivot_row = start + k * width
            pivot = inverses[at(pivot_row + k)].real
            if not pivot > SINGULAR:
                return clique
            inverses[at(pivot_row + k)] = 1
            for j in range(width):
                inverses[at(pivot_row + j)] *= 1 / pivot
            for i in range(width):
                if i != k:
                    row = start + i * width
                    weight = inverses[at(row + k)]
                    inverses[at(row + k)] = 0
                    for j in range(width):
                        inverses[at(row + j)] -= weight * inverses[at(pivot_row + j)]
        for k in range(width):
            if inverses[at(start + k * width + k)].real * SINGULAR > 1:
                return clique
    return -1


@Kernel
def _sandwich(cliques: Cover, inverses: Array, entries: Array) -> Array:
    result = np.zeros_like(entries)
    block = np.empty(cliques.widths.max() ** 2, entries.dtype)
    product = np.empty(cliques.widths.max(), entries.dtype)
    for clique in range(len(cliques.widths)):
        start, width = cliques.starts[clique], cliques.widths[clique]
        _unpack(cliques.tables, start, width, entries, block, 0)
        for i in range(width):
            for j in range(width):
                total = block[0] * 0
                for k in range(width):
                    total += inverses[at(start + i * width + k)] * block[at(k * width + j)]
                product[at(j)] = total
            for j in range(i, width):
                total = block[0] * 0
                for k in range(width):
                    total += product[at(k)] * inverses[at(start + k * width + j)]
                result[at(cliques.tables[at(start + i * width + j)])] += (
                    total.real if i == j else total
                )
    return result
