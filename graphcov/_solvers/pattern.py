"""A graph held as the sparse pattern of a Hermitian matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from graphcov._arrays import Array


@dataclass(frozen=True, eq=False)
class Pattern:
    """The edges (rows[e], cols[e]) on vertices 0 … size − 1, sorted, with rows < cols.

    A matrix on the pattern is one vector of *entries*: its diagonal, then its value at each edge.
    """

    size: int
    rows: Array
    cols: Array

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

    @property
    def positions(self) -> tuple[Array, Array]:
        """The row and the column of each entry."""
        vertices = np.arange(self.size)
        return np.concatenate([vertices, self.rows]), np.concatenate([vertices, self.cols])

    def mask(self) -> Array:
        """True on the edges and the diagonal."""
        return self.dense(np.ones(self.size + self.edge_count, dtype=bool))

    def dense(self, entries: Array) -> Array:
        """The Hermitian matrix with these entries, and zeros elsewhere."""
        rows, cols = self.positions
        matrix = np.zeros((*entries.shape[:-1], self.size, self.size), dtype=entries.dtype)
        matrix[..., cols, rows] = entries.conj()
        matrix[..., rows, cols] = entries
        return matrix

    def sparse(self, entries: Array) -> sparse.csr_array:
        """The same matrix as `dense`, in compressed rows."""
        rows, cols = self.positions
        values = np.concatenate([entries[self.size :].conj(), entries])
        indices = np.concatenate([self.cols, rows]), np.concatenate([self.rows, cols])
        return sparse.csr_array((values, indices), shape=(self.size, self.size))
