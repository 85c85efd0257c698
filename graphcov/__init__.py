"""Gaussian graphical models: fit them, check them, select them, and estimate with them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphcov._inputs.constraints import block
from graphcov._inputs.moments import Moments
from graphcov._result import Fit
from graphcov._tasks.fitting import fit
from graphcov.errors import ConvergenceError, InfeasibleError, NoEstimateError

if TYPE_CHECKING:
    from graphcov._tasks.checking import check as check
    from graphcov._tasks.checking import check_covariance as check_covariance
    from graphcov._tasks.comparison import compare as compare
    from graphcov._tasks.convex import fit_convex as fit_convex
    from graphcov._tasks.cross_validation import cross_validate as cross_validate
    from graphcov._tasks.gamma import gamma as gamma
    from graphcov._tasks.gamma import log_gamma as log_gamma
    from graphcov._tasks.lasso import graphical_lasso as graphical_lasso
    from graphcov._tasks.lasso import lasso_path as lasso_path
    from graphcov._tasks.selection import select as select

# These load on first use, so that a first fit waits for none of their libraries.
_TASKS = {
    "check": "checking",
    "check_covariance": "checking",
    "compare": "comparison",
    "cross_validate": "cross_validation",
    "fit_convex": "convex",
    "gamma": "gamma",
    "graphical_lasso": "lasso",
    "lasso_path": "lasso",
    "log_gamma": "gamma",
    "select": "selection",
}
_MODULES = (
    "closed_form",
    "datasets",
    "graphs",
    "laws",
    "mmse",
    "plots",
    "simulate",
    "sklearn",
    "symbolic",
    "topologies",
)

__all__ = ["ConvergenceError", "Fit", "InfeasibleError", "Moments", "NoEstimateError"]
__all__ += ["block", "fit", *_TASKS]


def __getattr__(name: str) -> Any:
    if name in _TASKS:
        return getattr(import_module(f"graphcov._tasks.{_TASKS[name]}"), name)
    if name in _MODULES:
        return import_module(f"graphcov.{name}")
    raise AttributeError(f"module 'graphcov' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *(name for name in _MODULES if name != "sklearn")])
