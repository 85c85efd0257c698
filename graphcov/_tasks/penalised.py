"""One penalised fit, from the data's units to the correlation scale and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphcov._arrays import Array, diagonal, outer
from graphcov._inputs.incomplete import Incomplete, read_data_for_refit
from graphcov._inputs.labels import Labels
from graphcov._inputs.moments import Moments, Sample
from graphcov._result import Fit, gaussian_log_likelihood
from graphcov._solvers.constraints import Constraints
from graphcov._solvers.existence import standard_deviations
from graphcov._solvers.lasso import solve_lasso
from graphcov._solvers.lasso_newton import penalty_of
from graphcov._solvers.pattern import Pattern
from graphcov._solvers.subgradient import Iterate
from graphcov._tasks.fitting import fit_sample
from graphcov._tasks.missing import MStep, fit_incomplete
from graphcov.errors import ConvergenceError

SHRUNK = (
    "A graphical lasso fit has no {}, because the penalty shrinks its entries and the data chose "
    "its graph. Use select, or fit(new_data, lasso.to_networkx())."
)
DECLINED = {
    "df": SHRUNK.format("degrees of freedom"),
    "aic": SHRUNK.format("AIC or BIC"),
    "errors": SHRUNK.format("standard errors"),
    "check": SHRUNK.format("test on its own data"),
    "compare": SHRUNK.format("likelihood ratio test"),
}


@dataclass(frozen=True, eq=False)
class Lasso:
    """All that defines a graphical lasso but the data. `penalty` is a number or a matrix."""

    labels: Labels
    penalty: Array
    penalize_diagonal: bool
    keep: Pattern
    zeros: Pattern
    tol: float
    missing: str | None = None

    def pair_penalties(self, products: Array) -> Array:
        """The penalties for variables divided by a scale, written over that scale's products."""
        penalties = np.divide(self.penalty, products, out=products)
        for pattern, value in ((self.keep, 0), (self.zeros, np.inf)):
            penalties[pattern.rows, pattern.cols] = penalties[pattern.cols, pattern.rows] = value
        np.fill_diagonal(penalties, 0)
        return penalties

    def _diagonal_penalty(self) -> Array:
        if not self.penalize_diagonal:
            return np.array(0.0)
        penalty = diagonal(self.penalty) if self.penalty.ndim else self.penalty
        if not np.isfinite(penalty).all():
            raise ValueError("With penalize_diagonal=True, the diagonal's penalty must be finite.")
        return penalty

    def fit(self, sample: Sample | Incomplete, start: Iterate | None = None) -> tuple[Fit, Iterate]:
        """The fit, and its form on the correlation scale, which can `start` a nearby problem."""
        if isinstance(sample, Incomplete):
            return self._fit_incomplete(sample, start)
        moments = sample._moments()
        S = moments.covariance
        # K_ii is positive, so a penalty on it acts as an addition to S_ii.
        variances = diagonal(S) + self._diagonal_penalty()
        with self.labels.naming_errors():
            scale = standard_deviations(variances)
            products = outer(scale)
            R, penalties = S / products, self.pair_penalties(products)
            np.fill_diagonal(R, 1)
            # Meet tol on the scale of S too, if the diagonal's penalty has not swamped that.
            tol = self.tol * max((diagonal(S) / variances).min(), 0.01)
            result, method = self._solve(moments, R, penalties, tol, start)
        if not result.error <= self.tol:
            raise ConvergenceError(
                f"The optimality error stopped at {result.error:.1e}, and tol is {self.tol:g}. "
                "Pass a larger penalty or a larger tol.",
                result.precision / outer(scale),
                result.error,
            )
        support = Pattern.from_mask(result.precision != 0)
        entries = result.precision[support.positions] / support.products(scale)
        log_det = result.log_det - 2 * np.log(scale).sum()
        trace = support.trace_product(entries, moments._entries(support))
        fit = Fit(
            method=f"graphical lasso: {method}",
            optimality_error=result.error,
            log_likelihood=gaussian_log_likelihood(moments, log_det, trace),
            _sample=moments,
            _support=support,
            _entries=entries,
            _refit=self.refit,
            _declined=DECLINED,
        )
        return fit, result

    def refit(self, data: Any) -> Fit:
        return self.fit(read_data_for_refit(data, self.missing, self.labels))[0]

    def _fit_incomplete(self, rows: Incomplete, start: Iterate | None) -> tuple[Fit, Iterate]:
        """EM, whose M-step is the lasso on the expected S, started from the step before."""

        def m_step(moments: Moments, tol: float) -> Fit:
            nonlocal start
            fit, start = replace(self, tol=tol).fit(moments, start)
            return fit

        penalties = self.pair_penalties(np.ones((len(self.labels),) * 2))
        if self.penalize_diagonal:
            np.fill_diagonal(penalties, self._diagonal_penalty())
        unpenalised = (penalties == 0) & outer(diagonal(penalties) == 0)
        graph = Constraints.of_graph(Pattern.from_mask(unpenalised))
        fit = fit_incomplete(
            rows, MStep(m_step, graph, self.tol, lambda K: penalty_of(K, penalties))
        )
        assert start is not None
        return replace(fit, _refit=self.refit), start

    def _solve(
        self, moments: Moments, R: Array, penalties: Array, tol: float, start: Iterate | None
    ) -> tuple[Iterate, str]:
        """Fit the unpenalised pairs alone first: if they have no estimate, nor has the whole."""
        if np.count_nonzero(penalties == 0) == len(R):
            return solve_lasso(R, penalties, tol, start)
        is_graph = not ((penalties > 0) & (penalties < np.inf)).any()
        if start is None or is_graph:
            graph = Constraints.of_graph(Pattern.from_mask(penalties == 0))
            advice = "These pairs have no penalty: a positive one would also serve."
            with self.labels.naming_errors(advice):
                free = fit_sample(replace(moments, covariance=R), graph, self.tol)
            log_det = np.linalg.slogdet(free.precision)[1]
            start = Iterate(free.precision, free.covariance, free.optimality_error, log_det)
            if is_graph:
                return start, free.method
        return solve_lasso(R, penalties, tol, start)
