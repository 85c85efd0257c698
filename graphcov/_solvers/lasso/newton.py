"""Second-order methods for the graphical lasso, in NumPy alone.

They minimise tr RK − log det K + Σ penalty_ij |K_ij|. `polish` is Newton's method on the present
edges and signs, and is quick once those are nearly right. `newton_lasso` finds them from any
start. The factors by which it adapts come from trials, and every answer is assessed afresh. See
the chapter "The graphical lasso".
"""

import numpy as np

from graphcov._core.arrays import Array, hermitian_part, inverse_and_log_det, log_det
from graphcov._core.progress import progress
from graphcov._solvers.lasso.newton_equations import along_signs, solve_newton
from graphcov._solvers.lasso.optimality import Estimate, assess, nonzero_part
from graphcov._solvers.lasso.penalty import Penalty
from graphcov.errors import NoEstimateError

# About ten rounds of a few steps are usual. These limits only stop what rounding has stalled.
MAX_ROUNDS, MAX_FAILED_ROUNDS, MAX_NEWTON_STEPS = 40, 4, 40


def unbounded(K: Array) -> NoEstimateError:
    return NoEstimateError(
        "No estimate exists: the covariance is not positive definite, and nor is any matrix within "
        "the penalty of it, so the objective has no bound along {variables}. Use a larger penalty, "
        "or penalize_diagonal=True with a penalty above the size of its most negative eigenvalue.",
        np.flatnonzero(K.diagonal().real > 0.03 * K.diagonal().real.max()),
    )


def penalty_of(K: Array, penalty: Array) -> float:
    """Σ penalty_ij |K_ij|, with ∞ · 0 = 0."""
    support = K != 0
    return float(penalty[support] @ np.abs(K[support]))


def newton_lasso(R: Array, penalty: Array, tol: float, start: Estimate | None = None) -> Estimate:
    """The proximal point method: repeatedly minimise the objective plus ‖K − centre‖² / 2σ.

    Each round moves the centre to the last answer and lengthens the reach σ. The error of the
    result is above `tol` only if rounding prevents better.
    """
    K = start.precision if start else np.eye(len(R), dtype=R.dtype)
    first = _assess(K, R, penalty)
    assert first is not None
    best = polish(first, R, penalty, tol)
    centre, W = best.precision, best.covariance
    # K's entries move by about σ times the error, and a first round should not overreach.
    largest = np.abs(centre).max()
    reach = float(largest * min(10 * largest, 1 / max(best.error, tol)))
    failures = 0
    with progress("Newton's method", unit=" rounds") as bar:
        for _ in range(MAX_ROUNDS):
            if best.error <= tol or reach > 1e22 or failures == MAX_FAILED_ROUNDS:
                break
            K, W, solved = _proximal_point(R, penalty, centre, W, reach)
            bar.update()
            if solved:
                centre, reach = K, 8 * reach
            else:
                failures, reach = failures + 1, reach / 5
            current = _assess(K, R, penalty)
            if current is None:
                continue
            # Then the objective falls without limit along the multiples of K.
            if np.vdot(R, K).real + penalty_of(K, penalty) <= 0:
                raise unbounded(K)
            # A long reach magnifies rounding, so a round can find the edges and yet look worse.
            polished = polish(current, R, penalty, tol, wary=current.error > best.error)
            best = polished if polished.error < best.error else best
    return best


def polish(current: Estimate, R: Array, penalty: Array, tol: float, wary: bool = False) -> Estimate:
    """Full Newton steps with the signs held, for as long as they reduce the error.

    Pairs that violate their condition enter, and entries that would change sign leave. If `wary`,
    a violation no larger than the error on the present entries is taken to be noise.
    """
    while current.error > tol:
        K, W = current.precision, current.covariance
        gap = W - R
        signs = np.sign(np.where(K != 0, K, gap))
        present = K != 0
        noise = np.abs(gap[present] - penalty[present] * signs[present]).max() if wary else 0
        moving = present | (np.abs(gap) > penalty + noise)
        shift = np.zeros_like(K)
        for _ in range(3):
            weights = np.where(moving, penalty, 0)
            basis = along_signs(moving, signs)
            # Turning a complex entry of size r through a distance t costs penalty · t² / 2r.
            turning = basis.pick(weights) / np.maximum(basis.pick(np.abs(K)), 1e-9)
            slope = gap - weights * signs - W @ shift @ W
            step = solve_newton(basis, W, K, np.where(basis.is_second, turning, 0), slope)
            if step is None:
                return current
            trial = K + shift + step
            crossed = (weights > 0) & ((trial * signs.conj()).real < 0)
            if not crossed.any():
                break
            moving &= ~crossed
            shift[crossed], trial[crossed] = -K[crossed], 0
        candidate = _assess(trial, R, penalty)
        if candidate is None or not candidate.error < 0.9 * current.error:
            return current
        current = candidate
    return current


def _assess(K: Array, R: Array, penalty: Array) -> Estimate | None:
    return assess(*nonzero_part(K), R, Penalty.of(penalty))


def _proximal_point(
    R: Array, penalty: Array, centre: Array, W: Array, reach: float
) -> tuple[Array, Array, bool]:
    """Solve one round through its dual, which is smooth and has no constraint but W ≻ 0.

    The dual minimises ‖K(W)‖² / 2σ − log det W, where K(W) is centre + σ(W − R) with each entry
    shrunk by σ · penalty. Its gradient is K(W) − W⁻¹.
    """

    def shrunk(W: Array) -> tuple[Array, Array]:
        free = centre + reach * (W - R)
        return np.sign(free) * np.maximum(np.abs(free) - reach * penalty, 0), free

    for _ in range(MAX_NEWTON_STEPS):
        K, free = shrunk(W)
        try:
            inverse, log_det_before = inverse_and_log_det(W)
        except np.linalg.LinAlgError:
            break
        residual = W - hermitian_part(W @ K @ W)
        decrement = np.vdot(inverse - K, residual).real
        if decrement < min(0.01, 0.01 * np.linalg.norm(K - centre) ** 2 / reach) + 1e-20:
            return K, W, True
        # By Woodbury's identity, Newton's equations need solving only where K is not zero.
        basis = along_signs(K != 0, np.sign(K))
        stiffness = np.abs(basis.pick(free) / basis.pick(K))
        ridge = np.where(basis.is_second, stiffness, 1) / reach
        change = solve_newton(basis, W, inverse, ridge, residual)
        if change is None:
            break
        step = residual - hermitian_part(W @ change @ W)
        slope = np.vdot(K - inverse, step).real
        for length in 0.5 ** np.arange(30):
            trial = W + length * step
            try:
                rise = log_det_before - log_det(trial)
            except np.linalg.LinAlgError:
                continue
            moved = shrunk(trial)[0]
            rise += np.vdot(moved - K, moved + K).real / (2 * reach)
            if rise <= 1e-4 * length * slope + 1e-12:
                W = trial
                break
        else:
            break
        if -slope < 1e-12:
            return shrunk(W)[0], W, True
    return shrunk(W)[0], W, False
