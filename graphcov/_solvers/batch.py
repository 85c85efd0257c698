"""One model fitted to many sample covariances at once, for Monte Carlo work.

Small models take Newton's steps together. See the chapter "Cross-validating a graph".
"""

from functools import cache

import numpy as np

from graphcov._core.arrays import Array, diagonal, hermitian_part, is_definite, outer
from graphcov._core.compiled import Kernel
from graphcov._core.constraints import Constraints
from graphcov._solvers.dense.newton import minimise
from graphcov._solvers.dense.solve import from_definite, has_closed_form, newton_unknowns
from graphcov._solvers.dispatch import FEW_UNKNOWNS, solve
from graphcov._solvers.feasibility import feasible_start
from graphcov.errors import ConvergenceError

# Small enough for the Hessians of a group to stay in the cache.
NUMBERS_PER_GROUP = 100_000


def fit_many(S: Array, constraints: Constraints, tol: float = 1e-8) -> Array:
    """K for each S in a stack (..., p, p) of similar scales. Every one is certified to `tol`.

    Raises as `fit` does, with positions for labels.
    """
    stack = S.reshape(-1, *S.shape[-2:])
    scale = np.sqrt(diagonal(stack).mean(axis=0))
    stack, constraints = stack / outer(scale), constraints.scaled(scale)
    start = constraints.support.dense(feasible_start(constraints, solve))
    unknowns = (
        0 if has_closed_form(constraints) else newton_unknowns(constraints, S.dtype.kind == "c")
    )
    size = 1 + NUMBERS_PER_GROUP // (unknowns**2 + constraints.size**2)
    groups = np.array_split(stack, 1 + (len(stack) - 1) // size)
    if unknowns > FEW_UNKNOWNS:
        Kernel.always_compile()
        fitted = np.array([_fit_one(member, constraints, tol) for member in stack])
    else:
        fitted = np.concatenate([_fit_group(group, constraints, start, tol) for group in groups])
    return (fitted / outer(scale)).reshape(S.shape)


def _fit_group(S: Array, constraints: Constraints, start: Array, tol: float) -> Array:
    free, is_complex = constraints.free_mask(), np.iscomplexobj(S)
    dual_is_smaller = constraints.prescribed_count(is_complex) <= constraints.free_count(is_complex)
    definite = is_definite(S)
    if definite and (dual_is_smaller or has_closed_form(constraints)):
        K = hermitian_part(np.where(free, from_definite(S, constraints, tol)[0], start))
    else:
        K = minimise(S, start, free, tol)
    covariance = np.linalg.inv(K)
    errors = (abs(covariance - S) * free / outer(np.sqrt(diagonal(S)))).max(axis=(1, 2))
    doubtful = ~(errors <= tol)
    completions = np.where(free, S, covariance)
    if not (is_definite(K) and (definite or is_definite(completions))):
        doubtful |= [not all(map(is_definite, pair)) for pair in zip(K, completions, strict=True)]
    for index in np.flatnonzero(doubtful):
        K[index] = _fit_one(S[index], constraints, tol)
    return K


def _fit_one(S: Array, constraints: Constraints, tol: float) -> Array:
    support = constraints.support
    return support.dense(fit_entries(S[support.positions], constraints, tol, S)[0])


def fit_entries(
    entries: Array, constraints: Constraints, tol: float, S: Array | None = None
) -> tuple[Array, float]:
    """The entries of K, and log det K, from those of S. The rest of S can only save time."""
    support, scale = constraints.support, np.sqrt(entries[: constraints.size].real)
    products = support.products(scale)
    whole = cache(lambda: (support.dense(entries) if S is None else S) / outer(scale))
    solution = solve(entries / products, whole, constraints.scaled(scale), tol)
    if not solution.meets(tol):
        raise ConvergenceError(
            f"A simulated sample is too near singular to fit to {tol:g}.", None, solution.error
        )
    return solution.entries / products, solution.log_det - 2 * np.log(scale).sum()
