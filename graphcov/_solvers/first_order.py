"""The turns that the column sweeps and L-BFGS take at a large fit, which `dispatch` lists."""

from collections.abc import Callable
from functools import cache
from itertools import islice

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.constraints import Constraints
from graphcov._core.memory import fits_in_memory
from graphcov._core.pattern import Pattern
from graphcov._solvers.dense.solve import newton_is_affordable, newton_unknowns
from graphcov._solvers.lasso.sweeps import WORKING_COPIES, sweep_graph
from graphcov._solvers.solution import Solution, certify
from graphcov._solvers.sparse.fill_newton import fill_newton, fill_newton_work
from graphcov._solvers.sparse.fronts import Fronts
from graphcov._solvers.sparse.ordering import sparse_fronts
from graphcov._solvers.sparse.preconditioner import cover
from graphcov._solvers.sparse.solve import MOST_STEPS, solve_sparse

# With this share of all pairs as edges the factor is all but full, so ordering it is a waste.
DENSE_SHARE = 0.08
# If the factor is that full, even sweeps that crawl are quicker than the other methods.
LONG_PATIENCE = 80
# L-BFGS crawls if it needs more steps than the first number. They then weigh more, by the second.
LEAST_STEPS, CRAWLING_WEIGHT = 150, 4
# An iterate that has stalled with a larger error may be jammed against the cone's boundary.
USABLE_ERROR = 0.01


def is_dense(graph: Pattern) -> bool:
    return graph.edge_count >= DENSE_SHARE * graph.size**2 / 2


def sweeps_pay(graph: Pattern, step_cost: float) -> bool:
    """A sweep takes about p multiplications for each edge, and the certificate a dense inverse.

    L-BFGS takes more steps, and each costs a factorisation and a product on every clique. The
    weights come from trials on grids, voxels, and regular and factor graphs.
    """
    return 4 * step_cost > graph.size * graph.edge_count + graph.size**3 / 100


def solve_first_order(
    target: Array,
    whole: Callable[[], Array],
    constraints: Constraints,
    start: Array,
    tol: float,
    is_full: bool,
) -> Solution:
    """The first answer that meets `tol`, or else one from which Newton's method may go on."""
    graph = constraints.support
    fronts = cache(lambda: sparse_fronts(graph))
    dense_bytes = WORKING_COPIES * target.itemsize * graph.size**2
    has_choice = constraints.is_graph and fits_in_memory(dense_bytes)

    def sweep() -> Solution | None:
        swept = sweep_graph(whole(), target, constraints, tol)
        if swept and swept.error > tol and sweeps_pay(graph, fronts().cost):
            swept = sweep_graph(whole(), target, constraints, tol, LONG_PATIENCE)
        return swept if swept and swept.meets(tol) else None

    is_full = is_full or is_dense(graph) or sweeps_pay(graph, fronts().cost)
    if has_choice and is_full and (swept := sweep()):
        return swept
    cliques = cover(graph)
    step_cost = fronts().cost + cliques.cost
    iterates = solve_sparse(target, constraints, start, fronts(), cliques, tol)
    solution = next(iterates)

    def descend(steps: int | None) -> bool:
        nonlocal solution
        for iterate in islice(iterates, steps):
            solution = iterate
        return solution.meets(tol)

    if has_choice and not is_full and sweeps_pay(graph, CRAWLING_WEIGHT * step_cost):
        is_solved = descend(0 if sweeps_pay(graph, step_cost) else LEAST_STEPS)
        if not is_solved and (swept := sweep()):
            return swept
    # L-BFGS has about as long as Newton's method on the fill would take.
    steps = LEAST_STEPS + int(fill_newton_work(graph, fronts()) / (3 * len(target)))
    is_stuck = has_choice and steps < MOST_STEPS and not descend(steps)
    if is_stuck and (filled := _on_the_fill(target, whole(), constraints, fronts(), tol)):
        return filled
    descend(None)
    return solution


def _on_the_fill(
    target: Array, R: Array, constraints: Constraints, fronts: Fronts, tol: float
) -> Solution | None:
    """Rounding leaves a little of K on the fill. If that spoils it, a dense step will mend it."""
    if (K := fill_newton(R, constraints.support, fronts)) is None:
        return None
    solution = certify(K, target, constraints, "Newton on the fill", exists=True)
    is_mendable = newton_is_affordable(newton_unknowns(constraints, np.iscomplexobj(K)))
    is_usable = solution.meets(tol) or (is_mendable and solution.error < USABLE_ERROR)
    return solution if is_usable else None
