"""Newton's method for ⟨T, X⟩ − log det X, over some entries of X and over a batch.

The likelihood has this form with X = K and T = S. So has its dual, with X = Σ, the prescribed
values as T, and the prescribed positions as the unknowns. The step V solves
X⁻¹ V X⁻¹ = X⁻¹ − T at the unknowns. See the chapter "Dempster's covariance selection".
"""

import numpy as np
from scipy.linalg import lapack

from graphcov._core.arrays import SINGULAR, Array, adjoint, diagonal, hermitian_part, inverses
from graphcov._core.basis import Basis
from graphcov._core.progress import progress

# Tens of steps are usual. The way from a remote start is longer, but every step makes progress.
MOST_STEPS, MOST_STEPS_ON_PATH = 300, 5000
# A start is remote if its squared decrement, for each variable, is above this.
REMOTE = 25
# Below this decrement a full step stays positive definite and lowers the objective.
FULL_STEP = 0.5
# The line search tries them all at once.
STEP_LENGTHS = 2.0 ** np.arange(-12, 2.1, 0.25)


def newton_bytes(unknowns: int) -> float:
    """The memory that one step takes at its peak: five matrices of the Hessian's size."""
    return 40.0 * unknowns**2


def _solve_on(basis: Basis, W: Array, right_side: Array) -> Array:
    """The V in the span of the basis for which W V W = G at the basis's entries."""
    hessian, gradient = basis.gram(W), basis.inner(right_side)
    if len(hessian) == 1 and basis.dimension > 50:  # Below that, LU is as quick.
        return basis.combine(_solve_definite(hessian[0], gradient[0])[None])
    return basis.combine(np.linalg.solve(hessian, gradient[..., None])[..., 0])


def _solve_definite(matrix: Array, vector: Array) -> Array:
    # The Hessian's condition number is the square of X's, so rounding can make it indefinite.
    for _ in range(2):
        _, solution, failed = lapack.dposv(matrix.T, vector, lower=True)
        if not failed:
            return solution
        np.fill_diagonal(matrix, diagonal(matrix) * (1 + 1e-14 * np.sqrt(len(matrix))))
    raise np.linalg.LinAlgError("the Hessian is not positive definite")


def minimise(target: Array, start: Array, unknown: Array, tol: float) -> Array:
    """The last iterate from each positive definite `start` (..., p, p), for the caller to certify.

    Only the entries where `unknown` is true change. A member of the batch stops when it has
    converged, when rounding halts its progress, or when it has grown past all meaning.
    """
    dtype = np.result_type(target, start)
    shape = np.broadcast_shapes(target.shape, start.shape)
    points = np.array(np.broadcast_to(start, shape), dtype).reshape(-1, *unknown.shape)
    targets = np.broadcast_to(target, shape).reshape(points.shape)
    by_multipliers = np.count_nonzero(unknown) > unknown.size / 2 + len(unknown)
    basis = Basis.on(~unknown if by_multipliers else unknown, dtype.kind == "c")
    ceiling = np.maximum(diagonal(points).max(axis=1), 1) / SINGULAR
    weights = np.ones(len(points))
    active = np.arange(len(points))
    deadline = MOST_STEPS
    steps = iter(range(MOST_STEPS_ON_PATH))
    for count in progress("Newton steps", iterable=steps) if basis.dimension > 1000 else steps:
        point, weight = points[active], weights[active]
        try:
            inverse = inverses(point)
            descent = (inverse - weight[:, None, None] * targets[active]) * unknown
            if by_multipliers:
                # The same step as X (G − Λ) X, where Λ makes it vanish at the known entries.
                multipliers = _solve_on(basis, point, point @ descent @ point)
                step = hermitian_part(point @ (descent - multipliers) @ point) * unknown
            else:
                step = _solve_on(basis, inverse, descent)
            squared_decrement = np.einsum("bij,bij->b", descent.conj(), step).real
            length = (squared_decrement > 0).astype(float)
            if (far := squared_decrement > FULL_STEP**2).any():
                length[far] = _best_length(inverse[far], step[far], squared_decrement[far])
        except np.linalg.LinAlgError:
            break
        points[active] = point = point + length[:, None, None] * step

        # Far from the optimum, steps crawl along the cone's boundary. So T is weighted down, and
        # restored in stages along the central path, as in an interior-point method.
        if count == 0:
            remoteness = squared_decrement / len(unknown)
            weights[remoteness > REMOTE] = remoteness[remoteness > REMOTE] ** -0.5
        else:
            centred = (squared_decrement < 1) | (length == 0)
            weights[active] = np.where(centred, np.minimum(4 * weight, 1), weight)
        # Convergence is quadratic, so the error after a step is about its squared decrement.
        unfinished = ((squared_decrement > tol / 100) & (length > 0)) | (weight < 1)
        active = active[unfinished & (diagonal(point).max(axis=1) < ceiling[active])]
        if (weight < 1).any():
            deadline = count + MOST_STEPS
        if len(active) == 0 or count == deadline:
            break
    return points.reshape(shape)


def _best_length(inverse: Array, step: Array, squared_decrement: Array) -> Array:
    """Along X + tV the objective changes by t (Σ μ − δ²) − Σ log(1 + tμ), μ = eig(X⁻¹V)."""
    root = np.linalg.cholesky(inverse)
    rates = np.linalg.eigvalsh(adjoint(root) @ step @ root)
    lengths = STEP_LENGTHS / np.clip(-rates[:, :1], 1, None)
    factors = np.maximum(1 + lengths[:, :, None] * rates[:, None, :], 0)
    with np.errstate(divide="ignore"):
        barrier = np.log(factors).sum(axis=2)
    change = lengths * (rates.sum(axis=1) - squared_decrement)[:, None] - barrier
    # Stopping short of the cone's boundary spares many steps of recovery.
    change[factors[:, :, 0] < 0.3] = np.inf
    best = np.arange(len(step)), change.argmin(axis=1)
    return np.where(change[best] < 0, lengths[best], 0)
