"""Hermitian matrices and mean vectors that users supply."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphcov._core.arrays import Array, adjoint, diagonal, hermitian_part, outer
from graphcov._core.compiled import Kernel
from graphcov._core.labels import Labels
from graphcov._inputs.rows import as_double, read_table
from graphcov._inputs.triangle import Triangle

# On the correlation scale: single precision passes, and a mistyped entry does not.
ASYMMETRY = 1e-6
FOLDED_FROM_SIZE = 200


def asymmetry(matrix: Array) -> Array:
    """How far each entry is from its mirror image, beyond what rounding explains."""
    return abs(matrix - adjoint(matrix)) - ASYMMETRY * outer(np.sqrt(abs(diagonal(matrix))))


def read_square(matrix: Any, what: str, labels: Labels | None = None) -> tuple[Array, Labels]:
    """A new square array in double precision, in the order of `labels` if they are given."""
    values, labels = _in_order(matrix, what, labels)
    return as_double(values), labels


def _in_order(matrix: Any, what: str, labels: Labels | None) -> tuple[Array, Labels]:
    values, own = read_table(matrix, what)
    if values.shape[0] != values.shape[1]:
        raise ValueError(f"{what} must be square, but its shape is {values.shape}.")
    if isinstance(matrix, pd.DataFrame) and set(matrix.index) == set(own.names):
        values = values[Labels.of(matrix.index).positions(own.names)]
    elif isinstance(matrix, pd.DataFrame) and set(matrix.index) != set(range(len(own))):
        own.order_in(Labels.of(matrix.index), f"{what}'s index")
    if labels is None:
        return values, own
    order = labels.order_in(own, what)
    return values[np.ix_(order, order)], labels


def read_hermitian(matrix: Any, what: str, labels: Labels | None = None) -> tuple[Array, Labels]:
    """As `read_square`, for a finite matrix that must equal its conjugate transpose."""
    values, labels = read_folded(matrix, what, labels)
    return values.unfolded() if isinstance(values, Triangle) else values, labels


def read_folded(matrix: Any, what: str, labels: Labels | None) -> tuple[Triangle | Array, Labels]:
    """As `read_hermitian`, but keeping only half of a large and plainly Hermitian matrix."""
    values, labels = _in_order(matrix, what, labels)
    values = np.asarray(values, complex if np.iscomplexobj(values) else float)
    # Until numba is worth its wait, NumPy's slower check serves.
    is_large = len(values) > FOLDED_FROM_SIZE and Kernel.is_earned(values.size / 100)
    if is_large and (triangle := Triangle.of(values)):
        return triangle, labels
    if not np.isfinite(values).all():
        culprits = np.flatnonzero(~np.isfinite(values).all(axis=0))
        raise ValueError(
            f"{what} has NaN or infinite entries for {labels.describe(culprits)}. Correct them; "
            "an entry that the model does not use may be 0."
        )
    if np.array_equal(values, adjoint(values)):
        return as_double(values), labels
    if (excess := asymmetry(values)).max() > 0:
        row, col = np.unravel_index(excess.argmax(), excess.shape)
        kind = "Hermitian" if np.iscomplexobj(values) else "symmetric"
        raise ValueError(
            f"{what} is not {kind}: its entry for {labels.describe([int(row), int(col)])} is "
            f"{values[row, col]:.6g}, and the one across the diagonal is {values[col, row]:.6g}."
        )
    return as_double(hermitian_part(values)), labels


def read_vector(vector: Any, what: str, labels: Labels) -> Array:
    """A new array of one finite number for each variable; a single number serves for all."""
    if isinstance(vector, Mapping) or _has_labels(vector, labels):
        row = pd.Series(vector).to_frame().T
    elif np.ndim(vector) <= 1:
        row = np.asanyarray(vector)[None] if np.ndim(vector) else np.full((1, len(labels)), vector)
    else:
        raise ValueError(f"{what} must be a vector, but its shape is {np.shape(vector)}.")
    values, own = read_table(row, what)
    values = as_double(values[0, labels.order_in(own, what)])
    if not np.isfinite(values).all():
        culprits = np.flatnonzero(~np.isfinite(values))
        raise ValueError(f"{what} is NaN or infinite for {labels.describe(culprits)}.")
    return values


def _has_labels(vector: Any, labels: Labels) -> bool:
    """Whether it is a series whose index is more than pandas' default, or holds just `labels`."""
    if not isinstance(vector, pd.Series):
        return False
    index = vector.index
    is_default = isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))
    return not is_default or set(index) == set(labels.names)
