"""An elimination order that takes next the vertex which seems to add the least fill.

That is the one of least degree, except that pairs of its neighbours which the last elimination
beside it joined are not counted. See the chapter "Computing at scale".
"""

import numpy as np
from scipy import sparse

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel, Step
from graphcov._core.pattern import Pattern

# Up to this many vertices the graph is held as a matrix of bits, so that joining a set is quick.
LARGE_SIZE = 4000
WORD = 32
GONE = 2**62


def minimum_degree_order(graph: Pattern) -> Array:
    if graph.size > LARGE_SIZE:
        return _from_superlu(graph)
    steps = (graph.size + graph.edge_count) * graph.size / 2
    return _eliminate.for_steps(steps)(*graph.adjacency[:2])


def _from_superlu(graph: Pattern) -> Array:
    """COLAMD's approximate degrees stay quick with hubs or a huge fill.

    It orders AᵀA, so A gets a row for each edge, and a dummy column for each edge to keep it
    square. SciPy offers it only with a factorisation, so ask for one that drops everything.
    """
    from scipy.sparse.linalg import spilu

    diagonal = np.arange(graph.size + graph.edge_count, dtype=np.int32)
    rows = np.concatenate([diagonal, diagonal[graph.size :], diagonal[graph.size :]])
    cols = np.concatenate([diagonal, graph.rows, graph.cols], dtype=np.int32)
    places = spilu(
        sparse.csc_array((np.where(rows == cols, 1.0, 1e-9), (rows, cols))),
        drop_tol=0.5,
        fill_factor=1,
        permc_spec="COLAMD",
        diag_pivot_thresh=0,
        relax=1,
        panel_size=1,
        options={"SymmetricMode": True, "Equil": False},
    ).perm_c
    return np.argsort(places[: graph.size])


@Kernel
def _eliminate(starts: Array, neighbours: Array) -> Array:
    """A vertex's key is twice the number of pairs that it might join, times p, plus itself."""
    size = len(starts) - 1
    bits = np.zeros((size, size // WORD + 1), np.uint32)
    keys, order = np.empty(size, np.int64), np.empty(size, np.int64)
    for vertex in range(size):
        for other in neighbours[starts[vertex] : starts[vertex + 1]]:
            _flip(bits, vertex, other)
        keys[vertex] = _key(bits, vertex, 0)
    for rank in range(size):
        least = GONE
        for vertex in range(size):
            least = min(least, keys[vertex])
        vertex = order[rank] = least % size
        keys[vertex], degree = GONE, _degree(bits, vertex)
        if degree == size - rank - 1:  # It joins all the rest, so their order makes no difference.
            order[rank + 1 :] = np.flatnonzero(keys < GONE)
            break
        for word in range(bits.shape[1]):
            waiting = np.int64(bits[vertex, word])
            while waiting:
                other = WORD * word + _ones((waiting & -waiting) - 1)
                waiting &= waiting - 1
                for k in range(bits.shape[1]):
                    bits[other, k] |= bits[vertex, k]
                _flip(bits, other, other)
                _flip(bits, other, vertex)
                keys[other] = _key(bits, other, degree - 1)
    return order


@Step
def _flip(bits: Array, vertex: int, other: int) -> None:
    bits[vertex, other // WORD] ^= np.uint32(1 << other % WORD)


@Step
def _key(bits: Array, vertex: int, joined: int) -> int:
    degree = _degree(bits, vertex)
    return (degree * (degree - 1) - joined * (joined - 1)) * len(bits) + vertex


@Step
def _degree(bits: Array, vertex: int) -> int:
    total = 0
    for word in range(bits.shape[1]):
        total += _ones(np.int64(bits[vertex, word]))
    return total


@Step
def _ones(word: int) -> int:
    """How many of its 32 bits are set: counted in twos, then fours, then bytes, then all."""
    word -= word >> 1 & 0x55555555
    word = (word & 0x33333333) + (word >> 2 & 0x33333333)
    return (word + (word >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24 & 0xFF
