"""Column sweeps on the covariance, for the graphical lasso and for dense known graphs.

Both minimise tr RK − log det K + Σ penalty_ij |K_ij| for a correlation matrix R. A penalty of
zero leaves an entry free, as on the diagonal, and an infinite one makes it absent.
"""

from collections import deque

import numpy as np

from graphcov._arrays import Array
from graphcov._progress import progress
from graphcov._solvers.subgradient import Iterate, better, certify, definite_inverse
from graphcov._solvers.sweep_kernels import sweep

# Single precision halves the traffic to memory, which matters once W outgrows the cache.
SINGLE_FROM_SIZE = 300
SINGLE_UNTIL_CHANGE = 2e-5
# Each regression is solved to this share of the last sweep's change.
INNER_SHARE = 0.03
SLOW_RATE = 0.5
REMEMBERED_SWEEPS = 6


def sweep_graph(R: Array, mask: Array, tol: float) -> Iterate | None:
    """Dempster's estimate for the graph whose edges and diagonal are True in `mask`.

    Returns (K, K⁻¹, error). If the sweeps crawl or break down, the error is above `tol`, or the
    result is None. A small error does not by itself show that the estimate exists.
    """
    return sweep_lasso(R, np.where(mask, 0.0, np.inf), tol, patience=10)


def sweep_lasso(
    R: Array, penalty: Array, tol: float, start: Iterate | None = None, patience: int = 60
) -> Iterate | None:
    """Sweep until the error is below `tol`, or `patience` sweeps fail to cut the change to a third.

    `start` is the solution of a nearby problem. The result is as for `sweep_graph`.
    """
    best = None
    # Haste can cost W its definiteness. The second attempt starts cold, and solves each row well.
    for hasty in (True, False):
        state = _Sweeps(R, penalty, start if hasty else None, hasty)
        best = better(best, _converge(state, tol, patience))
        if not state.broken:
            break
    return best


def feasible_start(R: Array, penalty: Array, towards: Array | None = None) -> Array:
    """R moved towards a definite matrix, I by default, as far as the positive penalties allow.

    If every pair is penalised, the result is definite whenever R is semidefinite.
    """
    gap = -R if towards is None else towards - R
    np.fill_diagonal(gap, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        room = penalty / np.abs(gap)
    share = np.fmin.reduce(room, axis=None, initial=1.0)
    gap *= share
    gap += R
    return gap


class _Sweeps:
    """The covariance W and each variable's regression on the others, between sweeps."""

    def __init__(self, R: Array, penalty: Array, start: Iterate | None, hasty: bool) -> None:
        p = len(R)
        self.R, self.penalty = np.ascontiguousarray(R), np.ascontiguousarray(penalty)
        self.hasty, self.broken = hasty, False
        self.variances = np.ones(p)
        self.W = feasible_start(self.R, self.penalty, start.covariance if start else None)
        self.regressions = np.zeros(p + 1, np.int64), np.empty(0, np.uint32), np.empty(0, R.dtype)
        if start:
            rows, columns = np.nonzero((start.precision != 0) & ~np.eye(p, dtype=bool))
            values = -start.precision[rows, columns] / start.precision[rows, rows].real
            self.regressions = np.searchsorted(rows, np.arange(p + 1)), columns, values
        self.set_precision(single=hasty and p >= SINGLE_FROM_SIZE)

    def set_precision(self, single: bool) -> None:
        p, self.single = len(self.R), single
        dtype = self.R.dtype
        if single:
            dtype = np.dtype(np.complex64 if np.iscomplexobj(self.R) else np.float32)
        self.W = np.ascontiguousarray(self.W, dtype)
        self.problem = (
            self.R.astype(dtype, copy=False),
            self.penalty.astype(np.finfo(dtype).dtype, copy=False),
        )
        # Room for the complete graph: the system supplies only the pages that are written.
        self.scratch = np.empty((2, p * (p + 8)), dtype)
        starts, columns, values = self.regressions
        self.regressions, self.spare = (
            (starts.copy(), np.empty(p * p, np.uint32), np.empty(p * p, dtype)) for _ in range(2)
        )
        self.regressions[1][: starts[-1]] = columns[: starts[-1]]
        self.regressions[2][: starts[-1]] = values[: starts[-1]]

    def advance(self, last_change: float) -> float:
        """Sweep once, as accurately as the progress so far deserves, and return the change."""
        scale = min(last_change, self.variances.min()) * (1 if self.hasty else 1e-4)
        scale = max(scale, 100 * float(np.finfo(self.W.dtype).eps))
        change = sweep.compiled(
            self.W,
            *self.problem,
            self.regressions,
            self.spare,
            self.variances,
            self.scratch,
            INNER_SHARE * scale,
            scale,
        )
        self.broken = not np.isfinite(change)
        if not self.broken:
            self.regressions, self.spare = self.spare, self.regressions
        return change

    def certified(self) -> Iterate | None:
        """K has K_jj = 1/variance_j and K_ji = −b_i K_jj; rows j and i each give half of K_ji."""
        starts, columns, values = self.regressions
        rows = np.repeat(np.arange(len(self.R)), np.diff(starts))
        columns, halves = columns[: len(rows)], -0.5 * values[: len(rows)] / self.variances[rows]
        K = np.diag((1 / self.variances).astype(self.R.dtype))
        K[rows, columns] = halves
        K[columns, rows] += halves.conj()
        return certify(K, self.R, self.penalty)


def _converge(state: _Sweeps, tol: float, patience: int) -> Iterate | None:
    best = None
    change, certify_below = 0.05, tol
    milestone, waited = np.inf, 0
    history: deque[tuple[Array, Array]] = deque(maxlen=REMEMBERED_SWEEPS)
    slow = False
    with progress("Sweeping", unit=" sweeps") as bar:
        while waited < patience:
            before = state.W.copy() if slow else None
            last, change = change, state.advance(change)
            bar.update()
            if state.broken:
                return best
            milestone, waited = (change, 0) if change < milestone / 3 else (milestone, waited + 1)
            if state.single:
                if change < max(SINGLE_UNTIL_CHANGE, tol) or waited > 5:
                    state.set_precision(single=False)
                    history.clear()
                    continue
            elif change <= certify_below:
                # The certificate costs several sweeps, so a miss is used to aim the next one.
                current = state.certified()
                best = better(best, current)
                if (current and current.error <= tol) or change < 1e-15:
                    return best
                certify_below = change * (0.5 * tol / current.error if current else 0.01)
            if before is not None:
                history.append((state.W.copy(), state.W - before))
                state.W = _extrapolate(history)
            slow = slow or (bar.n > 3 and change > SLOW_RATE * last)
    return better(best, state.certified())


def _extrapolate(history: deque[tuple[Array, Array]]) -> Array:
    """Anderson's acceleration: the mean of recent sweeps whose weights make the change least."""
    latest = history[-1][0]
    if len(history) < REMEMBERED_SWEEPS:
        return latest.copy()
    products = np.array([[np.vdot(a, b).real for _, a in history] for _, b in history], float)
    products += (1e-10 * products.trace() + 1e-300) * np.eye(len(history))
    weights = np.linalg.solve(products, np.ones(len(history)))
    mixed = latest.copy()
    for weight, (W, _) in zip(weights / weights.sum(), history, strict=True):
        mixed += float(weight) * (W - latest)
    history.clear()
    return latest if definite_inverse(mixed) is None else mixed
