"""Column sweeps on the covariance, for the graphical lasso and for dense known graphs.

Both minimise tr RK − log det K + Σ penalty_ij |K_ij| for a correlation matrix R. A penalty of
zero leaves an entry free, as on the diagonal, and an infinite one makes it absent. The shares below
come from trials, and affect only the speed. See the chapter "The graphical lasso".
"""

from itertools import count

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.pattern import Pattern
from graphcov._core.progress import progress
from graphcov._solvers.lasso.optimality import Estimate, assess
from graphcov._solvers.lasso.sweep_kernels import RUN, SweepState, sweep

# The peak in p × p matrices: S, R, the penalties, W, K or its inverse, and a start's own.
WORKING_COPIES = 7
# Single precision halves the traffic to memory, which matters once W outgrows the cache. It
# resolves changes down to the second number, and well-conditioned errors down to the third.
SINGLE_FROM_SIZE, SINGLE_UNTIL_CHANGE, SINGLE_LEAST_ERROR = 300, 3e-6, 4e-7
# If this many sweeps make little progress, its rounding may be the cause.
SINGLE_PATIENCE = 8
# Each regression is solved to the first share of the last sweep's change; or to the second if the
# sweeps are slow or the graph is dense, since a short move then hides a long way to go.
INNER_SHARE, DEMANDING_INNER_SHARE = 0.03, 0.007
# A little over-relaxation always helps, and much can cost W its definiteness.
LEAST_OVERSHOOT, MOST_OVERSHOOT = 0.1, 0.85
# One call of the kernel updates about this many entries: few enough to hear Ctrl-C.
ENTRIES_PER_CALL = 30_000


def sweep_graph(R: Array, mask: Array, tol: float) -> Estimate | None:
    """Dempster's estimate for the graph in `mask`. L-BFGS stands by, so patience is short."""
    return sweep_lasso(R, np.where(mask, 0.0, np.inf), tol, patience=10)


def sweep_lasso(
    R: Array, penalty: Array, tol: float, start: Estimate | None = None, patience: int = 60
) -> Estimate | None:
    """Sweep until the error is below `tol`, or `patience` sweeps fail to cut the change to a third.

    `start` solves a nearby problem. If the sweeps crawl or break down, the result's error is above
    `tol`, or the result is None. A small error does not by itself show that the estimate exists.
    """
    R, penalty = np.ascontiguousarray(R), np.ascontiguousarray(penalty)
    # Haste can cost W its definiteness. The second attempt starts cold, and solves each row well.
    hasty = _Sweeps(R, penalty, start, hasty=True).converge(tol, patience)
    return hasty or _Sweeps(R, penalty, None, hasty=False).converge(tol, patience)


