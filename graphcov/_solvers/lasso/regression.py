"""One variable's penalised regression on a few others, from their covariance G.

It minimises ½ bGbᴴ − Re rbᴴ + Σ penalty_a |b_a| over the row b, and keeps `residual` = r − bG. G
has a unit diagonal, and zeros pad everything to a multiple of `LANES`. See the chapter "The
graphical lasso".
"""

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel, unsigned

# The numbers in one of the processor's vectors.
LANES = 8
# If a pass leaves more than this share of the last one's move, conjugate gradients take a turn.
SLOW, MOST_PASSES = 0.35, 100
# A direct solution costs about as many of their steps as there are coefficients beyond this.
FEW = 16


@Kernel
def regress(gram: Array, residual: Array, penalty: Array, b: Array, tol: float) -> None:
    """Improve b until no coefficient moves by more than `tol`."""
    before = np.inf
    for _ in range(MOST_PASSES):
        longest = _descend(gram, residual, penalty, b)
        if not longest > tol:
            return
        if longest > SLOW * before:
            _conjugate_gradients(gram, residual, penalty, b, tol)
        before = longest


@Kernel
def subtract_product(gram: Array, b: Array, target: Array) -> None:
    """Take bG from the target."""
    for a in range(0, len(b), 4):
        subtract_four(target, gram, (a, a + 1, a + 2, a + 3), (b[a], b[a + 1], b[a + 2], b[a + 3]))


@Kernel
def subtract_four(target: Array, matrix: Array, rows: tuple, multiples: tuple) -> None:
    """Multiples of four rows at once, so that the target is written less often."""
    g0, g1, g2, g3 = matrix[rows[0]], matrix[rows[1]], matrix[rows[2]], matrix[rows[3]]
    m0, m1, m2, m3 = multiples
    for c in range(len(target)):
        target[c] -= m0 * g0[c] + m1 * g1[c] + m2 * g2[c] + m3 * g3[c]


@Kernel
def _descend(gram: Array, residual: Array, penalty: Array, b: Array) -> float:
    """One pass of coordinate descent. Each move waits for the last, so they go four at a time."""
    longest = penalty.dtype.type(0)
    for a in range(0, len(b), 4):
        g0, g1, g2 = gram[a], gram[a + 1], gram[a + 2]
        m0 = _move(b, penalty, a, residual[a])
        m1 = _move(b, penalty, a + 1, residual[a + 1] - m0 * g0[a + 1])
        m2 = _move(b, penalty, a + 2, residual[a + 2] - m0 * g0[a + 2] - m1 * g1[a + 2])
        left = residual[a + 3] - m0 * g0[a + 3] - m1 * g1[a + 3] - m2 * g2[a + 3]
        m3 = _move(b, penalty, a + 3, left)
        longest = max(longest, abs(m0), abs(m1), abs(m2), abs(m3))
        subtract_four(residual, gram, (a, a + 1, a + 2, a + 3), (m0, m1, m2, m3))
    return longest


@Kernel
def _move(b: Array, penalty: Array, a: int, residual: complex) -> complex:
    """Set b[a] by soft thresholding, and return the change."""
    old, threshold = b[unsigned(a)], penalty[unsigned(a)]
    free = old + residual
    if b.itemsize == penalty.itemsize:  # A real number needs no division, and no branch.
        b[unsigned(a)] = free - min(max(free.real, -threshold), threshold)
    else:
        b[unsigned(a)] = free - threshold * (free / abs(free)) if abs(free) > threshold else 0
    return b[unsigned(a)] - old


@Kernel
def _conjugate_gradients(
    gram: Array, residual: Array, penalty: Array, b: Array, tol: float
) -> None:
    """With the signs held the objective is quadratic. A coefficient that reaches 0 stays there.

    Once the steps have cost as much as a direct solution, each takes that in place of its own.
    """
    work, zero = np.zeros((4, len(b)), b.dtype), penalty.dtype.type(0)
    signs, descent, direction, image = work[0], work[1], work[2], work[3]
    norm = penalty.dtype.type(np.inf)
    for a in range(len(b)):
        signs[a] = b[a] / abs(b[a]) if penalty[a] > 0 and b[a] != 0 else 0
    for step in range(2 * len(b)):
        before, norm, is_direct = norm, zero, step >= len(b) - FEW
        for a in range(len(b)):
            held = signs[a] * ((residual[a] * signs[a].conjugate()).real - penalty[a])
            descent[a] = residual[a] if penalty[a] == 0 else held if signs[a] != 0 else zero
            norm += (descent[a] * descent[a].conjugate()).real
        if not norm > tol**2:
            return
        for a in range(len(b)):
            direction[a], image[a] = descent[a] + norm / before * direction[a], zero
        if is_direct:
            _solve_along(gram, descent, direction)
        subtract_product(gram, direction, image)
        slope, curvature, blocking, is_blocked = zero, zero, -1, False
        for a in range(len(b)):
            slope += (descent[a] * direction[a].conjugate()).real
            curvature -= (image[a] * direction[a].conjugate()).real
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
            residual[a] += length * image[a]
        if blocking >= 0:
            b[blocking] = direction[blocking] = signs[blocking] = 0
        elif is_direct:
            return


@Kernel
def _solve_along(gram: Array, descent: Array, direction: Array) -> None:
    """The best step whose entries are real multiples of those of `descent`, by elimination."""
    moving = np.flatnonzero(descent)
    size, matrix, x = len(moving), np.empty((len(moving), len(moving))), np.empty(len(moving))
    for a, i in enumerate(moving):
        x[a] = abs(descent[i]) ** 2
        for c in range(a + 1):
            total = (descent[i] * gram[i, moving[c]] * descent[moving[c]].conjugate()).real
            for t in range(c):
                total -= matrix[a, t] * matrix[c, t]
            matrix[a, c] = total / matrix[c, c] if c < a else np.sqrt(total)
        for t in range(a):
            x[a] -= matrix[a, t] * x[t]
        x[a] /= matrix[a, a]
    direction[:] = 0
    for a in range(size - 1, -1, -1):
        x[a] /= matrix[a, a]
        direction[moving[a]] = x[a] * descent[moving[a]]
        for t in range(a):
            x[t] -= x[a] * matrix[a, t]
