"""Small operations on Hermitian matrices, over any leading batch axes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_lapack_funcs

Array = NDArray[Any]

# A correlation matrix with an eigenvalue below this cannot be told from a singular one.
SINGULAR = 1e-12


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


def inverse_and_log_det(matrix: Array) -> tuple[Array, float]:
    """A⁻¹ and log det A for one positive definite A; raises LinAlgError for any other."""
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    # LAPACK reads by columns, so it is handed the transpose and its answer is transposed back.
    factor, failed = factorise(matrix.T, lower=True)
    pivots = diagonal(factor)
    if failed or not np.isfinite(pivots).all():
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    log_determinant = 2 * float(np.log(pivots).sum())
    upper = invert(factor, lower=True, overwrite_c=True)[0].T
    inverse = upper + adjoint(upper)
    np.fill_diagonal(inverse, diagonal(upper))
    return inverse, log_determinant
