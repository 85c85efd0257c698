"""Column sweeps on the covariance, for the graphical lasso and for dense known graphs.

Both minimise tr RK − log det K + Σ penalty_ij |K_ij| for a correlation matrix R. A penalty of
zero leaves an entry free, and an infinite one makes it absent; a known graph has only those two, so
its regressions keep their members and need no penalties. The shares below come from trials, and
affect only the speed. See the chapter "The graphical lasso".
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import TypeVar

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.constraints import Constraints
from graphcov._core.pattern import Pattern
from graphcov._core.progress import progress
from graphcov._solvers.lasso.optimality import Estimate, assess
from graphcov._solvers.lasso.penalty import Penalty
from graphcov._solvers.lasso.sweep_kernels import sweep
from graphcov._solvers.lasso.sweep_state import SweepState
from graphcov._solvers.solution import Solution, certify

SWEPT = "column sweeps"
# The peak in p × p matrices: S, R, any matrix of penalties, W, K or its inverse, and a start's own.
WORKING_COPIES = 7
# Single precision halves the traffic to memory, which matters once W outgrows the cache. It
# resolves changes down to the second number, and well-conditioned errors down to the third.
SINGLE_FROM_SIZE, SINGLE_UNTIL_CHANGE, SINGLE_LEAST_ERROR = 300, 3e-6, 2e-7
# If this many sweeps make little progress, its rounding may be the cause.
SINGLE_PATIENCE = 8
# Each regression is solved to the first share of the last sweep's change; or to the second if the
# sweeps are slow or the graph is dense, since a short move then hides a long way to go.
INNER_SHARE, DEMANDING_INNER_SHARE = 0.03, 0.015
# The sweeps in which W may still be as near to singular as R is.
FIRST_FEW = 2
# A little over-relaxation always helps, and much can cost W its definiteness.
LEAST_OVERSHOOT, MOST_OVERSHOOT = 0.1, 0.85
# K's error is about the first share of a sweep's change, over the square of the least variance.
ERROR_SHARE, MOST_ERROR_SHARE = 0.12, 10
ROUNDING, SINGLE_ROUNDING = (float(np.finfo(kind).eps) for kind in (np.float64, np.float32))
# One call of the kernel updates about this many entries: few enough to hear Ctrl-C.
ENTRIES_PER_CALL = 30_000


_Result = TypeVar("_Result", Estimate, Solution)


def sweep_graph(
    R: Array, target: Array, constraints: Constraints, tol: float, patience: int = 10
) -> Solution | None:
    """Dempster's estimate for a graph, on which R has the entries `target`."""

    def judge(_: Pattern, entries: Array) -> Solution | None:
        solution = certify(entries, target, constraints, SWEPT)
        return solution if solution.error < np.inf else None

    identity = np.zeros(len(target), target.dtype)
    identity[: len(R)] = 1
    return _sweep(R, None, judge, tol, Estimate(constraints.support, identity), patience)


def sweep_lasso(
    R: Array, penalty: Penalty, tol: float, start: Estimate | None = None, patience: int = 60
) -> Estimate | None:
    """`start` solves a nearby problem. A small error does not by itself show that K exists."""
    return _sweep(R, penalty, partial(assess, R=R, penalty=penalty), tol, start, patience)


def _sweep(
    R: Array,
    penalty: Penalty | None,
    judge: Callable[[Pattern, Array], _Result | None],
    tol: float,
    start: Estimate | None,
    patience: int,
) -> _Result | None:
    """Sweep until the error is below `tol`, or `patience` sweeps fail to cut the change to a third.

    If the sweeps crawl or break down, the result's error is above `tol`, or the result is None.
    """
    R = np.ascontiguousarray(R)
    hasty = _Sweeps(R, penalty, start, careful=0)
    if result := hasty.converge(judge, tol, patience):
        return result
    # Haste can cost W its definiteness, mostly at first. Later attempts start cold.
    for careful in (FIRST_FEW, np.inf) if hasty.done <= FIRST_FEW else (np.inf,):
        sweeps = _Sweeps(R, penalty, None if penalty else start, careful)
        if (result := sweeps.converge(judge, tol, patience)) or sweeps.done <= careful:
            break
    return result


