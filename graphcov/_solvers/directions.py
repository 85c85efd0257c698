"""Newton's equations for the graphical lasso, on the entries of K that are not zero."""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from graphcov._arrays import Array
from graphcov._solvers.newton import Coordinates

# Numbers of unknowns: factorise up to the first, and up to the second if iteration fails.
DIRECT_SIZE, LARGEST_DIRECT_SIZE = 800, 6000


class Directions(Coordinates):
    """Coordinates in which a complex entry first grows along its sign, and then `turns`."""

    def __init__(self, mask: Array, signs: Array) -> None:
        super().__init__(mask, np.iscomplexobj(signs))
        self.turns = np.arange(len(self.rows)) >= self.real_count
        if self.phase is not None:
            along = self.pick(signs)
            self.phase = self.phase * np.where((along == 0) | (self.rows == self.cols), 1, along)

    def pick(self, matrix: Array) -> Array:
        return matrix[self.rows, self.cols]

    def combine(self, weights: Array, size: int) -> Array:
        """Σ weights[a] B_a."""
        terms = weights if self.phase is None else weights * self.phase
        half = np.zeros((size, size), terms.dtype)
        np.add.at(half, (self.rows, self.cols), terms)
        return half + half.conj().T

    def hessian_diagonal(self, W: Array) -> Array:
        variances, along = W.diagonal().real, self.inner(W)
        across_squared = np.abs(self.pick(W)) ** 2 - along**2
        return variances[self.rows] * variances[self.cols] + along**2 - across_squared


def solve_newton(
    directions: Directions, W: Array, K: Array, ridge: Array, slope: Array
) -> Array | None:
    """The Y among the directions with W Y W + ridge ∘ Y = slope along each, where K = W⁻¹.

    Returns None if rounding has made the equations singular.
    """
    target = directions.inner(slope)
    ridge = np.where(directions.rows == directions.cols, 2 * ridge, ridge)
    if len(target) > DIRECT_SIZE:
        weights, converged = _iterate(directions, W, K, ridge, target)
        if converged or len(target) > LARGEST_DIRECT_SIZE:
            return directions.combine(weights, len(W))
    if not len(target):
        return np.zeros_like(W)
    matrix = directions.hessian(W)
    matrix[np.diag_indices_from(matrix)] += ridge
    _, weights, failed = lapack.dposv(matrix.T, target, lower=True, overwrite_a=True)
    return None if failed else directions.combine(weights, len(W))


def _iterate(
    directions: Directions, W: Array, K: Array, ridge: Array, target: Array
) -> tuple[Array, bool]:
    """Conjugate gradients, preconditioned by Y ↦ KYK, the inverse for the complete graph."""
    size, p = len(target), len(W)
    own = directions.hessian_diagonal(W)
    # Where the ridge outweighs the curvature, dividing by it is the better preconditioner.
    share = own / (own + ridge)
    scale = np.sqrt(share) * np.where(directions.rows == directions.cols, 0.5, 1)

    def sandwich(bread: Array, weights: Array) -> Array:
        return directions.inner(bread @ directions.combine(weights, p) @ bread)

    def operator(function: object) -> LinearOperator:
        return LinearOperator((size, size), function, dtype=float)

    # Iterate for about as long as a factorisation would take.
    budget = int(np.clip(size**3 / (12 * p**3), 20, 500)) if size <= LARGEST_DIRECT_SIZE else 2000
    weights, failed = cg(
        operator(lambda y: sandwich(W, y) + ridge * y),
        target,
        M=operator(lambda r: scale * sandwich(K, scale * r) + (1 - share) * r / (own + ridge)),
        rtol=1e-8,
        maxiter=budget,
    )
    return weights, not failed