def starting_covariance(R: Array, penalty: Array, towards: Array | None = None) -> Array:
    """R moved towards a definite matrix, I by default, as far as the penalties allow.

    `towards` must agree with R on the free entries. If R is semidefinite and the share moved is
    not zero, the result is definite.
    """
    gap = -R if towards is None else np.where(penalty > 0, towards - R, 0)
    np.fill_diagonal(gap, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        room = np.abs(gap)
        np.divide(penalty, room, out=room)
    gap *= np.fmin.reduce(room, axis=None, initial=1.0)
    gap += R
    return gap


class _Sweeps:
    def __init__(self, R: Array, penalty: Array, start: Estimate | None, hasty: bool) -> None:
        self.R, self.penalty, self.hasty = R, penalty, hasty
        self.single = hasty and len(R) >= SINGLE_FROM_SIZE
        p, real = len(R), np.float32 if self.single else np.float64
        dtype = np.result_type(real, 1j if np.iscomplexobj(R) else 1.0)
        R, penalty = R.astype(dtype, copy=False), penalty.astype(real, copy=False)
        W = starting_covariance(R, penalty, start.covariance.astype(dtype) if start else None)
        K = start.support.dense(start.entries.astype(dtype)) if start else np.identity(p, dtype)
        self.state = SweepState(R, penalty, np.ascontiguousarray(W), K)
        # If R is singular, W is definite only by about the penalty. A few rows show its size.
        self.most_slack = penalty[::RUN].min(where=penalty[::RUN] > 0, initial=np.inf) / 3

    def to_double(self) -> None:
        """In an order that never holds much in both precisions."""
        support, entries = self.take_precision()
        self.state = self.state._replace(R=self.R, penalty=self.penalty)
        self.state = self.state._replace(W=self.state.W.astype(self.R.dtype))
        self.state, self.single = self.state._replace(K=support.dense(entries)), False

    def converge(self, tol: float, patience: int) -> Estimate | None:
        """None if W or K is not definite."""
        changes, overshoot, assess_below = [0.05], 0.0, tol
        milestone, waited = np.inf, 0
        # A bar would slow a small fit measurably.
        for _ in progress("Sweeping", iterable=count()) if len(self.R) > 200 else count():
            changes.append(change := self.advance(changes[-1], overshoot))
            if change == np.inf:
                return None
            milestone, waited = (change, 0) if change < milestone / 3 else (milestone, waited + 1)
            if waited == patience or (change < 1e-15 and not self.single):
                break
            rate = change / changes[-2]
            if len(changes) > 4 and len(changes) % 2:
                overshoot = _better_overshoot(overshoot, np.sqrt(change / changes[-3]))
            overshoot = max(overshoot, LEAST_OVERSHOOT) if self.hasty else 0.0
            # The error is about the next sweep's change, if only to take back this one's overshoot.
            expected = change * min(max(2 * rate, 1.3 * overshoot), 1)
            unresolved = self.single and assess_below * self.least_variance() < SINGLE_LEAST_ERROR
            stalled = self.single and waited > SINGLE_PATIENCE
            if unresolved or stalled:
                if change * min(rate, 1) < max(SINGLE_UNTIL_CHANGE, tol) or stalled:
                    assess_below = tol
                    self.to_double()
            elif expected <= assess_below:
                if (current := self.assessed(tol)) and current.error <= tol:
                    return current
                # The certificate costs several sweeps, so a miss is used to aim the next one.
                assess_below = expected * (tol / current.error / 2 if current else 0.01)
                del current
        return self.assessed()

    def advance(self, last_change: float, overshoot: float) -> float:
        """Sweep once, as accurately as the progress so far deserves, and return the change."""
        state, size = tuple(self.state), len(self.R)  # numba is slow to recognise a named tuple.
        rounding = float(np.finfo(self.state.W.dtype).eps)
        slack = min(last_change, self.least_variance(), self.most_slack)
        slack = max(slack * (1 if self.hasty else 1e-4), 30 * rounding)
        sample = self.state.K[::RUN]
        demanding = overshoot > 0.25 or np.count_nonzero(sample != 0) > sample.size / 4
        tol, change = (DEMANDING_INNER_SHARE if demanding else INNER_SHARE) * slack, rounding
        step = RUN * (1 + ENTRIES_PER_CALL // (RUN * size))
        for first in range(0, size, step):
            if change < np.inf:
                last = min(first + step, size)
                change = max(change, sweep.compiled(state, first, last, tol, slack, overshoot))
        return change

    def least_variance(self) -> float:
        """Of a variable given the others. It bounds the least eigenvalue of W."""
        return 1 / float(self.state.K.diagonal().real.max())

    def take_precision(self) -> tuple[Pattern, Array]:
        """Rows i and j each give half of K_ij. The dense K goes, to make room."""
        K = self.state.K
        self.state = self.state._replace(K=K[:0].copy())
        is_edge = K != 0
        support = Pattern.from_mask(is_edge | is_edge.T)
        rows, cols = support.positions
        return support, (K[rows, cols].astype(self.R.dtype) + K[cols, rows].conj()) / 2

    def assessed(self, tol: float = np.inf) -> Estimate | None:
        """The sweeps can go on only if this misses `tol`."""
        support, entries = self.take_precision()
        result = assess(support, entries, self.R, self.penalty)
        if not (result and result.error <= tol):
            self.state = self.state._replace(K=support.dense(entries.astype(self.state.W.dtype)))
        return result


def _better_overshoot(overshoot: float, rate: float) -> float:
    """A step towards Young's best over-relaxation, given the rate seen with the present one."""
    if not overshoot < rate < 1:
        return overshoot
    plain_rate = (rate + overshoot) ** 2 / (rate * (1 + overshoot) ** 2)
    best = 2 / (1 + np.sqrt(max(1 - plain_rate, 0))) - 1
    return float(min(best, overshoot + 0.2, MOST_OVERSHOOT))
