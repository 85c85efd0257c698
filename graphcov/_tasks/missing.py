"""Estimation from rows with missing values, for any estimator that works on complete data.

The estimator is EM's `MStep`. The resulting `IncompleteFit` has the expected moments as its
sample, and can `start` EM for a nearby model.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from graphcov._arrays import Array, diagonal, outer
from graphcov._inputs.incomplete import Incomplete, read_data_for_refit
from graphcov._inputs.labels import Labels
from graphcov._inputs.moments import Moments, Sample
from graphcov._result import Fit
from graphcov._solvers import em
from graphcov._solvers.constraints import Constraints
from graphcov._solvers.existence import DIVERGED, largest_precisions
from graphcov._solvers.pattern import Pattern
from graphcov._solvers.thin_cliques import require_observed_cliques
from graphcov._tasks.fitting import fit_sample
from graphcov.errors import ConvergenceError, NoEstimateError

NO_LAW = "This fit is to incomplete data, and the null laws of {} are those of complete samples. "
IF_FIXED = "If the rows are many, and did not choose the graph, "
DECLINED = {
    "check": NO_LAW.format("check")
    + f"{IF_FIXED}refer fit.deviance to χ² on fit.df degrees of freedom. Or test the graph on "
    "complete rows that did not choose it, with check(fit.refit(rows)).",
    "held_out": NO_LAW.format("the held-out check")
    + "Test the same graph on complete held-out rows with check(fit.refit(rows)), or use "
    "fit.score(rows).",
    "compare": NO_LAW.format("compare")
    + f"{IF_FIXED}refer twice the gain in log_likelihood to χ². Or score held-out rows.",
}


@dataclass(frozen=True, eq=False)
class MStep:
    """An estimator for complete data. Its functions must be picklable, since fits keep them.

    `fit(sample, tol=...)` maximises log det K − tr SK − `penalty(K)`, all in the data's units.
    `unpenalised` frees the entries that nothing but the likelihood holds back.
    """

    fit: Callable[..., Fit]
    unpenalised: Constraints
    tol: float
    penalty: Callable[[Array], float] | None = None

    @classmethod
    def of_model(cls, constraints: Constraints, tol: float) -> Self:
        return cls(partial(fit_sample, constraints=constraints), constraints, tol)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IncompleteFit(Fit):
    """A fit to rows with gaps. Its log-likelihood is that of the observed values."""

    _rows: Incomplete

    @cached_property
    def deviance(self) -> float:
        """Twice the log-likelihood lost against the saturated model, which EM fits too."""
        self._require("deviance")
        size = self._support.size
        everything = Constraints.of_graph(Pattern(size, *np.triu_indices(size, 1)))
        try:
            saturated = fit_incomplete(self._rows, MStep.of_model(everything, 1e-8), start=self)
        except (NoEstimateError, ConvergenceError) as error:
            raise ValueError(
                "There is no deviance, because the saturated model cannot be fitted to these "
                f"incomplete rows. Compare models by BIC, or score held-out rows. For the "
                f"saturated model: {error}"
            ) from None
        return max(2 * (saturated.log_likelihood - self.log_likelihood), 0.0)

    def _data_summary(self) -> dict[str, str]:
        values = self._rows.values
        return {"missing values": f"{np.isnan(values).sum():,} of {values.size:,}"}


def estimate(
    sample: Sample | Incomplete, m_step: MStep, missing: str | None, start: Fit | None = None
) -> Fit:
    """The fit to a sample from `read_data`. Gaps or none, its `refit` keeps the option."""
    if isinstance(sample, Incomplete):
        fit: Fit = fit_incomplete(sample, m_step, start)
    else:
        fit = m_step.fit(sample, tol=m_step.tol)
    if missing is None:
        return fit
    return replace(fit, _refit=partial(_refit, sample._labels, m_step, missing))


def _refit(labels: Labels, m_step: MStep, missing: str, data: Any) -> Fit:
    return estimate(read_data_for_refit(data, missing, labels), m_step, missing)


def fit_incomplete(rows: Incomplete, m_step: MStep, start: Fit | None = None) -> IncompleteFit:
    """Maximise the likelihood of the observed values, less any penalty, over the mean and K.

    The result still has the last M-step's `refit`, which the caller replaces.
    """
    labels, products = rows._labels, outer(rows.scale)

    def maximum(S: Array, tol: float) -> em.Maximum:
        try:
            fit = m_step.fit(Moments(labels, rows.n, None, False, S * products), tol=tol)
        except ConvergenceError as error:
            raise ConvergenceError(
                "The likelihood of the observed values may have no maximum, for one of EM's steps, "
                f"which work to a tenth of tol, failed. {error}",
                error.precision,
                error.optimality_error,
            ) from None
        penalty = m_step.penalty(fit.precision) if m_step.penalty else 0.0
        return em.Maximum(fit.precision * products, fit.optimality_error, penalty, fit)

    with labels.naming_errors():
        if not rows.complete_rows_suffice:
            require_observed_cliques(rows.values, m_step.unpenalised)
        last, converged = em.maximise(
            rows.observed, maximum, _first_moments(rows, start), m_step.tol
        )
    fit = last.maximum.result
    if not converged:
        raise _stopped_short(last, labels, m_step.tol)
    mean = rows.centre + rows.scale * last.moments[0]
    details: dict[str, Any] = {item.name: getattr(fit, item.name) for item in fields(Fit)}
    details |= {
        "method": f"EM; {fit.method}",
        "optimality_error": last.error,
        "log_likelihood": _log_likelihood(rows, last.value),
        "_sample": Moments(labels, rows.n, mean, False, last.expected[1:] * products),
        "_declined": DECLINED | dict(fit._declined),
    }
    return IncompleteFit(_rows=rows, **details)


def _first_moments(rows: Incomplete, start: Fit | None) -> Array:
    """Those that `start` expects, or else those that nearly independent variables would."""
    if start is None:
        # In a balanced table exact independence can be a saddle, which EM would never leave.
        size = len(rows.scale)
        return rows.observed.expect(np.zeros(size), np.eye(size) - 0.2 / size)[0]
    moments = start._sample._moments()
    mean = (moments.mean - rows.centre) / rows.scale
    return np.vstack([mean, moments.covariance / outer(rows.scale)])


def _log_likelihood(rows: Incomplete, value: float) -> float:
    """Each observed value brings its own scale and its own share of the 2π term."""
    weight = 1.0 if rows.is_complex else 0.5
    counts = rows.n - rows.observed.gaps.mask.sum(axis=0)
    constant = counts @ (np.log(np.pi / weight) + 2 * np.log(rows.scale))
    return float(weight * (rows.n * value - constant))


def _stopped_short(last: em.Iterate, labels: Labels, tol: float) -> ConvergenceError:
    precisions = diagonal(last.maximum.precision)
    advice = "The gaps hide nearly all that there is to know of some entry. Use fewer edges"
    if precisions.max() > DIVERGED:
        culprits = labels.describe(largest_precisions(precisions))
        advice = f"The likelihood may have no maximum, as {culprits} grow dependent. Remove one"
    return ConvergenceError(
        f"EM stopped at an optimality error of {last.error:.1e}, and tol is {tol:g}. {advice}"
        + (", or pass a larger tol." if last.error > tol else "."),
        last.maximum.result.precision,
        last.error,
    )
