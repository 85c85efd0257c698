"""Which entries of K a model leaves free, and what it prescribes for the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.gaussian import covariance_parameters
from graphcov._core.pattern import Pattern
from graphcov.storage import Stored


@dataclass(frozen=True, eq=False)
class Constraints(Stored):
    """K is zero off `support`. On it, each entry is `free` or else equals its item of `values`.

    `values` is zero at the free entries and nowhere else.
    """

    support: Pattern
    free: Array
    values: Array

    @classmethod
    def of_graph(cls, graph: Pattern) -> Self:
        count = graph.size + graph.edge_count
        return cls(graph, np.ones(count, dtype=bool), np.zeros(count))

    @classmethod
    def of_matrices(cls, free: Array, values: Array) -> Self:
        """From a p × p mask of the free entries, and a matrix that holds the others."""
        support = Pattern.from_mask(free | (values != 0))
        return cls(support, free[support.positions], np.where(free, 0, values)[support.positions])

    @property
    def size(self) -> int:
        return self.support.size

    @cached_property
    def is_graph(self) -> bool:
        """Whether zeros are all that is prescribed."""
        return bool(self.free.all())

    def free_count(self, is_complex: bool = False) -> int:
        """The number of real parameters in the model's K."""
        imaginary = np.count_nonzero(self.free[self.size :]) if is_complex else 0
        return int(np.count_nonzero(self.free) + imaginary)

    def prescribed_count(self, is_complex: bool = False) -> int:
        """The number of real constraints: the degrees of freedom of the deviance."""
        return covariance_parameters(self.size, is_complex) - self.free_count(is_complex)

    def on_free(self, entries: Array) -> Array:
        """The entries, with the prescribed ones set to zero."""
        return entries if self.is_graph else entries * self.free

    def free_mask(self) -> Array:
        return self.support.dense(self.free)

    def offset(self) -> Array:
        """The matrix of prescribed values, with zeros at the free entries."""
        return self.support.dense(self.values)

    @cached_property
    def touched(self) -> Array:
        """The variables with a prescribed entry, zero or not, in their row of K."""
        ends = np.concatenate(self.support.positions)[np.tile(self.free, 2)]
        return np.flatnonzero(np.bincount(ends, minlength=self.size) <= self.size)

    def block(self) -> Array | None:
        """The variables of the principal block, if exactly one whole block is prescribed."""
        inside = self.touched
        whole = self.prescribed_count() == len(inside) * (len(inside) + 1) // 2
        return inside if whole and len(inside) else None

    def within(self, variables: Array) -> tuple[Self, Array]:
        """The constraints among some sorted variables, and a mask of the entries that they keep."""
        place = np.full(self.size, -1)
        place[variables] = np.arange(len(variables))
        rows, cols = (place[ends] for ends in self.support.positions)
        kept = (rows >= 0) & (cols >= 0)
        support = Pattern(
            len(variables), rows[kept][len(variables) :], cols[kept][len(variables) :]
        )
        return type(self)(support, self.free[kept], self.values[kept]), kept

    def scaled(self, scale: Array) -> Self:
        """The same model for the variables x / scale."""
        if self.is_graph:
            return self
        return replace(self, values=self.values * self.support.products(scale))
