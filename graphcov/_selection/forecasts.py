"""Which edges are worth adding or removing, foreseen from one fit and with no refitting.

K and its inverse W are the fit and R the sample, on the correlation scale. Changes of deviance
are in units of n for real data, and of 2n for complex. They are forecasts from the quadratic
approximation of the likelihood: score statistics for adding, and Wald's for removing.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import Array, diagonal, inverse_root, outer
from graphcov._core.basis import Basis

# Past this many parameters the information matrix costs more than a fit, and neighbourhoods serve.
MOST_PARAMETERS = 600
# With more neighbours than this, a variable is taken to have all the others.
MOST_NEIGHBOURS = 150
# Neighbourhoods are taken in batches that fit in the cache.
NUMBERS_AT_ONCE = 200_000
# The absent pairs that are forecast in full.
SHORTLIST = 400
MOST_IN_SEQUENCE = 1000


class Moves(NamedTuple):
    """Candidate pairs, with statistic v_eᵀ M_ee⁻¹ v_e for pair e.

    A complex pair has two coordinates: all the real parts come first. If `matrix` is None,
    `vector` holds the statistics themselves.
    """

    pairs: Array
    vector: Array
    matrix: Array | None
    adding: bool

    def statistic_for(self, change: float) -> float:
        """The statistic of an edge of a complete or empty graph whose deviance is `change`."""
        squared_correlation = -np.expm1(-change)
        return squared_correlation / (1 if self.adding else 1 + squared_correlation)

    def alone(self, change: float) -> Array:
        """The pairs that would each gain more than `change`, or lose less; the best first."""
        statistics = self.vector if self.matrix is None else _Elimination(self).statistics()
        merit = (statistics - self.statistic_for(change)) * (1 if self.adding else -1)
        return self.pairs[merit > 0][np.argsort(-merit[merit > 0], kind="stable")]

    def in_sequence(self, change: float) -> Array:
        """As `alone`, but judging each pair as if the moves before it had been made.

        A strong new edge changes the fit by more than can be foreseen. So each variable gains at
        most one edge, and edges far weaker than the best must wait for the next fit.
        """
        if self.matrix is None or not len(self.pairs):
            pairs = self.alone(change)
            return max(_disjoint(pairs), pairs[: 0 if self.adding else len(pairs) // 2], key=len)
        elimination, threshold = _Elimination(self), self.statistic_for(change)
        if not self.adding:
            return self.pairs[list(elimination.greedy(threshold))]
        threshold = max(threshold, elimination.statistics().max() / 4)
        return _disjoint(self.pairs[list(elimination.greedy(threshold))])


class Forecast:
    """The moves from one fit.

    The information about a pair, beyond what the graph's entries hold, is about the product of two
    variances: each variable's, given the other and its neighbours. That is exact for a complete or
    an empty graph. It picks the pairs to forecast in full, and in a large model it is the forecast.
    """

    def __init__(self, K: Array, W: Array, graph: Array) -> None:
        self.K, self.W, self.graph, self.is_complex = K, W, graph, np.iscomplexobj(K)
        self.present, self.whitener = Basis.on(graph, self.is_complex), None
        if self.present.dimension <= MOST_PARAMETERS:
            with suppress(np.linalg.LinAlgError):
                self.whitener = inverse_root(_information(self.present, W))[0]

    @cached_property
    def information(self) -> Array:
        variances = _given_neighbourhoods(self.K, self.W, self.graph)
        return variances * variances.T

    def removals(self, allowed: Array, change: float) -> Moves:
        """Removing an edge of partial correlation ρ loses at least −log(1 − |ρ|²)."""
        squares = abs(self.K) ** 2
        weak = squares < -np.expm1(-change) * outer(diagonal(self.K))
        pairs = np.argwhere(np.triu(self.graph & allowed & weak, 1))
        if self.whitener is None:
            odds = squares[*pairs.T] * self.information[*pairs.T]
            return Moves(pairs, odds / (1 + odds), None, adding=False)
        chosen = _belonging(self.present, pairs, len(self.K))
        root = self.whitener[:, chosen]
        return Moves(pairs, self.present.inner(self.K)[chosen], root.T @ root, adding=False)

    def additions(self, R: Array, allowed: Array) -> Moves:
        residuals, size = R - self.W, len(R)
        places = np.flatnonzero(np.triu(~self.graph & allowed & (abs(R) < 1 - 1e-12), 1))
        most = 10 * size if self.whitener is None else SHORTLIST
        if len(places) > most:
            places = np.sort(places[np.argpartition(-self._scores(residuals, places), most)[:most]])
        pairs = np.column_stack(np.divmod(places, size))
        if self.whitener is None:
            return Moves(pairs, self._scores(residuals, places), None, adding=True)
        new = Basis.at(size, pairs[:, 0], pairs[:, 1], self.is_complex)
        shared = self.whitener @ self.present.gram(self.W, new)
        matrix = _information(new, self.W) - shared.T @ shared
        return Moves(pairs, new.inner(residuals), matrix, adding=True)

    def _scores(self, residuals: Array, places: Array) -> Array:
        return abs(residuals.take(places)) ** 2 / self.information.take(places)


def _given_neighbourhoods(K: Array, W: Array, graph: Array) -> Array:
    """Row i holds each variable's variance given the others among i and its neighbours."""
    least = 1 / diagonal(K)
    variances = np.tile(least, (len(K), 1))
    counts = graph.sum(axis=1)
    for count in np.unique(counts[counts <= MOST_NEIGHBOURS]):
        alike = np.flatnonzero(counts == count)
        for some in np.array_split(alike, 1 + len(alike) * count * len(K) // NUMBERS_AT_ONCE):
            members = np.nonzero(graph[some])[1].reshape(len(some), count)
            with suppress(np.linalg.LinAlgError):
                roots = np.linalg.cholesky(W[members[:, :, None], members[:, None]])
                whiteners = np.linalg.inv(roots)
                variances[some] = np.maximum(1 - _column_norms(whiteners @ W[members]), least)
                variances[some[:, None], members] = 1 / _column_norms(whiteners)
    return variances


def _column_norms(stack: Array) -> Array:
    """Their squares."""
    return np.einsum("kij,kij->kj", stack.conj(), stack).real


def forecast_bytes(size: int) -> float:
    """The most that the information matrices of a forecast take."""
    return 40.0 * min(size**2, MOST_PARAMETERS + SHORTLIST) ** 2


def _information(basis: Basis, W: Array) -> Array:
    information = basis.gram(W)
    information[np.diag_indices_from(information)] *= 1 + 1e-13  # Above what rounding takes away.
    return information


def _belonging(basis: Basis, pairs: Array, size: int) -> Array:
    return np.isin(basis.rows * size + basis.cols, pairs @ [size, 1])


def _disjoint(pairs: Array) -> Array:
    """The pairs that share no variable with an earlier one that was taken."""
    used: set[int] = set()
    taken = []
    for index, pair in enumerate(pairs.tolist()):
        if used.isdisjoint(pair):
            used.update(pair)
            taken.append(index)
    return pairs[taken]


class _Elimination:
    """A move conditions the other statistics on its own: one step of a Cholesky factorisation."""

    def __init__(self, moves: Moves) -> None:
        assert moves.matrix is not None
        self.count, self.adding, self.matrix = len(moves.pairs), moves.adding, moves.matrix
        self.vector, self.variances = moves.vector.copy(), moves.matrix.diagonal().copy()
        self.cross = moves.matrix.diagonal(self.count).copy()
        self.floor = 1e-12 * np.abs(self.variances) + 1e-300

    def statistics(self) -> Array:
        count, variances = self.count, np.maximum(self.variances, self.floor)
        statistics = self.vector[:count] ** 2 / variances[:count]
        if len(self.cross):
            slope = self.cross / variances[:count]
            rest = np.maximum(variances[count:] - slope * self.cross, self.floor[count:])
            statistics += (self.vector[count:] - slope * self.vector[:count]) ** 2 / rest
        return statistics

    def greedy(self, threshold: float) -> Iterator[int]:
        size, most = len(self.vector), min(self.count, MOST_IN_SEQUENCE)
        factor, rank = np.empty((most * size // self.count, size)), 0
        waiting = np.ones(self.count, dtype=bool)
        for _ in range(most):
            merit = (self.statistics() - threshold) * (1 if self.adding else -1) * waiting
            best = int(merit.argmax())
            if not merit[best] > 0:
                return
            yield best
            waiting[best] = False
            for pivot in range(best, size, self.count):
                if self.variances[pivot] <= self.floor[pivot]:
                    return
                root = np.sqrt(self.variances[pivot])
                factor[rank] = (self.matrix[pivot] - factor[:rank, pivot] @ factor[:rank]) / root
                column, rank = factor[rank], rank + 1
                self.vector -= column * self.vector[pivot] / root
                self.variances -= column**2
                self.cross -= column[: len(self.cross)] * column[self.count :]
