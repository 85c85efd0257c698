"""The three ways in which a well-formed problem can fail to give an estimate."""

from collections.abc import Hashable, Iterable
from typing import Any

__all__ = ["ConvergenceError", "InfeasibleError", "NoEstimateError"]


class _ProblemError(ValueError):
    def __init__(self, message: str, variables: Iterable[Hashable] = ()) -> None:
        super().__init__(message)
        self.variables: tuple[Any, ...] = tuple(variables)


class NoEstimateError(_ProblemError):
    """The likelihood has no maximum: it grows without bound within the model.

    Attributes
    ----------
    variables : tuple
        The labels of the variables at fault, where they can be told.
    """


class InfeasibleError(_ProblemError):
    """No positive definite matrix satisfies the constraints.

    Attributes
    ----------
    variables : tuple
        The labels of the variables at fault, where they can be told.
    """


class ConvergenceError(RuntimeError):
    """An iteration stopped short of the tolerance.

    Attributes
    ----------
    precision : array or None
        The last iterate, in the data's units. It is sparse if the problem is large.
    optimality_error : float
        How far that iterate is from meeting the optimality conditions.
    """

    def __init__(
        self, message: str, precision: Any = None, optimality_error: float = float("inf")
    ) -> None:
        super().__init__(message)
        self.precision = precision
        self.optimality_error = optimality_error
