"""Small operations on Hermitian matrices, over any leading batch axes."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from graphcov.errors import NoEstimateError

Array = NDArray[Any]

# A correlation matrix with an eigenvalue below this cannot be told from a singular one.
SINGULAR = 1e-12
# Rows handled at once, so that temporaries stay in the cache.
STRIP = 64
_BELOW = np.tri(STRIP, k=-1, dtype=bool)


def adjoint(matrix: Array) -> Array:
    """The conjugate transpose."""
    return matrix.conj().swapaxes(-1, -2)


def hermitian_part(matrix: Array) -> Array:
    """(A + Aᴴ)/2, which removes the asymmetry that rounding leaves."""
    return (matrix + adjoint(matrix)) / 2


def diagonal(matrix: Array) -> Array:
    """The diagonal, which is real."""
    return np.diagonal(matrix, axis1=-2, axis2=-1).real


def outer(scale: Array) -> Array:
    """The matrix of products scale[i] * scale[j]."""
    return scale[..., :, None] * scale[..., None, :]


def standard_deviations(variances: Array) -> Array:
    if (variances <= 0).any():
        raise NoEstimateError(
            "No estimate exists, because there is no variation in {variables}. Remove constant "
            "columns from the data.",
            np.flatnonzero(variances <= 0),
        )
    return np.sqrt(variances)


def standardise(covariance: Array) -> tuple[Array, Array]:
    """The correlations, and the standard deviations."""
    scale = np.sqrt(diagonal(covariance))
    return covariance / outer(scale), scale


def log_det(matrix: Array) -> Array:
    """log det A for positive definite A; raises LinAlgError for any other."""
    return 2 * np.log(diagonal(np.linalg.cholesky(matrix))).sum(axis=-1)


def frozen(array: Array) -> Array:
    """The same array, made read-only."""
    array.flags.writeable = False
    return array


def is_definite(matrix: Array) -> bool:
    """Whether A is positive definite by more than rounding, whatever its variables' units."""
    if (diagonal(matrix) <= 0).any():
        return False
    shifted = matrix.copy()
    index = np.arange(matrix.shape[-1])
    shifted[..., index, index] *= 1 - SINGULAR
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return True


def inverse_root(matrix: Array, overwrite: bool = False) -> tuple[Array, float]:
    """L⁻¹ and log det A for one positive definite A = LLᴴ; raises LinAlgError for any other."""
    # LAPACK reads by columns, so it is handed the transpose, which is the conjugate.
    factorise = get_lapack_funcs("potrf", (matrix,))
    factor, failed = factorise(adjoint(matrix), lower=True, overwrite_a=overwrite)
    log_determinant = np.nan if failed else 2 * float(np.log(diagonal(factor)).sum())
    if not np.isfinite(log_determinant):
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return _invert_lower(factor), log_determinant


def inverse_and_log_det(matrix: Array, overwrite: bool = False) -> tuple[Array, float]:
    """A⁻¹ and log det A for one positive definite A; raises LinAlgError for any other."""
    root, log_determinant = inverse_root(matrix.conj(), overwrite)
    square = get_lapack_funcs("lauum", (root,))(root, lower=True, overwrite_c=True)[0]
    return fill_lower(square.T), log_determinant


def inverses(stack: Array) -> Array:
    """Of positive definite matrices (..., p, p). A large one alone is quicker by Cholesky."""
    if stack.size == stack.shape[-1] ** 2 > 1000:
        with suppress(np.linalg.LinAlgError):  # Rounding can leave one barely indefinite.
            return inverse_and_log_det(stack.reshape(stack.shape[-2:]))[0].reshape(stack.shape)
    return hermitian_part(np.linalg.inv(stack))


def fill_lower(matrix: Array) -> Array:
    """Make a matrix Hermitian in place, from its upper triangle."""
    for start in range(0, len(matrix), STRIP):
        stop = start + STRIP
        matrix[stop:, start:stop] = adjoint(matrix[start:stop, stop:])
        corner = matrix[start:stop, start:stop]
        np.copyto(corner, adjoint(corner), where=_BELOW[: len(corner), : len(corner)])
    if np.iscomplexobj(matrix):
        np.fill_diagonal(matrix.imag, 0)
    return matrix


def _invert_lower(factor: Array) -> Array:
    """Overwrite a triangular matrix with its inverse.

    Halving one of middling size doubles OpenBLAS's speed. For a large one it only costs memory.
    """
    half = len(factor) // 2
    if not 32 < half < 1500:
        factor[:] = get_lapack_funcs("trtri", (factor,))(factor, lower=True, overwrite_c=True)[0]
        return factor
    multiply = get_blas_funcs("trmm", (factor,))
    first, second = _invert_lower(factor[:half, :half]), _invert_lower(factor[half:, half:])
    corner = multiply(1, first, factor[half:, :half], side=1, lower=True)
    factor[half:, :half] = multiply(-1, second, corner, lower=True, overwrite_b=True)
    return factor
