"""Real coordinates for the Hermitian matrices on a graph: K = Σₐ kₐ Cₐ."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from graphcov._arrays import Array
from graphcov._solvers.pattern import Pattern

# Columns of a Hessian that are formed together: few enough to stay in the cache.
BLOCK = 32


class Coordinates:
    """The matrices Cₐ = cₐ eᵢeⱼᵀ + c̄ₐ eⱼeᵢᵀ, for each vertex and then for each edge.

    cₐ is ½ at a vertex and 1 on an edge. Complex problems list each edge again with cₐ = √−1.
    """

    def __init__(self, pattern: Pattern, is_complex: bool) -> None:
        self.size = pattern.size
        self.rows, self.cols = pattern.positions
        self.weights: Array = np.where(self.rows == self.cols, 0.5, 1.0)
        if is_complex:
            self.rows = np.concatenate([self.rows, pattern.rows])
            self.cols = np.concatenate([self.cols, pattern.cols])
            self.weights = np.concatenate([self.weights, np.full(pattern.edge_count, 1j)])

    def matrix(self, values: Array) -> Array:
        """Σₐ values[a] Cₐ."""
        upper = sparse.coo_array(
            (values * self.weights, (self.rows, self.cols)), shape=(self.size, self.size)
        ).toarray()
        return upper + upper.conj().T

    def traces(self, matrix: Array) -> Array:
        """tr(Cₐ Z) for each a, Z being Hermitian."""
        return 2 * (self.weights.conj() * matrix[self.rows, self.cols]).real

    def quadratic_form(self, pairs: Sequence[tuple[Array, Array]]) -> Array:
        """The lower triangle of Σ tr(Cₐ X C_b Y + Cₐ Y C_b X), over Hermitian pairs (X, Y)."""
        count = len(self.rows)
        form = np.zeros((count, count))
        for start in range(0, count, BLOCK):
            block = slice(start, start + BLOCK)
            i, j, c = self.rows[block], self.cols[block], self.weights[block]
            rows, cols = self.rows[start:], self.cols[start:]
            total = np.zeros((len(rows), len(i)), dtype=self.weights.dtype)
            for first, second in pairs:
                for X, Y in (first, second), (second, first):
                    for left, right in (c * X[:, i], Y[:, j]), (c.conj() * X[:, j], Y[:, i]):
                        term = left.take(rows, axis=0)
                        term *= right.conj().take(cols, axis=0)
                        total += term
            form[start:, block] = 2 * (self.weights[start:, None].conj() * total).real
        return form
