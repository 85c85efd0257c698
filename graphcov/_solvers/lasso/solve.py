"""The graphical lasso on the correlation scale: split it up, and choose a method for each part.

| Method          | What needs it                                                             |
|-----------------|---------------------------------------------------------------------------|
| Column sweeps   | Every large problem, and so the whole benchmark                           |
| Proximal Newton | An indefinite R, which gives sweeps no start; a Gaussian kernel, on which |
|                 | they crawl; and small problems, which should not wait for a compiler      |
| Signs held      | Newton's last digits if K is large, as with few rows in mixed units       |

See the chapter "The graphical lasso".
"""

from itertools import pairwise

import numpy as np

from graphcov._core.arrays import Array, is_definite
from graphcov._core.compiled import Kernel
from graphcov._core.pattern import Pattern
from graphcov._solvers.lasso.newton import newton_lasso, unbounded
from graphcov._solvers.lasso.optimality import Estimate
from graphcov._solvers.lasso.penalty import Penalty, pair_penalty
from graphcov._solvers.lasso.sweeps import sweep_lasso
from graphcov.errors import NoEstimateError

# Up to the first number of variables, Newton's method takes under a millisecond. With up to the
# second connected, it ends before numba would load, and serves until hundreds of fits have run.
TINY_SIZE, SMALL_SIZE = 12, 30
# Copying out a component with this share of the variables costs more memory than it saves time.
NEARLY_ALL = 0.85
# Each solution has a fixed cost, so components go together up to this many variables.
BUNDLE_SIZE = 100


def solve_lasso(
    R: Array, penalty: Penalty, tol: float, start: Estimate | None = None
) -> tuple[Estimate, str]:
    """Minimise tr RK − log det K + Σ penalty_ij |K_ij|. Returns the result and the methods used.

    R has a unit diagonal. The caller sees whether `tol` was met.
    """
    p, parts = len(R), components(R, penalty)
    size = sum(map(len, parts))
    small = p <= TINY_SIZE or (size <= SMALL_SIZE and not Kernel.is_earned(size**2 / 2))
    if max(map(len, parts), default=0) > NEARLY_ALL * p:
        return _solve_whole(R, penalty, tol, start, small)
    parts, results, methods = parts if small else _bundled(parts), [], set()
    for part in parts:
        block = np.ix_(part, part)
        near = start and Estimate.of(start.precision[block], start.covariance[block])
        try:
            result, method = _solve_whole(R[block], penalty.among(part), tol, near, small)
        except NoEstimateError as failure:
            raise NoEstimateError(str(failure), part[np.array(failure.variables)]) from None
        results.append(result)
        methods.add(method)
    return _joined(parts, results, R), max(methods, key=len, default="closed form")


def _bundled(parts: list[Array]) -> list[Array]:
    bundles: list[Array] = []
    for part in sorted(parts, key=len):
        if bundles and len(bundles[-1]) + len(part) <= BUNDLE_SIZE:
            part = np.sort(np.concatenate([bundles.pop(), part]))
        bundles.append(part)
    return bundles


def _joined(parts: list[Array], results: list[Estimate], R: Array) -> Estimate:
    """The other variables are isolated."""
    diagonal, keys, entries = np.ones(len(R), R.dtype), [np.empty(0, np.int64)], [R[0, :0]]
    for part, result in zip(parts, results, strict=True):
        diagonal[part] = result.entries[: len(part)]
        keys.append(part[result.support.rows] * len(R) + part[result.support.cols])
        entries.append(result.entries[len(part) :])
    places, order = np.unique(np.concatenate(keys), return_index=True)
    return Estimate(
        Pattern(len(R), *np.divmod(places, len(R))),
        np.concatenate([diagonal, np.concatenate(entries)[order]]),
        error=max((result.error for result in results), default=0.0),
        log_det=sum(result.log_det for result in results),
    )


def components(R: Array, penalty: Penalty) -> list[Array]:
    """The solution's connected components, which are those of the pairs with |R| > penalty.

    Isolated variables are left out.
    """
    order, ends = _search.for_steps(R.size / 2)(R, *penalty)
    return [np.sort(order[begin:end]) for begin, end in pairwise(ends) if end - begin > 1]


@Kernel
def _search(R: Array, given: Array, scale: Array) -> tuple[Array, Array]:
    """The variables, a component after another. Only those not yet reached are ever compared."""
    order, ends = np.arange(len(R)), np.zeros(len(R) + 1, np.int64)
    count = reached = 0
    for place in range(len(R)):
        vertex, reached = order[place], max(reached, place + 1)
        for k in range(reached, len(R)):
            other = order[k]
            if abs(R[vertex, other]) > pair_penalty(given, scale, vertex, other):
                order[k], order[reached] = order[reached], other
                reached += 1
        if reached == place + 1:
            count += 1
            ends[count] = reached
    return order, ends[: count + 1]


def _solve_whole(
    R: Array, penalty: Penalty, tol: float, start: Estimate | None, small: bool
) -> tuple[Estimate, str]:
    # Newton's method costs more sweeps the larger the problem is, so wait longer before using it.
    swept = None if small else sweep_lasso(R, penalty, tol, start, patience=20 + len(R) // 2)
    # Where rounding in K's inverse is what stopped the sweeps, Newton's method can do no better.
    if swept and (swept.error <= tol or swept.entries.real.max() * np.finfo(float).eps > tol / 10):
        result, method = swept, "sweeps"
    else:
        result = newton_lasso(R, penalty.dense(), tol, swept or start)
        method = "sweeps, then Newton" if swept else "Newton"
    if result.error <= tol and not _exists(result, R, penalty):
        raise unbounded(result.precision)
    return result, method


def _exists(result: Estimate, R: Array, penalty: Penalty) -> bool:
    """Whether a definite matrix lies within the penalty of R: the error also shrinks if none does.

    One lies within the error of K⁻¹, entry by entry, and ‖K‖ bounds the eigenvalues of K. A
    semidefinite R always has one, once the pairs with no penalty are known to have an estimate.
    """
    norm = np.sqrt(result.support.trace_product(result.entries, result.entries))
    if len(R) * result.error * norm < 1:
        return True
    gap = result.covariance - R
    nearest = R + np.sign(gap) * np.minimum(abs(gap), penalty.dense())
    return is_definite(nearest) or is_definite(R + 1e-10 * np.eye(len(R)))
