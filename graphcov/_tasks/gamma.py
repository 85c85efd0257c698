"""The γ statistic."""

from typing import Any

import numpy as np

from graphcov._arrays import Array, adjoint, diagonal, hermitian_part, is_definite, outer
from graphcov._inputs.labels import Labels
from graphcov._inputs.matrices import ASYMMETRY
from graphcov._inputs.models import read_covariance
from graphcov._inputs.rows import NUMERIC_KINDS, as_double


def gamma(model_covariance: Any, sample_covariance: Any) -> Any:
    """γ = det A / (tr A / p)ᵖ for A = Σ⁻¹S. See the chapter "The γ statistic".

    It lies in (0, 1], and is 1 just when S is a multiple of Σ. It is computed from logarithms, and
    underflows to 0 only when it is itself below 1e-308: then use `log_gamma`.

    Parameters
    ----------
    model_covariance, sample_covariance : array of shape (..., p, p), or data frame
        Σ and S, real or complex and positive definite. Leading axes broadcast, and data frames
        are matched by label.

    Examples
    --------
    >>> round(float(gamma(np.eye(2), [[1, 0], [0, 4]])), 6)
    0.64
    >>> gamma(np.eye(2), [[[3, 0], [0, 3]], [[2, 1j], [-1j, 2]]]).round(6)
    array([1.  , 0.75])
    """
    return np.exp(log_gamma(model_covariance, sample_covariance))


def log_gamma(model_covariance: Any, sample_covariance: Any) -> Any:
    """log γ = log det A − p log(tr A / p) for A = Σ⁻¹S, with arguments as for `gamma`.

    See the chapter "The γ statistic".

    Examples
    --------
    >>> round(float(log_gamma(np.eye(500), np.diag([1] * 499 + [1e6]))), 1)
    -3786.9
    """
    model, labels = _read_stack(model_covariance, "The model covariance", None)
    sample, _ = _read_stack(sample_covariance, "The sample covariance", labels)
    batches = zip(model.shape[::-1][2:], sample.shape[::-1][2:], strict=False)
    if model.shape[-1] != sample.shape[-1] or any(1 != a != b != 1 for a, b in batches):
        raise ValueError(
            f"The model covariance has shape {model.shape} and the sample covariance "
            f"{sample.shape}. They need the same variables, and leading axes that broadcast."
        )
    # With Σ = LLᴴ and S = MMᴴ, A is similar to BBᴴ for the triangular B = L⁻¹M.
    scale = np.sqrt(diagonal(model))
    whitening = np.linalg.inv(np.linalg.cholesky(model / outer(scale)))
    root = abs(whitening @ (np.linalg.cholesky(sample) / scale[..., None]))
    root /= root.max(axis=(-2, -1), keepdims=True)
    mean_eigenvalue = (root**2).sum(axis=(-2, -1)) / model.shape[-1]
    logarithms = 2 * np.log(diagonal(root)) - np.log(mean_eigenvalue)[..., None]
    return np.minimum(logarithms.sum(axis=-1), 0)


def _read_stack(matrices: Any, what: str, labels: Labels | None) -> tuple[Array, Labels | None]:
    if hasattr(matrices, "columns") or np.ndim(matrices) <= 2:
        return read_covariance(matrices, what, labels)
    stack = np.asarray(matrices)
    if stack.dtype.kind not in NUMERIC_KINDS or not 0 < stack.shape[-1] == stack.shape[-2]:
        raise ValueError(
            f"{what} must be a stack of square matrices of numbers, but it has shape "
            f"{stack.shape} and type {stack.dtype}."
        )
    stack = as_double(stack)
    if not _all_covariances(stack):
        for index in np.ndindex(stack.shape[:-2]):
            read_covariance(stack[index], f"{what} at {list(index)}")
    return hermitian_part(stack), None


def _all_covariances(stack: Array) -> bool:
    if not (np.isfinite(stack).all() and is_definite(stack)):
        return False
    return bool((abs(stack - adjoint(stack)) <= ASYMMETRY * outer(np.sqrt(diagonal(stack)))).all())
