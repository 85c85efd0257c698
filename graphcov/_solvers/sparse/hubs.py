"""Proportional scaling on the hubs of a graph, which L-BFGS applies to every trial step.

A hub's conditional precision is K_hh less a sum of squares with a term for each neighbour. That is
a small difference of large numbers, and only a very short straight step keeps it positive. So the
hubs' own entries are fitted exactly, given the rest. See the chapter "Computing at scale".
"""

from collections.abc import Callable

import numpy as np

from graphcov._core.arrays import Array, hermitian_part
from graphcov._core.constraints import Constraints
from graphcov._solvers.dense.newton import minimise
from graphcov._solvers.sparse.factor import SparseFactor
from graphcov._solvers.sparse.fronts import Fronts

# With fewer neighbours, the extra steps cost less than the cure. Each hub costs a solve.
HUB_DEGREE, MOST_HUBS = 500, 50


def hub_fitter(target: Array, constraints: Constraints, fronts: Fronts) -> Callable[[Array], Array]:
    """A map from the entries of K to the best ones that differ only among the hubs."""
    size = constraints.size
    degrees = constraints.support.degrees * constraints.free[:size]
    if degrees.max() < HUB_DEGREE:
        return lambda entries: entries
    hubs = np.sort(np.argsort(-degrees)[: min((degrees >= HUB_DEGREE).sum(), MOST_HUBS)])
    among, kept = constraints.within(hubs)
    S, free = among.support.dense(target[kept]), among.free_mask()

    def fit_hubs(entries: Array) -> Array:
        raised = entries.copy()
        raised[hubs] = 4 * abs(entries[hubs])  # Room for a step that has left the cone.
        factor = SparseFactor(constraints.support, raised, fronts)
        if not factor.is_definite():
            return entries
        columns = factor.solve(np.arange(size)[:, None] == hubs)
        marginal = hermitian_part(np.linalg.inv(columns[hubs]))
        raised[kept] += (minimise(S, marginal, free, 1e-12) - marginal)[among.support.positions]
        return raised

    return fit_hubs
