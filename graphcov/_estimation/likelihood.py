"""Maximum likelihood with a graph and prescribed entries."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from graphcov._core.arrays import Array, standard_deviations
from graphcov._core.constraints import Constraints
from graphcov._core.labels import Labels
from graphcov._core.pattern import Pattern
from graphcov._estimation.record import Estimator, Record
from graphcov._inputs.moments import Sample, divided
from graphcov._solvers.dispatch import solve
from graphcov._solvers.existence import largest_precisions
from graphcov._solvers.lasso.sweeps import SWEPT
from graphcov._solvers.solution import Solution
from graphcov.errors import ConvergenceError

# Beyond this many variables, the last iterate that an error carries is sparse.
LARGEST_DENSE_ITERATE = 2000


@dataclass(frozen=True, eq=False)
class MaximumLikelihood(Estimator):
    constraints: Constraints

    def unpenalised(self, size: int) -> Constraints:
        return self.constraints

    def fit(self, sample: Sample, near: Record | None = None) -> Record:
        constraints, support = self.constraints, self.constraints.support
        if not sample.is_complex and np.iscomplexobj(constraints.values):
            raise ValueError("The model has complex prescribed entries, but the new data is real.")
        covariances = sample.entries(support)
        # With so few rows, the columns that an error names are no worse than any others.
        too_few = sample.n < 3 and sample.mean is not None and not sample.mean_known
        advice = "That is inevitable with fewer than three usable rows." if too_few else ""
        is_full = near is not None and _shows_fill(near, support)
        with sample.variables.naming_errors(advice):
            scale = standard_deviations(covariances[: support.size].real)
            products = support.products(scale)
            target = covariances / products
            whole = cache(lambda: divided(sample.summary(), scale))
            solution = solve(target, whole, constraints.scaled(scale), self.tol, is_full)
        entries = np.where(constraints.free, solution.entries / products, constraints.values)
        if not solution.meets(self.tol):
            raise _unmet_tolerance(solution, support, entries, sample.variables, self.tol)
        log_det = solution.log_det - 2 * np.log(scale).sum()
        trace = support.trace_product(solution.entries, target)
        return Record(
            sample=sample.kept(),
            estimator=self,
            support=support,
            entries=entries,
            log_likelihood=sample.log_likelihood(log_det, trace),
            optimality_error=solution.error,
            method=solution.method,
            constraints=constraints,
        )


def _shows_fill(near: Record, graph: Pattern) -> bool:
    """If sweeps suited a like graph with hardly more edges, they will suit this one."""
    return near.method.endswith(SWEPT) and graph.edge_count > 0.9 * near.support.edge_count


def _unmet_tolerance(
    solution: Solution, support: Pattern, entries: Array, labels: Labels, tol: float
) -> ConvergenceError:
    diagonal = solution.entries[: support.size].real
    message = f"The optimality error stopped at {solution.error:.1e}, and tol is {tol:g}."
    if not solution.exists:
        message += " The estimate could not be shown to exist. Use more data or fewer edges."
    elif diagonal.max() > 1e5:
        message += (
            f" Rounding is the limit: {labels.describe(largest_precisions(diagonal))} are almost "
            "determined by their neighbours. Remove one of them, or pass a larger tol."
        )
    else:
        message += " Pass a larger tol."
    small = support.size <= LARGEST_DENSE_ITERATE
    iterate = support.dense(entries) if small else support.sparse(entries)
    return ConvergenceError(message, iterate, solution.error)
