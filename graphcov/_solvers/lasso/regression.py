"""One variable's penalised regression on a few others, from their covariance G.

It minimises ½ bGbᴴ − Re rbᴴ + Σ penalty_a |b_a| over the row b, and keeps `residual` = r − bG. G
has a unit diagonal. The regressors are at `places` in it, and come in fours. See the chapter "The
graphical lasso".
"""

from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel, Step, unsigned
from graphcov._solvers.row_products import subtract_four, subtract_product
from graphcov._solvers.small_factors import extend, invert_column

# The bytes in a cache line, and in the widest of a processor's vectors.
LINE = 64
# If a pass leaves more than this share of the last one's move, conjugate gradients take a turn.
SLOW, MOST_PASSES = 0.5, 100
# A direct solution costs about as many of their steps as there are coefficients beyond this.
FEW = 16


class Work(NamedTuple):
    """Room for conjugate gradients and for a direct solution."""

    vectors: Array  # four rows like G's
    moving: Array
    row: Array
    factors: Array


@Kernel
def lined_up(rows: int, width: int, dtype: np.dtype) -> Array:
    """An empty matrix that starts a cache line, since a vector across two takes twice as long."""
    room = np.empty(rows * width + LINE, dtype)
    first = -np.int64(room.ctypes.data) % LINE // room.itemsize
    return room[first : first + rows * width].reshape(rows, width)


@Step
def modulus(z: complex) -> float:
    """For a complex number the built-in guards against overflow, which is slow."""
    return np.sqrt(z.real * z.real + z.imag * z.imag) if isinstance(z, complex) else abs(z)


@Step
def regress(
    G: Array, places: Array, residual: Array, penalty: Array, b: Array, tol: float, work: Work
) -> None:
    """Improve b until no coefficient moves by more than `tol`. `residual` starts as r."""
    subtract_product(G, places, b, residual)
    before, shrinks = np.inf, False
    for a in range(len(places)):
        shrinks |= penalty[a] > 0
    for _ in range(MOST_PASSES):
        longest = _descend(G, places, residual, penalty, shrinks, b)
        if not longest > tol:
            return
        if longest > SLOW * before:
            _conjugate_gradients(G, places, residual, penalty, b, tol, work)
        before = longest


