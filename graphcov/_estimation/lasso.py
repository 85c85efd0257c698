"""One penalised fit, from the data's units to the correlation scale and back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphcov._core.arrays import Array, diagonal, is_definite, outer, standard_deviations
from graphcov._core.constraints import Constraints
from graphcov._core.pattern import Pattern
from graphcov._estimation.likelihood import MaximumLikelihood
from graphcov._estimation.missing import estimate
from graphcov._estimation.record import Estimator, Record
from graphcov._inputs.incomplete import Incomplete
from graphcov._inputs.moments import Moments, Sample, divided
from graphcov._solvers.lasso.newton import penalty_of
from graphcov._solvers.lasso.optimality import Estimate
from graphcov._solvers.lasso.penalty import Penalty
from graphcov._solvers.lasso.solve import solve_lasso
from graphcov.errors import ConvergenceError

# The default path ends at this share of its first penalty; higher if there are too few rows.
PATH_DEPTH, SINGULAR_PATH_DEPTH = 0.01, 0.05
UNITS = "The penalty is in the units of S: standardise the data, or pass a larger penalty or tol."


@dataclass(frozen=True, eq=False)
class Lasso(Estimator):
    """The graphical lasso. `penalty` is a number or a matrix, in the units of S."""

    penalty: Array
    penalize_diagonal: bool
    keep: Pattern
    zeros: Pattern

    def refusal(self, quantity: str) -> str:
        return (
            f"A graphical lasso fit has no {quantity}, because the penalty shrinks its entries and "
            "the data chose its graph. Use select, or fit(new_data, lasso.to_networkx())."
        )

    def at(self, penalty: float) -> "Lasso":
        return replace(self, penalty=np.array(penalty))

    def penalty_at(self, precision: Array) -> float:
        return penalty_of(precision, self._all_penalties())

    def unpenalised(self, size: int) -> Constraints:
        free = self._all_penalties() == 0
        return Constraints.of_graph(Pattern.from_mask(free & outer(free.diagonal())))

    def _all_penalties(self) -> Array:
        penalties = self._pair_penalties(np.ones(self.keep.size)).dense()
        np.fill_diagonal(penalties, self._diagonal_penalty())
        return penalties

    def _pair_penalties(self, scale: Array) -> Penalty:
        """For the variables divided by a scale."""
        if not (self.penalty.ndim or self.keep.edge_count or self.zeros.edge_count):
            return Penalty(np.full((1, len(scale)), self.penalty), scale)
        given = np.full((len(scale),) * 2, self.penalty)
        for pattern, value in ((self.keep, 0), (self.zeros, np.inf)):
            given[pattern.rows, pattern.cols] = given[pattern.cols, pattern.rows] = value
        return Penalty(given, scale)

    def _diagonal_penalty(self) -> Array:
        if not self.penalize_diagonal:
            return np.array(0.0)
        penalty = diagonal(self.penalty) if self.penalty.ndim else self.penalty
        if not np.isfinite(penalty).all():
            raise ValueError("With penalize_diagonal=True, the diagonal's penalty must be finite.")
        return penalty

    def default_penalties(self, data: Sample | Incomplete, count: int) -> Array:
        """An edge first enters at a penalty below the largest gap that the kept edges leave."""
        if self.keep.edge_count or isinstance(data, Incomplete):
            kept = estimate(replace(self.at(np.inf), penalize_diagonal=False), data, None)
            gaps = kept.sample.summary().covariance - kept.covariance
        else:
            gaps = data.summary().covariance
        gaps = np.abs(gaps[~(self.keep.mask() | self.zeros.mask())])
        largest = gaps.max(initial=0) * (1 + 1e-6) or 1.0
        depth = PATH_DEPTH if data.n > self.keep.size else SINGULAR_PATH_DEPTH
        return largest * np.geomspace(1, depth, count)

    def path(
        self, data: Sample | Incomplete, penalties: Array, missing: str | None
    ) -> Iterator[Record]:
        """The fit at each penalty, started from the one before."""
        fit = start = None
        for penalty in penalties:
            if isinstance(data, Incomplete):
                fit = estimate(self.at(penalty), data, missing, fit)
            else:
                fit, start = self.at(penalty).solve(data, start)
            yield replace(fit, missing=missing)

    def fit(self, sample: Sample, near: Record | None = None) -> Record:
        start = None
        if near is not None:
            products = outer(np.sqrt(diagonal(near.covariance)))
            start = Estimate.of(near.precision * products, near.covariance / products)
        return self.solve(sample, start)[0]

    def solve(self, sample: Sample, start: Estimate | None) -> tuple[Record, Estimate]:
        """The fit, and its form on the correlation scale, which can `start` a nearby problem."""
        moments = sample.summary()
        unpenalised = moments.entries(Pattern.empty(self.keep.size)).real
        # K_ii is positive, so a penalty on it acts as an addition to S_ii.
        variances = unpenalised + self._diagonal_penalty()
        with moments.variables.naming_errors():
            scale = standard_deviations(variances)
            R, penalties = divided(moments, scale), self._pair_penalties(scale)
            np.fill_diagonal(R, 1)
            self._require_felt(variances, R, penalties)
            # Meet tol on the scale of S too, if the diagonal's penalty has not swamped that.
            tol = self.tol * max((unpenalised / variances).min(), 0.01)
            result, method = self._solve_scaled(moments, R, penalties, tol, start)
        if not result.error <= self.tol:
            raise ConvergenceError(
                f"The optimality error stopped at {result.error:.1e}, and tol is {self.tol:g}. "
                + UNITS,
                result.precision / outer(scale),
                result.error,
            )
        support, entries = result.support, result.entries / result.support.products(scale)
        log_det = result.log_det - 2 * np.log(scale).sum()
        details = {"method": f"graphical lasso: {method}", "optimality_error": result.error}
        return Record.of(sample, support, entries, log_det, estimator=self, **details), result

    def _require_felt(self, variances: Array, R: Array, penalties: Penalty) -> None:
        """Where R is singular, K grows to 1/penalty, and the rounding in its inverse with it."""
        shares = self.penalty.max(where=self.penalty < np.inf, initial=0) / variances
        faint = (shares > 0) & (shares * self.tol < np.finfo(float).eps)
        if faint.any():
            among = np.ix_(faint, faint)
            if np.isfinite(penalties.dense()[among]).all() and not is_definite(R[among]):
                cause = f"S is singular, and the penalty is only {shares.min():.0e} of a variance."
                raise ConvergenceError(f"{cause} {UNITS}", None, np.inf)

    def _solve_scaled(
        self, moments: Moments, R: Array, penalties: Penalty, tol: float, start: Estimate | None
    ) -> tuple[Estimate, str]:
        """Fit the unpenalised pairs alone first: if they have no estimate, nor has the whole."""
        is_free = penalties.free()
        if np.count_nonzero(is_free) == len(R):
            return solve_lasso(R, penalties, tol, start)
        is_graph = (is_free | (penalties.given == np.inf)).all()
        if start is None or is_graph:
            graph = Constraints.of_graph(Pattern.from_mask(is_free))
            advice = "These pairs have no penalty: a positive one would also serve."
            with moments.variables.naming_errors(advice):
                free = MaximumLikelihood(graph, tol=self.tol).fit(replace(moments, covariance=R))
            log_det = np.linalg.slogdet(free.precision)[1]
            start = Estimate.of(free.precision, free.covariance, free.optimality_error, log_det)
            if is_graph:
                return start, free.method
        return solve_lasso(R, penalties, tol, start)
