"""Maximum likelihood with a graph and prescribed entries."""

from functools import cache, partial
from typing import Any

import numpy as np

from graphcov._arrays import Array, outer
from graphcov._inputs.constraints import read_constraints
from graphcov._inputs.incomplete import read_data
from graphcov._inputs.labels import Labels
from graphcov._inputs.moments import Sample, read_sample
from graphcov._inputs.numbers import read_positive
from graphcov._result import Fit, gaussian_log_likelihood
from graphcov._solvers.constraints import Constraints
from graphcov._solvers.dispatch import solve
from graphcov._solvers.existence import largest_precisions, standard_deviations
from graphcov._solvers.pattern import Pattern
from graphcov._solvers.solution import Solution
from graphcov.errors import ConvergenceError

LARGEST_DENSE_ITERATE = 2000


def fit(
    data: Any,
    graph: Any = None,
    *,
    zeros: Any = None,
    fixed: Any = None,
    missing: str | None = None,
    tol: float = 1e-8,
) -> Fit:
    """The maximum likelihood precision matrix K with given zeros and prescribed entries.

    It maximises log det K − tr SK, and so K⁻¹ equals S wherever K is free. The method suits the
    problem: see the chapters "Dempster's covariance selection" and "Computing at scale".

    Parameters
    ----------
    data : array, data frame or Moments
        Observations in rows, real or complex. There may be fewer rows than columns.
    graph : optional
        Where K may be nonzero: a list of edges or cliques, a networkx graph, an adjacency matrix,
        or another fit or its ``edges()``. Variables go by label, or by position if the data has
        none. Complete by default.
    zeros : optional
        Pairs at which K is zero, in any of the same forms.
    fixed : dict or list of dicts, optional
        Prescribed entries ``{(a, b): value}`` in the data's units, or a `block`.
    missing : {"em", "drop"}, optional
        What to do with NaN. ``"em"`` maximises the likelihood of the observed values over the
        mean and K, and S is then its expectation given them. That is valid if the values are
        missing at random; the maximum is a local one, since this likelihood is not concave.
        ``"drop"`` uses the complete rows. See the chapter "A complete analysis".
    tol : float
        The largest allowed ``abs(K⁻¹ − S)`` at a free entry, on the correlation scale.

    Raises
    ------
    NoEstimateError
        If the likelihood has no maximum.
    InfeasibleError
        If no positive definite matrix has the prescribed entries.
    ConvergenceError
        If `tol` cannot be met.

    Examples
    --------
    >>> import graphcov
    >>> cycle = [("l1", "l2"), ("l2", "b2"), ("b2", "b1"), ("b1", "l1")]
    >>> heads = graphcov.fit(graphcov.datasets.frets(), cycle)
    >>> round(heads.deviance, 4), heads.df
    (0.7498, 2)
    """
    tol = read_positive(tol, "tol")
    sample = read_data(data, missing)
    with sample._labels.naming_errors():
        constraints = read_constraints(sample._labels, graph, zeros, fixed, sample.is_complex)
    if missing is None and isinstance(sample, Sample):
        return fit_sample(sample, constraints, tol)
    from graphcov._tasks.missing import MStep, estimate

    return estimate(sample, MStep.of_model(constraints, tol), missing)


def fit_sample(sample: Sample, constraints: Constraints, tol: float) -> Fit:
    """`fit`, once its inputs have been read."""
    if not sample.is_complex and np.iscomplexobj(constraints.values):
        raise ValueError("The model has complex prescribed entries, but the new data is real.")
    support, labels = constraints.support, sample._labels
    covariances = sample._entries(support)
    # With so few rows, the columns that an error names are no worse than any others.
    advice = "That is inevitable with fewer than three usable rows." if sample.n < 3 else ""
    with labels.naming_errors(advice if sample.mean is not None and not sample.mean_known else ""):
        scale = standard_deviations(covariances[: support.size].real)
        products = support.products(scale)
        target = covariances / products
        whole = cache(lambda: sample._moments().covariance / outer(scale))
        solution = solve(target, whole, constraints.scaled(scale), tol)
    entries = np.where(constraints.free, solution.entries / products, constraints.values)
    if not solution.meets(tol):
        raise unmet_tolerance(solution, support, entries, labels, tol)
    log_det = solution.log_det - 2 * np.log(scale).sum()
    trace = support.trace_product(solution.entries, target)
    return Fit(
        method=solution.method,
        optimality_error=solution.error,
        log_likelihood=gaussian_log_likelihood(sample, log_det, trace),
        _sample=sample._kept(),
        _support=support,
        _entries=entries,
        _constraints=constraints,
        _refit=partial(_refit, labels, constraints, tol),
    )


def unmet_tolerance(
    solution: Solution, support: Pattern, entries: Array, labels: Labels, tol: float
) -> ConvergenceError:
    diagonal = solution.entries[: support.size].real
    message = f"The optimality error stopped at {solution.error:.1e}, and tol is {tol:g}."
    if not solution.exists:
        message += " The estimate could not be shown to exist. Use more data or fewer edges."
    elif diagonal.max() > 1e5:
        message += (
            f" Rounding is the limit: {labels.describe(largest_precisions(diagonal))} are almost "
            "determined by their neighbours. Remove one of them, or pass a larger tol."
        )
    else:
        message += " Pass a larger tol."
    small = support.size <= LARGEST_DENSE_ITERATE
    iterate = support.dense(entries) if small else support.sparse(entries)
    return ConvergenceError(message, iterate, solution.error)


def _refit(labels: Labels, constraints: Constraints, tol: float, data: Any) -> Fit:
    sample = read_sample(data)._ordered_as(labels, "The new data")
    return fit_sample(sample, constraints, tol)
