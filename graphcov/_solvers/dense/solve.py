"""Fits that work on the whole matrix: Li's closed forms, and Newton's method on either side.

Both sides solve K⁻¹ = S on the free entries. The primal moves those entries of K, and the dual
moves the others of Σ. See the chapter "The likelihood and its Lagrangian".
"""

from dataclasses import replace

import numpy as np

from graphcov._core.arrays import Array, diagonal, inverses, is_definite
from graphcov._core.constraints import Constraints
from graphcov._core.memory import fits_in_memory, require_memory
from graphcov._solvers.dense.newton import minimise, newton_bytes
from graphcov._solvers.dense.reduction import fit_by_reduction, fit_pair
from graphcov._solvers.existence import DIVERGED, diagnose_divergence
from graphcov._solvers.solution import Solution, certify

PRIMAL, DUAL = "Newton on the precision", "Newton on the multipliers"
# Beyond this, one Newton step takes many seconds and gigabytes.
MOST_NEWTON_UNKNOWNS = 12_000


def newton_unknowns(constraints: Constraints, is_complex: bool) -> int:
    return min(constraints.free_count(is_complex), constraints.prescribed_count(is_complex))


def newton_is_affordable(unknowns: int) -> bool:
    return unknowns <= MOST_NEWTON_UNKNOWNS and fits_in_memory(newton_bytes(unknowns))


def has_closed_form(constraints: Constraints) -> bool:
    """Whether nothing is prescribed, or one entry, or one block."""
    count = constraints.prescribed_count()
    return count <= 1 or (not constraints.is_graph and constraints.block() is not None)


def from_definite(S: Array, constraints: Constraints, tol: float) -> tuple[Array, str]:
    """K for each positive definite S (..., p, p), by a closed form or else from the dual.

    The dual starts from Σ = S, and moves only the prescribed positions of Σ.
    """
    if constraints.prescribed_count() == 0:
        return inverses(S), "closed form: complete graph"
    inside = constraints.touched
    among, _ = constraints.within(inside)
    values = among.offset()
    if not among.free.any():
        return fit_by_reduction(S, inside, lambda T: values), "closed form: principal block"
    if constraints.prescribed_count() == 1:
        K = fit_by_reduction(S, inside, lambda T: fit_pair(T, values[0, 1]))
        return K, "closed form: one pair"

    # The reduction pays only if it removes a good share of a large problem.
    if constraints.size > max(2 * len(inside), 20):
        return fit_by_reduction(S, inside, lambda T: _solve_dual(T, among, tol)), DUAL
    return _solve_dual(S, constraints, tol), DUAL


def _solve_dual(S: Array, constraints: Constraints, tol: float) -> Array:
    return inverses(minimise(constraints.offset(), S, ~constraints.free_mask(), tol))


def solve_dense(S: Array, constraints: Constraints, start: Array, tol: float) -> Solution:
    """Fit one correlation matrix, which need not be definite, from the feasible entries `start`."""
    support, is_complex = constraints.support, np.iscomplexobj(S)
    unknowns = newton_unknowns(constraints, is_complex)
    target, exists = S[support.positions], is_definite(S)
    closed = exists and has_closed_form(constraints)
    if not closed:
        require_memory(
            newton_bytes(unknowns),
            f"Newton's method on {unknowns:,} unknowns",
            "Use a sparser model or fewer variables.",
        )
    if closed or (exists and unknowns == constraints.prescribed_count(is_complex)):
        K, method = from_definite(S, constraints, tol)
        solution = certify(K[support.positions], target, constraints, method, exists)
        # Refining a large closed form would cost far more than finding it did.
        if solution.meets(tol) or (closed and unknowns > 1000):
            return solution
        # Setting the prescribed entries exactly can spoil an ill-conditioned fit: refine it.
        if np.isfinite(solution.error):
            start = solution.entries

    free = constraints.free_mask()
    K = support.dense(start)
    for accuracy in (tol, tol**2):
        K = minimise(S, K, free, accuracy)
        solution = certify(K[support.positions], target, constraints, PRIMAL, exists)
        if not solution.exists and diagonal(K).max() > DIVERGED:
            _require_completion(S, constraints, K, tol)
            exists = True
            solution = replace(solution, exists=True)
        if solution.meets(tol):
            break
    return solution


def _require_completion(S: Array, constraints: Constraints, K: Array, tol: float) -> None:
    """Large prescribed values make K large too. Existence does not depend on them: try others."""
    free, identity = constraints.free_mask(), np.eye(len(S))
    if not constraints.is_graph:
        K = minimise(S, identity, free, tol)
        if is_definite(np.where(free, S, np.linalg.inv(K))):
            return
    raise diagnose_divergence(S, free, diagonal(K))
