"""What a solver returns, and the certificate of a dense answer."""

from dataclasses import dataclass

import numpy as np

from graphcov._core.arrays import Array, is_definite
from graphcov._core.constraints import Constraints
from graphcov._solvers.whole_inverse import whole_inverse


@dataclass(frozen=True, eq=False)
class Solution:
    """K on the correlation scale, as entries on the model's support.

    `exists` says that a positive definite matrix is known to agree with S on the free entries.
    A small `error` alone proves nothing, since it also shrinks while K diverges.
    """

    entries: Array
    log_det: float
    error: float
    exists: bool
    method: str

    def meets(self, tol: float) -> bool:
        return self.exists and self.error <= tol


def certify(
    entries: Array, target: Array, constraints: Constraints, method: str, exists: bool = False
) -> Solution:
    """Measure K against `target`, the entries of S."""
    support, entries = constraints.support, np.where(constraints.free, entries, constraints.values)
    try:
        covariance, log_det = whole_inverse(support, entries)
    except np.linalg.LinAlgError:
        return Solution(entries, np.nan, np.inf, exists, method)
    residual = constraints.on_free(target - covariance[support.positions])
    exists = (
        exists
        or residual_proves_existence(entries, residual, constraints)
        or is_definite(covariance + support.dense(residual))
    )
    return Solution(entries, log_det, float(abs(residual).max()), exists, method)


def residual_proves_existence(entries: Array, residual: Array, constraints: Constraints) -> bool:
    """K⁻¹ + E agrees with S, and it is positive definite if ‖KE‖ < 1 in any operator norm."""
    support, size = constraints.support, constraints.size
    # The residual is itself uncertain by the rounding of K's inverse.
    bounds = abs(residual) + np.finfo(float).eps * entries[:size].real.max()
    if support.trace_product(entries, entries) * support.trace_product(bounds, bounds) < 0.25:
        return True  # Frobenius norms are quick to find, but they grow with the graph.
    row_sums = support.times(bounds, np.ones(size))
    return bool(support.times(abs(entries), row_sums).max() < 0.5)
