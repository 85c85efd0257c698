"""A graph held as the sparse pattern of a Hermitian matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel
from graphcov.storage import Stored


@dataclass(frozen=True, eq=False)
class Pattern(Stored):
    """The edges (rows[e], cols[e]) on vertices 0 … size − 1, sorted, with rows < cols.

    A matrix on the pattern is one vector of *entries*: its diagonal, then its value at each edge.
    """

    size: int
    rows: Array
    cols: Array

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(size, np.empty(0, np.int64), np.empty(0, np.int64))

    @classmethod
    def complete(cls, size: int) -> Self:
        return cls(size, *np.triu_indices(size, 1))

    @classmethod
    def from_pairs(cls, size: int, first: Array, second: Array) -> Self:
        """Order, repeats and self-loops among the pairs make no difference."""
        low = np.minimum(first, second, dtype=np.int64)
        high = np.maximum(first, second, dtype=np.int64)
        keys = low * size + high
        if (low != high).all() and (keys[1:] > keys[:-1]).all():
            return cls(size, low, high)
        keys = np.sort(keys[low != high])
        return cls(size, *np.divmod(keys[np.diff(keys, prepend=-1) > 0], size))

    @classmethod
    def from_mask(cls, mask: Array) -> Self:
        """The pattern of the nonzero entries above the diagonal."""
        rows, cols = np.divmod(np.flatnonzero(mask), len(mask))
        above = rows < cols
        return cls(len(mask), rows[above], cols[above])

    @property
    def edge_count(self) -> int:
        return len(self.rows)

    @cached_property
    def positions(self) -> tuple[Array, Array]:
        """The row and the column of each entry."""
        vertices = np.arange(self.size)
        return np.concatenate([vertices, self.rows]), np.concatenate([vertices, self.cols])

    @cached_property
    def adjacency(self) -> tuple[Array, Array, Array]:
        """Vertex v has the sorted `neighbours[starts[v] : starts[v + 1]]`, by those `edges`."""
        return _adjacency.for_steps(self.size + 2 * self.edge_count)(
            self.size, self.rows, self.cols
        )

    @property
    def degrees(self) -> Array:
        return np.bincount(self.rows, None, self.size) + np.bincount(self.cols, None, self.size)

    def around(self, vertices: Array) -> tuple[Array, Array]:
        """The neighbours of each of these vertices in turn, and the edges to them."""
        starts, neighbours, edges = self.adjacency
        counts = starts[vertices + 1] - starts[vertices]
        places = np.repeat(starts[vertices + 1] - np.cumsum(counts), counts)
        places += np.arange(len(places))
        return neighbours[places], edges[places]

    def find(self, rows: Array, cols: Array) -> Array:
        """The index among the edges of each pair with row < col, or −1."""
        keys = np.append(self.rows * self.size + self.cols, self.size**2)
        wanted = rows * self.size + cols
        places = np.searchsorted(keys, wanted)
        return np.where(keys[places] == wanted, places, -1)

    def products(self, scale: Array) -> Array:
        """The entries of the matrix scale[i] * scale[j]."""
        return np.concatenate([scale * scale, scale[self.rows] * scale[self.cols]])

    def trace_product(self, first: Array, second: Array) -> float:
        """tr AB for the Hermitian matrices with these entries."""
        on_diagonal = float(np.vdot(first[: self.size], second[: self.size]).real)
        return 2 * float(np.vdot(first, second).real) - on_diagonal

    def times(self, entries: Array, vector: Array) -> Array:
        """The real matrix with these entries, times a vector."""
        above = np.bincount(self.rows, entries[self.size :] * vector[self.cols], self.size)
        below = np.bincount(self.cols, entries[self.size :] * vector[self.rows], self.size)
        return entries[: self.size] * vector + above + below

    def mask(self) -> Array:
        """True on the edges and the diagonal."""
        return self.dense(np.ones(self.size + self.edge_count, dtype=bool))

    def dense(self, entries: Array, zeros: Array | None = None) -> Array:
        """The Hermitian matrix with these entries, written on a flat array of zeros."""
        (rows, cols), batch = self.positions, entries.shape[:-1]
        flat = np.zeros((*batch, self.size**2), dtype=entries.dtype) if zeros is None else zeros
        flat.T[cols * self.size + rows] = entries.T.conj()
        flat.T[rows * self.size + cols] = entries.T
        return flat.reshape(*batch, self.size, self.size)

    def sparse(self, entries: Array) -> sparse.csr_array:
        """The same matrix as `dense`, in compressed rows."""
        arrays = _compress.for_steps(2 * len(entries))(*self.adjacency, entries)
        return sparse.csr_array(arrays, shape=(self.size, self.size))


@Kernel
def _adjacency(size: int, rows: Array, cols: Array) -> tuple[Array, Array, Array]:
    starts = np.zeros(size + 2, np.int64)
    for edge in range(len(rows)):
        starts[rows[edge] + 2] += 1
        starts[cols[edge] + 2] += 1
    for vertex in range(size):
        starts[vertex + 2] += starts[vertex + 1]
    neighbours = np.empty(2 * len(rows), np.int64)
    edges = np.empty(2 * len(rows), np.int64)
    for edge in range(len(rows)):
        for vertex, other in ((rows[edge], cols[edge]), (cols[edge], rows[edge])):
            neighbours[starts[vertex + 1]], edges[starts[vertex + 1]] = other, edge
            starts[vertex + 1] += 1
    return starts[:-1], neighbours, edges


@Kernel
def _compress(starts: Array, neighbours: Array, edges: Array, entries: Array) -> tuple:
    """Each vertex takes its place among its neighbours."""
    size = len(starts) - 1
    values, cols = np.empty(size + len(edges), entries.dtype), np.empty(size + len(edges), np.int64)
    for vertex in range(size):
        own = starts[vertex] + vertex
        for place in range(starts[vertex], starts[vertex + 1]):
            other, entry = neighbours[place], entries[size + edges[place]]
            slot, own = place + vertex + (other > vertex), own + (other < vertex)
            cols[slot], values[slot] = other, entry if other > vertex else np.conj(entry)
        cols[own], values[own] = vertex, entries[vertex]
    return values, cols, starts + np.arange(size + 1)