class _Sweeps:
    """The first `careful` of them solve each row well, and move it no further than that."""

    def __init__(
        self, R: Array, penalty: Penalty | None, start: Estimate | None, careful: float
    ) -> None:
        self.R, self.careful, self.done, self.most_slack = R, careful, 0, np.inf
        if penalty:
            # If R is singular, W is definite only by about the penalty. A few rows show its size.
            some = penalty.block(np.s_[::16], np.s_[:])
            self.most_slack = float(some.min(where=some > 0, initial=np.inf)) / 3
        is_resolved = self.most_slack > 10 * SINGLE_UNTIL_CHANGE
        self.single = not careful and len(R) >= SINGLE_FROM_SIZE and is_resolved
        halved = np.dtype(np.complex64 if np.iscomplexobj(R) else np.float32)
        self.state = SweepState.near(start, R, penalty, halved if self.single else R.dtype)
        if careful:  # If R is singular, rows with few free entries must raise W's rank first.
            free = penalty.free().sum(axis=1) if penalty else self.state.counts
            self.state.order[:] = free.argsort(kind="stable")
        # The least variance of a variable given the others bounds the least eigenvalue of W.
        _, self.least_variance, self.member_count = sweep.compiled(
            tuple(self.state), 0, 0, 0.0, 0.0, 0.0
        )

    def converge(
        self, judge: Callable[[Pattern, Array], _Result | None], tol: float, patience: int
    ) -> _Result | None:
        """None if W or K is not definite."""
        changes, overshoot, assess_below = [0.2], 0.0, tol
        milestone, waited = np.inf, 0
        for _ in _rounds(len(self.R)):
            changes.append(change := self.advance(changes[-1], overshoot))
            if change == np.inf:
                return None
            milestone, waited = (change, 0) if change < milestone / 3 else (milestone, waited + 1)
            if waited == patience or (change < 1e-15 and not self.single):
                break
            rate = change / changes[-2]
            if self.done > 3 and self.done % 2 == 0:
                overshoot = _better_overshoot(overshoot, math.sqrt(change / changes[-3]))
            overshoot = max(overshoot, LEAST_OVERSHOOT) if self.done >= self.careful else 0.0
            expected = change * min(ERROR_SHARE / self.least_variance**2, MOST_ERROR_SHARE)
            unresolved = self.single and assess_below * self.least_variance < SINGLE_LEAST_ERROR
            stalled = self.single and waited > SINGLE_PATIENCE
            if unresolved or stalled:
                if change * min(rate, 1) < max(SINGLE_UNTIL_CHANGE, tol) or stalled:
                    assess_below, self.single, waited = tol, False, 0
                    self.state = self.state.refined()
            elif expected <= assess_below:
                if (current := judge(*self.state.precision())) and current.error <= tol:
                    return current
                # The certificate costs several sweeps, so a miss is used to aim the next one.
                assess_below = expected * (tol / current.error / 2 if current else 0.01)
                del current
        return judge(*self.state.precision())

    def advance(self, last_change: float, overshoot: float) -> float:
        """Sweep once, as accurately as the progress so far deserves, and return the change."""
        state, size = tuple(self.state), len(self.R)  # numba is slow to recognise a named tuple.
        rounding = SINGLE_ROUNDING if self.single else ROUNDING
        slack = min(last_change, self.least_variance, self.most_slack)
        slack = max(slack * (1 if self.done >= self.careful else 1e-4), 30 * rounding)
        demanding = overshoot > 0.25 or self.member_count > size**2 / 4
        tol, change = (DEMANDING_INNER_SHARE if demanding else INNER_SHARE) * slack, rounding
        self.done += 1
        step = 1 + ENTRIES_PER_CALL // size
        for first in range(0, size, step):
            last = min(first + step, size)
            moved, self.least_variance, self.member_count = sweep.compiled(
                state, first, last, tol, slack, overshoot
            )
            if (change := max(change, moved)) == np.inf:
                break
        return change


def _rounds(size: int) -> Iterator[int]:
    """A bar would slow a quick fit measurably, so the first sweeps have none."""
    yield from range(quick := 10**7 // size**2)
    yield from progress("Sweeping", iterable=count(), initial=quick)


def _better_overshoot(overshoot: float, rate: float) -> float:
    """A step towards Young's best over-relaxation, given the rate seen with the present one.

    Early rates are too hopeful, and the best is never above the rate, so aim between the two.
    """
    if not overshoot < rate < 1:
        return overshoot
    plain_rate = (rate + overshoot) ** 2 / (rate * (1 + overshoot) ** 2)
    best = 2 / (1 + math.sqrt(max(1 - plain_rate, 0))) - 1
    return min((best + rate) / 2, overshoot + 0.3, MOST_OVERSHOOT)