@Step
def _descend(
    G: Array, places: Array, residual: Array, penalty: Array, shrinks: bool, b: Array
) -> float:
    """One pass of coordinate descent. Each move waits for the last, so they go four at a time."""
    longest = penalty.dtype.type(0)
    for four in range(len(places) // 4):
        a = 4 * four
        i0, i1, i2, i3 = rows = places[a], places[a + 1], places[a + 2], places[a + 3]
        m0 = _move(b, penalty, shrinks, a, residual[i0])
        m1 = _move(b, penalty, shrinks, a + 1, residual[i1] - m0 * G[i0, i1])
        m2 = _move(b, penalty, shrinks, a + 2, residual[i2] - m0 * G[i0, i2] - m1 * G[i1, i2])
        left = residual[i3] - m0 * G[i0, i3] - m1 * G[i1, i3] - m2 * G[i2, i3]
        m3 = _move(b, penalty, shrinks, a + 3, left)
        longest = max(longest, abs(m0), abs(m1), abs(m2), abs(m3))
        subtract_four(residual, G, rows, (m0, m1, m2, m3))
    return longest


@Step
def _move(b: Array, penalty: Array, shrinks: bool, a: int, residual: complex) -> complex:
    """Set b[a] by soft thresholding, and return the change."""
    old, threshold = b[unsigned(a)], penalty[unsigned(a)]
    if not shrinks:  # The next move then has less to wait for.
        move = residual
    elif b.itemsize == penalty.itemsize:  # A real number needs no division, and no branch.
        move = min(max(-old.real, residual.real - threshold), residual.real + threshold)
    else:
        free = old + residual
        move = residual - threshold * (free / abs(free)) if abs(free) > threshold else -old
    b[unsigned(a)] = old + move
    return move


@Step
def _conjugate_gradients(
    G: Array, places: Array, residual: Array, penalty: Array, b: Array, tol: float, work: Work
) -> None:
    """With the signs held the objective is quadratic. A coefficient that reaches 0 stays there.

    Once the steps have cost as much as a direct solution, each takes that in place of its own.
    """
    b, zero = b[: len(places)], penalty.dtype.type(0)
    signs, descent = work.vectors[0], work.vectors[1]
    direction, image = work.vectors[2], work.vectors[3, : len(residual)]
    norm = penalty.dtype.type(np.inf)
    for a in range(len(b)):
        signs[a] = b[a] / abs(b[a]) if penalty[a] > 0 and b[a] != 0 else 0
        direction[a] = 0
    for step in range(2 * len(b)):
        before, norm, is_direct = norm, zero, step >= len(b) - FEW
        for a in range(len(b)):
            descent[a] = residual[places[a]]
        for a, pull in enumerate(descent[: len(b)]):
            held = signs[a] * ((pull * signs[a].conjugate()).real - penalty[a])
            descent[a] = pull if penalty[a] == 0 else held if signs[a] != 0 else zero
            norm += (descent[a] * descent[a].conjugate()).real
        if not norm > tol**2:
            return
        for a in range(len(b)):
            direction[a] = descent[a] + norm / before * direction[a]
        if is_direct:
            for a, pull in enumerate(descent[: len(b)]):
                # G's diagonal is zero where the regressors are only made up to four.
                free = pull / modulus(pull) if pull != 0 else G[places[a], places[a]]
                direction[a] = signs[a] if penalty[a] > 0 else free
            _solve_along(G, places, descent, direction, work)
        image[:] = 0
        subtract_product(G, places, direction, image)
        slope, curvature, blocking, is_blocked = zero, zero, -1, False
        for a in range(len(b)):
            slope += (descent[a] * direction[a].conjugate()).real
            curvature -= (image[places[a]] * direction[a].conjugate()).real
        length = slope / curvature
        if not 0 < length < np.inf:
            return
        for a in range(len(b)):
            is_blocked |= ((b[a] + length * direction[a]) * signs[a].conjugate()).real < 0
        for a in range(len(b) if is_blocked else 0):
            inward = -(direction[a] * signs[a].conjugate()).real
            if inward * length > abs(b[a]):
                length, blocking = abs(b[a]) / inward, a
        for a in range(len(b)):
            b[a] += length * direction[a]
        for c in range(len(residual)):
            residual[c] += length * image[c]
        if blocking >= 0:
            b[blocking] = direction[blocking] = signs[blocking] = 0
        elif is_direct:
            return


@Step
def _solve_along(G: Array, places: Array, descent: Array, direction: Array, work: Work) -> None:
    """Multiply each entry of `direction` by the real number that makes the best step.

    The multiples are the slopes of a regression, for a response that is put first.
    """
    moving, v, size = work.moving, work.row, 1
    for a in range(len(places)):
        moving[unsigned(size)] = a
        size += direction[a] != 0
    for i in range(size - 1, 0, -1):
        a = moving[unsigned(i)]
        for k in range(unsigned(i), unsigned(size)):
            c = moving[k]
            v[k] = (direction[a] * G[places[a], places[c]] * direction[c].conjugate()).real
        if not extend(work.factors, 0, size, i, v) > 0:
            direction[:] = 0
            return
    for k in range(unsigned(1), unsigned(size)):
        v[k] = (descent[moving[k]] * direction[moving[k]].conjugate()).real
    extend(work.factors, 0, size, 0, v)
    invert_column(work.factors, 0, size, 0, v)
    for k in range(unsigned(1), unsigned(size)):
        direction[moving[k]] *= -v[k]
