"""The graphs that the lasso proposes, refitted without the penalty and scored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from graphcov._core.arrays import SINGULAR, Array, diagonal, is_definite, standardise
from graphcov._core.constraints import Constraints
from graphcov._core.pattern import Pattern
from graphcov._estimation.lasso import Lasso
from graphcov._estimation.likelihood import MaximumLikelihood
from graphcov._estimation.missing import estimate
from graphcov._estimation.record import Record
from graphcov._inputs.incomplete import Incomplete
from graphcov._inputs.moments import Moments, Sample
from graphcov._selection.stepwise import Search
from graphcov.errors import ConvergenceError, NoEstimateError

PATH_LENGTH = 30
# The lasso only proposes graphs, so it need not be solved to the final tolerance.
PATH_TOL = 1e-6
# The likelihood is flat at its maximum, so a large search compares rough fits and refines the last.
ROUGH_FROM_SIZE, ROUGHEST_TOL, ROUGH_DEVIANCE = 100, 1e-3, 10
# A relation among k variables that holds in 2k rows and this many more is not a coincidence.
SPARE_ROWS = 10


@dataclass(frozen=True, eq=False)
class Candidates:
    """The models for one sample that have the edges `keep` and lack the pairs `zeros`."""

    sample: Sample | Incomplete
    keep: Pattern
    zeros: Pattern
    missing: str | None
    tol: float

    def fit_graph(self, graph: Pattern, near: Record | None = None, tol: float = 0) -> Record:
        estimator = MaximumLikelihood(Constraints.of_graph(graph), tol=max(tol, self.tol))
        # The dense summary, where there is one, spares every fit a pass over the rows.
        sample = self.sample if isinstance(self.sample, Incomplete) else self.sample.summary()
        return estimate(estimator, sample, self.missing, near)

    def attempt(self, graph: Array, near: Record) -> Record | None:
        """The fit, or None for a graph that is too dense for the data."""
        if (graph & self.search.movable).sum(axis=1).max() > self.search.most_neighbours:
            return None
        try:
            fit = self.fit_graph(Pattern.from_mask(graph), near, _rough_tol(near))
            needed = _rough_tol(fit)
            if fit.optimality_error > max(2 * needed, self.tol):  # K has grown.
                fit = self.fit_graph(fit.support, fit, needed)
            return fit
        except ConvergenceError:
            return None
        except NoEstimateError as error:
            related = self.sample.variables.positions(error.variables)
            rows = self.degrees + 1
            if isinstance(self.sample, Incomplete):
                rows -= int(np.isnan(self.sample.values[:, related]).any(axis=1).sum())
            is_clique = len(related) > 1 and graph[np.ix_(related, related)].all()
            if is_clique and rows >= 2 * len(related) + SPARE_ROWS:
                raise self._unbounded(related) from None
            return None

    @cached_property
    def excluded(self) -> Pattern:
        """`zeros`, and the pairs that too few rows observe for an edge to have an estimate."""
        if not isinstance(self.sample, Incomplete):
            return self.zeros
        seen = 1.0 - np.isnan(self.sample.values)
        return Pattern.from_mask(self.zeros.mask() | ((seen.T @ seen < 3) & ~self.keep.mask()))

    @cached_property
    def smallest(self) -> Record:
        return self.fit_graph(self.keep)

    @cached_property
    def degrees(self) -> int:
        """The Wishart degrees of freedom; fewer, if repeated rows make S singular."""
        m, rows = self.smallest.sample.wishart_df, self.sample.rows()
        if rows is None or is_definite(self.smallest.sample.summary().covariance):
            return m
        distinct = m - int(pd.DataFrame(rows).duplicated().sum())
        return distinct if distinct < self.keep.size else m

    @cached_property
    def search(self) -> Search:
        """With fewer rows than columns the likelihood has no bound over graphs: cap the degree."""
        p, m = self.keep.size, self.degrees
        movable = ~(self.keep.mask() | self.excluded.mask())
        seen = 1 - np.isnan(self.sample.values).mean() if isinstance(self.sample, Incomplete) else 1
        return Search(self.attempt, movable, p if m >= p else m // 2, seen**2)

    @cached_property
    def lasso(self) -> Lasso:
        return Lasso(np.array(0.0), False, self.keep, self.excluded, tol=PATH_TOL)

    def require_bounded(self) -> None:
        """An exact relation among the variables makes the score of a graph with that clique −∞.

        With too few rows the large relations are inevitable, and the cap on degree excludes them.
        Relations that those, gaps or `zeros` hide here are noticed when `attempt` meets them.
        """
        R = _standardised(self.smallest).covariance
        allowed = self.search.movable | self.keep.mask()
        if self.degrees < 2 and np.triu(allowed, 1).any():
            raise NoEstimateError(
                f"No graph is best, because with {self.degrees + 1:,} usable rows every pair of "
                "variables is perfectly correlated. Use more rows, and distinct ones."
            )
        proportional = np.argwhere(np.triu(allowed & (np.abs(R) >= 1 - SINGULAR), 1))
        if len(proportional):
            raise self._unbounded(proportional[0])
        if self.degrees >= len(R) and not is_definite(R):
            values, vectors = np.linalg.eigh(R)
            weights = np.linalg.norm(vectors[:, values <= max(2 * SINGULAR, values[0])], axis=1)
            related = np.flatnonzero(weights > 1e-6)
            if allowed[np.ix_(related, related)].all():
                raise self._unbounded(related)

    def _unbounded(self, related: Array) -> NoEstimateError:
        labels = self.sample.variables
        return NoEstimateError(
            f"No graph is best, because the covariance of {labels.describe(related)} is not "
            "positive definite, and the likelihood grows without bound as they are joined. Remove "
            "any variable that is a combination of others, or keep two of them apart with zeros=. "
            "select(..., refit=False) takes such data as it is. "
            'In place of pairwise correlations, pass the rows and missing="em".',
            labels.at(related),
        )

    def penalties(self) -> Array:
        return self.lasso.default_penalties(_standardised(self.smallest), PATH_LENGTH)

    def path(self, penalties: Array) -> Iterator[Record]:
        """The refitted model at each penalty, up to the first graph that has no estimate."""
        fit, start = self.smallest, None
        for penalty in penalties:
            try:
                lasso = replace(self.lasso.at(penalty), tol=max(PATH_TOL, _rough_tol(fit) / 10))
                shrunk, start = lasso.solve(_standardised(fit), start)
            except (NoEstimateError, ConvergenceError):
                return
            graph = shrunk.support.mask() | self.keep.mask()
            if not np.array_equal(graph, fit.support.mask()):
                if (refitted := self.attempt(graph, fit)) is None:
                    return
                fit = refitted
            yield fit


def _rough_tol(near: Record) -> float:
    """Independent errors of size t in Σ cost a deviance of about n t² Σ K_ii K_jj, over the graph.

    Most errors are far below the largest, so in trials the loss was at most 10⁻³ of that.
    """
    graph = near.support
    if graph.size <= ROUGH_FROM_SIZE:
        return 0
    precisions = near.entries[: graph.size].real * diagonal(near.sample.summary().covariance)
    sizes = graph.products(np.sqrt(precisions))
    deviance = near.sample.n * graph.trace_product(sizes, sizes)
    return min(ROUGHEST_TOL, (ROUGH_DEVIANCE / deviance) ** 0.5)


def _standardised(fit: Record) -> Moments:
    """The correlations behind a fit. For incomplete data, they are those that the fit expects."""
    moments = fit.sample.summary()
    R = standardise(moments.covariance)[0]
    return Moments(moments.variables, moments.n, None, moments.mean_known, R)


def past_the_best(scores: list[float], edges: list[int], penalty: float, fit: Record) -> bool:
    """Whether the path now admits noise, and has grown well beyond its lowest score.

    Dense graphs are the dearest to refit, so stopping here saves most of the work.
    """
    best = int(np.argmin(scores))
    noise = 2 * np.sqrt(np.log(fit.support.size) / fit.sample.n)
    grown = edges[-1] > 2 * edges[best] + 20 or len(set(edges[best:])) > 6
    return bool(penalty < noise and grown)
