"""One sweep of the graphical lasso over the rows of the covariance W.

Row j of W is replaced by bW, where b is the penalised regression of variable j on the others under
W. Everything is on the correlation scale, and may be real or complex, in single or double
precision. See the chapter "The graphical lasso".
"""

from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel, unsigned
from graphcov._solvers.lasso.regression import LANES, regress, subtract_four, subtract_product

# A pair whose gap |W − R| has reached this share of its penalty may be about to become an edge.
NEARLY_ACTIVE = 0.97
# A regression starts with its likely members, and more join it at most this often.
MOST_ENLARGEMENTS = 50
# Rows enough to fill a cache line of each column.
RUN = 16


class SweepState(NamedTuple):
    """Row j of K is (1, −b) over the residual's variance, so it is Hermitian only in the limit."""

    R: Array
    penalty: Array
    W: Array
    K: Array


@Kernel
def sweep(state: SweepState, start: int, stop: int, tol: float, slack: float, over: float) -> float:
    """Update the rows start … stop − 1. Returns the largest change, or ∞ if W is not definite.

    Each regression is solved to `tol`, and enlarged if a gap exceeds its penalty by `slack`. The
    columns are written a run at a time, since one alone would miss the cache at every entry.
    """
    R, penalty, W, K = state
    row, flags = np.empty(len(W), W.dtype), np.zeros(len(W) // 8 * 8 + 8, np.bool_)
    share, change = penalty.dtype.type(NEARLY_ACTIVE**2), penalty.dtype.type(0)
    for j in range(start, stop):
        first = j - (j - start) % RUN
        _mirror(W, j, first, j)
        for c in range(len(W)):
            near = _squared(W[j, c] - R[j, c]) >= share * penalty[j, c] * penalty[j, c]
            flags[c] = near | (K[j, c] != 0)
        for _ in range(MOST_ENLARGEMENTS):
            flags[j] = False
            members = _flagged(flags)
            for i in members:
                _mirror(W, i, first, j)
            members, b = _regress_row(W, R[j], penalty[j], K[j], K[j, j].real, members, tol)
            _combine_rows(W, members, b, row)
            row[j] = 1
            if not _flag_violators(row, R[j], penalty[j], members, slack, flags):
                break
        variance = 1.0
        for a, i in enumerate(members):
            variance -= (b[a] * row[i].conjugate()).real
        if not variance > 0:
            return np.inf
        for a, i in enumerate(members):
            K[j, i] = -b[a] / variance
        K[j, j], change = 1 / variance, _largest_change(row, W[j], change)
        _overwrite(W[j], row, R[j], penalty[j], members, over)
        for i in range(first, j):
            W[i, j] = W[j, i].conjugate()
        if j + 1 == min(first + RUN, stop):
            for i in range(len(W)):
                _mirror(W, i, first, j + 1)
    return np.sqrt(change)


@Kernel
def _regress_row(
    W: Array, r: Array, penalty: Array, k: Array, pivot: float, members: Array, tol: float
) -> tuple[Array, Array]:
    """The members that stay, and their slopes b, which start from the row k = −pivot × b."""
    size, kept = len(members), 0
    padded = -(-size // LANES) * LANES
    gram, weights = np.empty((padded + 2, padded), W.dtype), np.zeros(padded, penalty.dtype)
    gram[size:] = 0
    residual, b = gram[padded], gram[padded + 1]
    for a, i in enumerate(members):
        residual[a], weights[a], b[a] = r[i], penalty[i], -k[i] / pivot
        for c in range(LANES):
            gram[a, unsigned(padded - LANES + c)] = 0
        for c in range(size):
            gram[a, c] = W[i, members[c]]
    subtract_product(gram, b, residual)
    regress(gram[:padded], residual, weights, b, tol)
    for a, i in enumerate(members):
        k[i], members[kept], b[kept] = -b[a] * pivot, i, b[a]
        kept += b[a] != 0
    return members[:kept], b[:kept]


@Kernel
def _combine_rows(W: Array, members: Array, b: Array, row: Array) -> None:
    row[:] = 0
    for a in range(len(b) % 4):
        i, slope = members[a], b[a]
        for c in range(len(row)):
            row[c] += slope * W[i, c]
    for a in range(len(b) % 4, len(b), 4):
        rows = members[a], members[a + 1], members[a + 2], members[a + 3]
        subtract_four(row, W, rows, (-b[a], -b[a + 1], -b[a + 2], -b[a + 3]))


@Kernel
def _flag_violators(
    row: Array, r: Array, penalty: Array, members: Array, slack: float, flags: Array
) -> bool:
    """Flag the members and the others whose gap exceeds its penalty by `slack`, if there are any.

    One new member often cures many, so only the worst join: at most 32 more than twice the members.
    """
    margin, is_any, found = penalty.dtype.type(slack), False, 0
    for c in range(len(row)):
        is_any |= _squared(row[c] - r[c]) > (penalty[c] + margin) * (penalty[c] + margin)
    for attempt in range(60 if is_any else 0):  # A search for the margin that admits so many.
        found = 0
        for c in range(len(row)):
            flags[c] = _squared(row[c] - r[c]) > (penalty[c] + margin) * (penalty[c] + margin)
            found += flags[c]
        for i in members:
            found, flags[i] = found - flags[i], True
        if found <= 32 + 2 * len(members) and (found or not attempt):
            break
        margin *= penalty.dtype.type(1.5 if found else 0.9)
    return found > 0


@Kernel
def _overwrite(
    old: Array, new: Array, r: Array, penalty: Array, members: Array, over: float
) -> None:
    """Entries off the graph move further by the share `over`, where their penalties allow."""
    further = penalty.dtype.type(over)
    for i in members:
        old[i] = new[i]
    for c in range(len(old)):
        beyond = new[c] + further * (new[c] - old[c])
        old[c] = beyond if _squared(beyond - r[c]) <= penalty[c] * penalty[c] else new[c]


@Kernel
def _largest_change(new: Array, old: Array, so_far: float) -> float:
    """Squared. Looking for a larger one uses vector instructions, and a maximum does not."""
    larger = False
    for c in range(len(new)):
        larger |= _squared(new[c] - old[c]) > so_far
    for c in range(len(new) if larger else 0):
        so_far = max(so_far, _squared(new[c] - old[c]))
    return so_far


@Kernel
def _flagged(flags: Array) -> Array:
    """The places of the true flags. Most are false, so eight are tested at once.

    A place is always written, and kept only if its flag is true, which spares a branch.
    """
    places, words, count, found = np.empty(len(flags), np.uint32), flags.view(np.uint64), 0, 0
    listed = np.empty(len(words), np.uint32)
    for word in range(len(words)):
        listed[unsigned(found)] = 8 * word
        found += words[word] != 0
    for start in listed[:found]:
        for c in range(8):
            places[unsigned(count)] = start + c
            count += flags[unsigned(start + c)]
    return places[:count]


@Kernel
def _mirror(W: Array, i: int, first: int, last: int) -> None:
    """Bring row i up to date with the rows first … last − 1."""
    for c in range(unsigned(first), unsigned(last)):
        W[i, c] = W[c, i].conjugate()


@Kernel
def _squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag
