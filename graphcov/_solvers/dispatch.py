"""The choice of a method to minimise tr SK − log det K over the free entries of K.

| The first of these that holds                 | Method            | Module             |
|-----------------------------------------------|-------------------|--------------------|
| S ≻ 0; at most one pair or block prescribed   | Li's closed forms | dense.reduction    |
| A chordal graph                               | Clique formula    | sparse.chordal     |
| Few free entries, or few prescribed ones      | Newton's method   | dense.newton       |
| A graph with much fill, or with large cliques | Column sweeps     | lasso.sweeps       |
| Anything else, or the sweeps crawl            | L-BFGS            | sparse.descent     |
| L-BFGS crawls, on a graph with some fill      | Column sweeps     | lasso.sweeps       |
| L-BFGS crawls, on a graph with little fill    | Newton's method   | sparse.fill_newton |
| L-BFGS stalls, and the Hessian fits in memory | Newton's method   | dense.newton       |

See the chapter "Computing at scale".
"""

from collections.abc import Callable

import numpy as np

from graphcov._core.arrays import Array, is_definite
from graphcov._core.constraints import Constraints
from graphcov._solvers import existence
from graphcov._solvers.dense.solve import (
    has_closed_form,
    newton_is_affordable,
    newton_unknowns,
    solve_dense,
)
from graphcov._solvers.feasibility import feasible_start
from graphcov._solvers.first_order import USABLE_ERROR, solve_first_order
from graphcov._solvers.solution import Solution, certify
from graphcov._solvers.sparse import chordal
from graphcov._solvers.sparse.fronts import Fronts
from graphcov._solvers.sparse.multifrontal import selected_inverse
from graphcov._solvers.sparse.ordering import chordal_fronts
from graphcov.errors import NoEstimateError

CHORDAL = "closed form: chordal graph"
# Up to these, dense work takes a few milliseconds and needs no compiler.
SMALL_SIZE, FEW_UNKNOWNS = 40, 150


def solve(
    target: Array,
    whole: Callable[[], Array],
    constraints: Constraints,
    tol: float,
    is_full: bool = False,
) -> Solution:
    """The fit to a correlation matrix, given on the support by `target` and in full by `whole()`.

    `is_full` says that the graph is known to have much fill, which spares ordering it to find out.
    Raises NoEstimateError or InfeasibleError. The caller sees whether `tol` was met.
    """
    size, is_complex = constraints.size, np.iscomplexobj(target)
    start = feasible_start(constraints, solve).astype(target.dtype, copy=False)
    existence.require_definite_edges(constraints.support, target, constraints.free)
    if has_closed_form(constraints) and is_definite(whole()):
        return solve_dense(whole(), constraints, start, tol)
    if constraints.is_graph and (fronts := chordal_fronts(constraints.support)):
        return _solve_chordal(target, constraints, fronts)

    unknowns = newton_unknowns(constraints, is_complex)
    if unknowns > FEW_UNKNOWNS and (size > SMALL_SIZE or constraints.is_graph):
        solution = solve_first_order(target, whole, constraints, start, tol, is_full)
        if solution.meets(tol):
            return solution
        if not solution.exists:
            _require_local_estimate(target, constraints, solution.entries, tol)
        if not newton_is_affordable(unknowns):
            return solution
        if solution.error < USABLE_ERROR:
            start = solution.entries
    return solve_dense(whole(), constraints, start, tol)


def _solve_chordal(target: Array, constraints: Constraints, fronts: Fronts) -> Solution:
    panels, singular = chordal.complete(fronts, fronts.to_panels(target))
    if singular >= 0:
        raise existence.singular_clique(fronts.clique(singular))
    entries = fronts.to_entries(panels)
    entries[: constraints.size] = entries[: constraints.size].real
    if constraints.size <= SMALL_SIZE:
        return certify(entries, target, constraints, CHORDAL, exists=True)
    evaluation = selected_inverse(fronts, entries)
    if evaluation is None:
        return Solution(entries, np.nan, np.inf, True, CHORDAL)
    error = float(abs(fronts.to_entries(evaluation[0]) - target).max())
    return Solution(entries, evaluation[1], error, True, CHORDAL)


def _require_local_estimate(
    target: Array, constraints: Constraints, entries: Array, tol: float
) -> None:
    """If the model has no estimate on the variables where K is largest, then it has none at all."""
    if constraints.size <= 2 * SMALL_SIZE:
        return
    suspects = np.sort(np.argsort(-entries[: constraints.size].real)[: 2 * SMALL_SIZE])
    local, kept = constraints.within(suspects)
    partial = local.support.dense(target[kept])
    try:
        solve_dense(partial, local, feasible_start(local, solve), tol)
    except NoEstimateError as error:
        raise NoEstimateError(str(error), suspects[list(error.variables)]) from None
