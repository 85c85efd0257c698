"""A copy of the upper half of a Hermitian matrix, made and checked in one reading of it.

On a sparse graph, reading a dense S takes longer than the fit, which needs only a few entries.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphcov._core.arrays import Array, diagonal, fill_lower

# A strip of rows stays in the cache while it is copied and checked.
NUMBERS_PER_STRIP = 250_000
# Of a row's weighted sum, on the correlation scale: above rounding, and far below a misprint.
MOST_DISCREPANCY = 1e-10


@dataclass(frozen=True, eq=False)
class Triangle:
    """The entry (i, j), for i ≤ j, is values[offsets[i] + j]."""

    values: Array
    offsets: Array
    strips: list[Array]

    @classmethod
    def of(cls, matrix: Array) -> Self | None:
        """None unless the matrix is finite and its rows and columns have the same weighted sums.

        The weights are as good as random, so that faults do not cancel (Freivalds's test).
        """
        size, used, strips = len(matrix), 0, []
        height, vertices = 1 + min(NUMBERS_PER_STRIP // size, size // 8), np.arange(size)
        values, offsets = np.empty(size * (size + height) // 2, matrix.dtype), vertices.copy()
        with np.errstate(all="ignore"):
            scale = np.sqrt(abs(diagonal(matrix)))
            weights = (2 + np.sin(vertices**2)) / scale
            gaps = np.zeros(size, matrix.dtype)
            for start in range(0, size, height):
                rows, stop = matrix[start : start + height], start + height
                strip = values[used : used + len(rows) * (size - start)].reshape(len(rows), -1)
                # The product comes first, since it fetches rows faster than a copy does.
                gaps[start:] += weights[start:stop] @ rows[:, start:]
                strip[:] = rows[:, start:]
                gaps[start:stop] -= (rows[:, :stop] @ weights[:stop]).conj()
                offsets[start:stop] = used - start + (size - start) * vertices[: len(rows)]
                used += strip.size
                strips.append(strip)
            agrees = (abs(gaps) / scale <= MOST_DISCREPANCY).all()
        return cls(values, offsets, strips) if agrees else None

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def __getitem__(self, positions: tuple[Array, Array]) -> Array:
        rows, cols = positions
        entries = self.values.take(self.offsets[rows] + cols)
        return np.where(rows == cols, entries.real, entries)

    def unfolded(self) -> Array:
        size = len(self.offsets)
        matrix = np.empty((size, size), self.values.dtype)
        for strip in self.strips:
            start = size - strip.shape[1]
            matrix[start : start + len(strip), start:] = strip
        return fill_lower(matrix)
