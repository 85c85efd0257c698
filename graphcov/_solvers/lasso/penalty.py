"""The lasso's penalties on the correlation scale, which are worked out as they are needed."""

from typing import NamedTuple, Self

import numpy as np

from graphcov._core.arrays import Array, outer
from graphcov._core.compiled import Step, unsigned
from graphcov._core.pattern import Pattern


class Penalty(NamedTuple):
    """A pair's is given[i, j] / (scale[i] scale[j]), and the diagonal has none.

    If all the rows of `given` are alike it has only one, which spares a p × p matrix.
    """

    given: Array
    scale: Array

    @classmethod
    def of(cls, matrix: Array) -> Self:
        return cls(np.ascontiguousarray(matrix), np.ones(len(matrix)))

    def dense(self) -> Array:
        matrix = self.given / outer(self.scale)
        np.fill_diagonal(matrix, 0)
        return matrix

    def among(self, variables: Array) -> Self:
        rows = variables if len(self.given) > 1 else np.zeros(1, int)
        return type(self)(self.given[np.ix_(rows, variables)], self.scale[variables])

    def on_edges(self, graph: Pattern) -> Array:
        given = self.given[graph.rows if len(self.given) > 1 else 0, graph.cols]
        return given / (self.scale[graph.rows] * self.scale[graph.cols])

    def block(self, rows: slice, cols: slice) -> Array:
        """Its entries on the diagonal mean nothing."""
        given = self.given[rows if len(self.given) > 1 else 0, cols]
        return given / (self.scale[rows, None] * self.scale[cols])

    def free(self) -> Array:
        """Whether each entry has no penalty."""
        return (self.given == 0) | np.eye(len(self.scale), dtype=bool)


@Step
def pair_penalty(given: Array, scale: Array, i: int, j: int) -> float:
    return given[min(unsigned(i), unsigned(len(given) - 1)), j] / (scale[i] * scale[j])
