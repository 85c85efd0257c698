"""The choice of a method to minimise tr SK − log det K over the free entries of K.

| The first of these that holds                 | Method            | Module             |
|-----------------------------------------------|-------------------|--------------------|
| S ≻ 0; at most one pair or block prescribed   | Li's closed forms | dense.reduction    |
| A chordal graph                               | Clique formula    | sparse.chordal     |
| Few free entries, or few prescribed ones      | Newton's method   | dense.newton       |
| A graph with much fill, or with large cliques | Column sweeps     | lasso.sweeps       |
| Anything else, or the sweeps crawl            | L-BFGS            | sparse.descent     |
| L-BFGS crawls, on a graph with little fill    | Newton's method   | sparse.fill_newton |
| L-BFGS stalls, and the Hessian fits in memory | Newton's method   | dense.newton       |

See the chapter "Computing at scale".
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from graphcov._core.arrays import Array, is_definite
from graphcov._core.constraints import Constraints
from graphcov._core.memory import fits_in_memory
from graphcov._core.pattern import Pattern
from graphcov._solvers import existence
from graphcov._solvers.dense.newton import newton_bytes
from graphcov._solvers.dense.solve import has_closed_form, newton_unknowns, solve_dense
from graphcov._solvers.feasibility import feasible_start
from graphcov._solvers.lasso.sweeps import WORKING_COPIES, sweep_graph
from graphcov._solvers.solution import Solution, certify
from graphcov._solvers.sparse import chordal
from graphcov._solvers.sparse.fill_newton import fill_newton, fill_newton_work
from graphcov._solvers.sparse.fronts import Fronts
from graphcov._solvers.sparse.multifrontal import selected_inverse
from graphcov._solvers.sparse.ordering import chordal_fronts, sparse_fronts
from graphcov._solvers.sparse.preconditioner import cover
from graphcov._solvers.sparse.solve import MOST_STEPS, solve_sparse
from graphcov.errors import NoEstimateError

CHORDAL = "closed form: chordal graph"
# Up to these, dense work takes a few milliseconds and needs no compiler.
SMALL_SIZE, FEW_UNKNOWNS = 40, 150
# Beyond this, one Newton step takes many seconds and gigabytes.
MOST_NEWTON_UNKNOWNS = 12_000
# With this share of all pairs as edges the factor is all but full, so ordering it is a waste.
DENSE_SHARE = 0.08
# If the factor is that full, even sweeps that crawl are quicker than the other methods.
LONG_PATIENCE = 80
# L-BFGS always has this many steps before another method is tried.
LEAST_STEPS = 150
# An iterate that has stalled with a larger error may be jammed against the cone's boundary.
USABLE_ERROR = 0.01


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
        solution = _solve_first_order(target, whole, constraints, start, tol, is_full)
        if solution.meets(tol):
            return solution
        if not solution.exists:
            _require_local_estimate(target, constraints, solution.entries, tol)
        if not _newton_is_affordable(unknowns):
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


def is_dense(graph: Pattern) -> bool:
    return graph.edge_count >= DENSE_SHARE * graph.size**2 / 2


def sweeps_pay(graph: Pattern, step_cost: float) -> bool:
    """A sweep takes about p multiplications for each edge, and the certificate a dense inverse.

    L-BFGS takes more steps, and each costs a factorisation and a product on every clique. The
    weights come from trials on grids, voxels, and regular and factor graphs.
    """
    return 4 * step_cost > graph.size * graph.edge_count + graph.size**3 / 100


def _solve_first_order(
    target: Array,
    whole: Callable[[], Array],
    constraints: Constraints,
    start: Array,
    tol: float,
    is_full: bool,
) -> Solution:
    support = constraints.support
    dense_bytes = WORKING_COPIES * target.itemsize * support.size**2
    fronts, cliques = cache(lambda: sparse_fronts(support)), cache(lambda: cover(support))

    def descend(most_steps: int) -> Solution:
        return solve_sparse(target, constraints, start, fronts(), cliques(), tol, most_steps)

    if not constraints.is_graph:
        return descend(MOST_STEPS)
    is_full = is_full or is_dense(support) or sweeps_pay(support, fronts().cost + cliques().cost)
    if is_full and fits_in_memory(dense_bytes):
        swept = sweep_graph(whole(), target, constraints, tol)
        if swept and swept.error > tol and sweeps_pay(support, fronts().cost):
            swept = sweep_graph(whole(), target, constraints, tol, LONG_PATIENCE)
        if swept and swept.meets(tol):
            return swept

    # L-BFGS first has about as long as Newton's method on the fill would take.
    steps = LEAST_STEPS + int(fill_newton_work(support, fronts()) / (3 * len(target)))
    solution = descend(min(steps, MOST_STEPS))
    if solution.meets(tol) or steps >= MOST_STEPS:
        return solution
    if fits_in_memory(dense_bytes) and (K := fill_newton(whole(), support, fronts())) is not None:
        filled = certify(K, target, constraints, "Newton on the fill", exists=True)
        # What rounding leaves of K on the fill can spoil it, and the caller's Newton step mends that.
        is_mendable = _newton_is_affordable(newton_unknowns(constraints, np.iscomplexobj(K)))
        if filled.error <= (max(USABLE_ERROR, tol) if is_mendable else tol):
            return filled
    return descend(MOST_STEPS) if steps < len(target) else solution


def _newton_is_affordable(unknowns: int) -> bool:
    return unknowns <= MOST_NEWTON_UNKNOWNS and fits_in_memory(newton_bytes(unknowns))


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
