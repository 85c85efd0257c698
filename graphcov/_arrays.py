"""Small operations on Hermitian matrices, over any leading batch axes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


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
