"""A copy of the upper half of a Hermitian matrix, made and checked in one reading of it.

On a sparse graph, reading a dense S takes longer than the fit, which needs only a few entries.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphcov._core.arrays import Array, adjoint, diagonal, fill_lower
from graphcov._core.compiled import Kernel

# Of a row's weighted sum, on the correlation scale: above rounding, and far below a misprint.
MOST_DISCREPANCY = 1e-10


@dataclass(frozen=True, eq=False)
class Triangle:
    """The entry (i, j), for i ≤ j, is values[offsets[i] + j]."""

    values: Array
    offsets: Array

    @classmethod
    def of(cls, matrix: Array) -> Self | None:
        """None unless the matrix is finite and its rows and columns have the same weighted sums.

        The weights are as good as random, so that faults do not cancel (Freivalds's test).
        """
        matrix = np.ascontiguousarray(adjoint(matrix) if matrix.flags.f_contiguous else matrix)
        size, vertices = len(matrix), np.arange(len(matrix))
        values = np.empty(size * (size + 1) // 2, matrix.dtype)
        offsets = vertices * (2 * size - vertices - 1) // 2
        with np.errstate(all="ignore"):
            scale = np.sqrt(abs(diagonal(matrix)))
            gaps = _fold.compiled(matrix, (2 + np.sin(vertices**2)) / scale, values, offsets)
            agrees = (abs(gaps) / scale <= MOST_DISCREPANCY).all()
        return cls(values, offsets) if agrees else None

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def __getitem__(self, positions: tuple[Array, Array]) -> Array:
        rows, cols = positions
        entries = self.values.take(self.offsets[rows] + cols)
        return np.where(rows == cols, entries.real, entries) if self.dtype.kind == "c" else entries

    def unfolded(self, scale: Array | None = None) -> Array:
        """The matrix, over scale[i] * scale[j] if that is given."""
        matrix = np.empty((len(self.offsets),) * 2, self.dtype)
        scale = np.ones(len(matrix)) if scale is None else scale
        _unfold.compiled(self.values, self.offsets, scale, matrix)
        return fill_lower(matrix)


@Kernel
def _fold(matrix: Array, weights: Array, values: Array, offsets: Array) -> Array:
    """Returns each column's weighted sum down to the diagonal, less its row's up to there."""
    gaps = np.zeros(len(matrix), matrix.dtype)
    for i in range(len(matrix)):
        total, weight = gaps[i] * 0, weights[i]
        for j in range(i + 1):
            total += matrix[i, j] * weights[j]
        rest, copy, later = matrix[i, i:], values[offsets[i] + i :], gaps[i:]
        for j in range(len(rest)):
            copy[j] = rest[j]
            later[j] += weight * rest[j]
        gaps[i] -= total.conjugate()
    return gaps


@Kernel
def _unfold(values: Array, offsets: Array, scale: Array, matrix: Array) -> None:
    for i in range(len(matrix)):
        rest, copy, later = matrix[i, i:], values[offsets[i] + i :], scale[i:]
        for j in range(len(rest)):
            rest[j] = copy[j] / (later[0] * later[j])
