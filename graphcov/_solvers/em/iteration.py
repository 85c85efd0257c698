"""The EM algorithm as a fixed point in the moments (μ, S), with Anderson's acceleration.

One step fits K to S, and then takes the moments that (μ, K) expects given the observed values.
Extrapolating the moments, and never K, lets every iterate meet the M-step's constraints exactly.
See the chapter "A complete analysis".
"""

from collections.abc import Callable
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np

from graphcov._core.arrays import (
    SINGULAR,
    Array,
    adjoint,
    diagonal,
    hermitian_part,
    is_definite,
    log_det,
    outer,
)
from graphcov._core.conditioning import Observed
from graphcov._core.progress import progress
from graphcov.errors import ConvergenceError, NoEstimateError

MEMORY, KEPT_AFTER_FAILURE = 15, 4
MOST_STEPS = 2000
# The iteration gives up after this many steps that neither halve the error nor raise ℓ.
PATIENCE = 60
# A residual variance below this share of a variable's own is on its way to zero.
LEAST_RESIDUAL = 1e-9


class Maximum(NamedTuple):
    """An M-step's K, its optimality error, its penalty, and whatever its caller wants back."""

    precision: Array
    error: float
    penalty: float
    result: Any


def expect(data: Observed, mean: Array, K: Array) -> tuple[Array, float]:
    """The E-step: the expected mean stacked on the expected S, and ℓ/(cn) less its constant.

    A row adds log det K − log det K_MM − zᴴKz to ℓ/c, where z is its centred completion.
    """
    completion = data.missing.complete(data.rows - mean, K)
    filled = completion.values + mean
    new_mean = (data.total + filled.sum(axis=0)) / data.n
    S = (data.scatter + filled.T @ filled.conj()) / data.n - np.outer(new_mean, new_mean.conj())
    shift = new_mean - mean
    quadratic = (np.vdot(K, S) + np.vdot(shift, K @ shift)).real
    S = hermitian_part(S + data.missing.total_covariance(completion) / data.n)
    value = log_det(K) - completion.log_dets.sum() / data.n - quadratic
    return np.vstack([new_mean, S]), float(value)


class Step(NamedTuple):
    """The moments that went into an M-step, and those that its result expects."""

    moments: Array
    maximum: Maximum
    expected: Array
    value: float

    @property
    def objective(self) -> float:
        return self.value - self.maximum.penalty

    @property
    def error(self) -> float:
        """A bound on the M-step's optimality error against the expected S, and on the mean's."""
        scale = np.sqrt(diagonal(self.expected[1:]))
        change = abs(self.expected - self.moments) / np.vstack([scale, outer(scale)])
        return self.maximum.error + float(change.max())

    @property
    def is_near_singular(self) -> bool:
        return bool(diagonal(self.maximum.precision).max() * LEAST_RESIDUAL > 1)

    def has_settled(self, n: int) -> bool:
        """The error also shrinks while K diverges, but then a residual variance keeps falling.

        It falls by a share of at least 1/n in each step.
        """
        K, change = self.maximum.precision, (self.expected - self.moments)[1:]
        return bool((abs(np.vecdot(K, K @ change)) < 0.1 / n * diagonal(K)).all())


class ExtrapolationSpace(NamedTuple):
    """Coordinates in which to extrapolate: the mean, and S or, if S is definite, its root.

    With the most complete variables first, a row of the Cholesky factor is linear in a variable's
    regression on them. That straightens the curved valleys along which EM crawls.
    """

    order: Array
    by_root: bool

    def point(self, moments: Array) -> Array:
        if not self.by_root:
            return moments
        S = moments[1:][np.ix_(self.order, self.order)]
        return np.vstack([moments[0], np.linalg.cholesky(S + SINGULAR * np.eye(len(S)))])

    def moments(self, point: Array) -> Array:
        S = point[1:]
        if self.by_root:
            root = S[np.argsort(self.order)]
            S = root @ adjoint(root) - SINGULAR * np.eye(len(S))
        return np.vstack([point[0], hermitian_part(S)])


def maximise(
    data: Observed, m_step: Callable[[Array, float], Maximum], start: Array, tol: float
) -> tuple[Step, bool]:
    """The last iterate from the moments `start`, and whether it has converged.

    `m_step(S, accuracy)` fits K to S. The objective never falls by more than rounding.
    """

    def step(moments: Array, error: float) -> Step:
        maximum = m_step(moments[1:], max(min(error, 1) / 1e4, tol / 10))
        return Step(moments, maximum, *expect(data, moments[0], maximum.precision))

    def attempt(point: Array, current: Step) -> Step | None:
        moments = space.moments(point)
        if not (diagonal(moments[1:]) > 0).all():
            return None
        try:
            trial = step(moments, current.error)
        except (NoEstimateError, ConvergenceError, np.linalg.LinAlgError):
            return None
        rounding = 1e-14 * current.maximum.precision.trace().real
        return trial if trial.objective >= current.objective - rounding else None

    current = step(start, 1)
    space = ExtrapolationSpace(
        np.argsort(data.missing.mask.sum(axis=0), kind="stable"), is_definite(start[1:])
    )
    history: list[tuple[Array, Array]] = []
    mark, marked_at = current, 0
    for index in progress("EM steps", iterable=count()):
        if current.error <= tol and current.has_settled(data.n):
            return current, True
        if current.error < mark.error / 2 or current.objective > mark.objective + 1e-5:
            mark, marked_at = current, index
        if index == MOST_STEPS or index > marked_at + PATIENCE or current.is_near_singular:
            break
        before, after = space.point(current.moments), space.point(current.expected)
        history, extrapolated = [*history[-MEMORY:], (after, after - before)], None
        if len(history) > 1:
            target = _extrapolate(history)
            # Where ℓ is not concave the target lies behind us. Then go part of the way, forwards.
            forwards = np.sign(np.vdot(target - before, after - before).real)
            nearer = after + forwards * (target - after) / 4
            extrapolated = attempt(target, current) or attempt(nearer, current)
            history = history if extrapolated else history[-KEPT_AFTER_FAILURE:]
        try:
            current = extrapolated or step(current.expected, current.error)
        except (NoEstimateError, ConvergenceError):  # The expected S has turned singular.
            break
    return current, False


def _extrapolate(history: list[tuple[Array, Array]]) -> Array:
    """The affine combination of the steps' results whose combined residual is least."""
    results, residuals = zip(*history, strict=True)
    changes = np.empty((len(history) - 1, residuals[0].size), residuals[0].dtype)
    for change, (before, after) in zip(changes, pairwise(residuals), strict=True):
        np.subtract(after.ravel(), before.ravel(), out=change)
    changes, last = changes.view(float), residuals[-1].ravel().view(float)
    sizes = np.sqrt(np.vecdot(changes, changes)) + np.finfo(float).tiny
    changes /= sizes[:, None]
    weights = np.linalg.lstsq(changes.T, last, rcond=1e-10)[0] / sizes
    steps = zip(weights, pairwise(results), strict=True)
    return results[-1] - sum(weight * (after - before) for weight, (before, after) in steps)
