"""The optimality conditions of tr RK − log det K + Σ penalty_ij |K_ij|, which certify a solution."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs

from graphcov._arrays import Array

# Rows handled at once, so that temporaries stay in the cache.
STRIP = 64


class Iterate(NamedTuple):
    """A positive definite K, its inverse, and its optimality error."""

    precision: Array
    covariance: Array
    error: float


def definite_inverse(matrix: Array) -> Array | None:
    """The inverse of a Hermitian matrix, or None unless it is positive definite."""
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    factor, failed = factorise(matrix.T, lower=True, clean=True)
    if failed or not np.isfinite(factor[-1, -1]):
        return None
    inverse = invert(factor, lower=True, overwrite_c=True)[0].T
    for start in range(0, len(matrix), STRIP):
        rows = slice(start, start + STRIP)
        inverse[rows, :start] = inverse[:start, rows].T.conj()
        inverse[rows, rows] += np.triu(inverse[rows, rows], 1).T.conj()
    return inverse


def certify(K: Array, R: Array, penalty: Array) -> Iterate | None:
    """K with its largest violation of the optimality conditions; None unless it is definite.

    The gap K⁻¹ − R must equal penalty · sign K where K is not zero, and be at most the penalty
    in size elsewhere.
    """
    W = definite_inverse(K)
    if W is None:
        return None
    error = 0.0
    for start in range(0, len(K), STRIP):
        part = np.s_[start : start + STRIP, start:]
        gap, support = W[part] - R[part], K[part] != 0
        on_support = gap[support] - penalty[part][support] * np.sign(K[part][support])
        error = max(error, np.abs(on_support).max(), (np.abs(gap) - penalty[part]).max())
    return Iterate(K, W, float(error))


def clip(gap: Array, penalty: Array) -> Array:
    """The nearest matrix whose entries are at most the penalties in size."""
    return np.sign(gap) * np.minimum(np.abs(gap), penalty)


def better(first: Iterate | None, second: Iterate | None) -> Iterate | None:
    """Whichever has the smaller error."""
    return first if second is None or (first and first.error <= second.error) else second
