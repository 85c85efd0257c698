"""One sweep of the graphical lasso over the rows of the covariance W.

Row j of W is replaced by bW, where b is the penalised regression of variable j on the others under
W. The *gap* is the row of R less that of W, and its *limit* is the penalty, or ∞ for a member of
the regression. Everything is on the correlation scale, and may be real or complex, in single or
double precision. See the chapter "The graphical lasso".
"""

from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel, Step, unsigned
from graphcov._solvers.lasso.penalty import pair_penalty
from graphcov._solvers.lasso.regression import LINE, Work, lined_up, modulus, regress
from graphcov._solvers.lasso.sweep_state import SweepState
from graphcov._solvers.row_products import subtract_product

# A pair whose gap has reached this share of its penalty may be about to become an edge.
NEARLY_ACTIVE = 0.97
# A regression starts with its likely members, and more join it at most this often.
MOST_ENLARGEMENTS = 50
# Rows of W no longer than this take less time to update whole than their members take to pick out.
SHORT_ROW = 128


class _Row(NamedTuple):
    """Room for one regression. The first four go by member, and the others by variable."""

    places: Array  # 0, 1, 2, …
    members: Array
    b: Array
    weights: Array  # the members' penalties
    r: Array
    gap: Array
    old_gap: Array
    limit: Array
    flags: Array
    work: Work


@Kernel
def sweep(state: SweepState, start: int, stop: int, tol: float, slack: float, over: float) -> tuple:
    """Update a run of rows in the order. Returns the largest change, or ∞ if W is not definite;
    then the least variance, and the number of slopes.

    Each regression is solved to `tol`, and enlarged if a gap exceeds its penalty by `slack`.
    Entries off the graph move further by the share `over`, where their penalties allow.
    """
    state = SweepState(*state)
    p, numbers, reals = len(state.R), state.W.dtype, state.W.real.dtype
    by_member = np.empty(p + 4, np.uint32), np.empty(p + 4, numbers), np.empty(p + 4, reals)
    flags, change = np.zeros(p // 8 * 8 + 8, np.bool_), reals.type(0)
    places = np.arange(p + 4, dtype=np.uint32)
    r, old_gap, limit = np.empty(p, numbers), np.empty(p, numbers), np.full(p, np.inf, reals)
    vectors = lined_up(4, state.W.shape[1] + LINE, numbers)
    work = Work(vectors, np.empty(p + 4, np.uint32), np.zeros(p + 4), state.factors)
    row = _Row(places, *by_member, r, state.W[p + 1], old_gap, limit, flags, work)
    for j in state.order[start:stop]:
        size = _choose_row(state, row, j, tol, reals.type(slack))
        change = _largest_change(row.gap, row.old_gap, change)
        if not _replace_row(state, row, j, size, reals.type(over)):
            change = reals.type(np.inf)
            break
    return change, state.variances.min(), state.counts.sum()


@Step
def _choose_row(state: SweepState, row: _Row, j: int, tol: float, slack: float) -> int:
    """Regress variable j on the others, starting from its old slopes. Returns how many it has."""
    r, size = row.r, state.counts[j]
    for c in range(len(r)):
        r[c] = state.R[j, c]
        row.old_gap[c] = r[c] - state.W[j, c]
    for a in range(size):
        row.members[a], row.b[a] = state.members[a, j], state.slopes[a, j]
    found = _flag_likely(state, row, j, size) if state.choosing else 0
    for _ in range(MOST_ENLARGEMENTS):
        size = _regress_row(state, row, j, _admit(row, size, found), tol)
        if state.choosing:
            found = _flag_violators(row.gap, row.limit, slack, 32 + 2 * size, row.flags)
        if not found:
            break
    row.gap[j] = 0
    return size


@Step
def _replace_row(state: SweepState, row: _Row, j: int, size: int, over: float) -> bool:
    """Returns whether the residual has a variance, without which W is not definite."""
    W, r, gap, variance = state.W, row.r, row.gap, 1.0
    for a, i in enumerate(row.members[:size]):
        state.members[a, j], state.slopes[a, j], row.old_gap[i] = i, row.b[a], gap[i]
        variance -= (row.b[a] * (r[i] - gap[i]).conjugate()).real
    state.counts[j], state.variances[j] = size, variance
    for c in range(len(r)):
        beyond = gap[c] + over * (gap[c] - row.old_gap[c])
        W[j, c] = r[c] - (beyond if modulus(beyond) <= row.limit[c] else gap[c])
    for c in range(len(r)):
        W[c, j] = W[j, c].conjugate()
    return variance > 0


@Step
def _regress_row(state: SweepState, row: _Row, j: int, size: int, tol: float) -> int:
    """Improve b and find its gap, with these members alone. Returns how many of them stay."""
    members, b, weights, r, gap = row.members, row.b, row.weights, row.r, row.gap
    W, padded, kept = state.W, _in_fours(row, size), 0 if state.choosing else size
    for a in range(padded):
        weights[a] = pair_penalty(state.given, state.scale, j, members[a]) if a < size else 0
    for c in range(len(r)):
        gap[c] = r[c]
    if len(r) <= SHORT_ROW:
        regress(W, members[:padded], gap, weights, b, tol, row.work)
    else:
        _regress_on_block(W, state.room, row, padded, tol)
    for a in range(size if state.choosing else 0):
        row.limit[members[a]], stays = weights[a] if b[a] == 0 else np.inf, b[a] != 0
        members[unsigned(kept)], b[unsigned(kept)] = members[a], b[a]
        kept += stays
    if len(r) > SHORT_ROW:
        subtract_product(W, members[: _in_fours(row, kept)], b, gap)
    return kept


@Step
def _in_fours(row: _Row, size: int) -> int:
    """Make the members up to a multiple of four, by the zeros that border W."""
    for a in range(3):
        row.members[size + a], row.b[size + a] = len(row.r), 0
    return (size + 3) // 4 * 4


@Step
def _regress_on_block(W: Array, room: Array, row: _Row, size: int, tol: float) -> None:
    """On a copy of the members' part of W and of its spare row, which holds r."""
    lanes, members = LINE // W.itemsize, row.members
    width = (size + lanes - 1) // lanes * lanes
    block = room[: (size + 1) * width].reshape(size + 1, width)
    for a in range(size + 1):
        i = members[a] if a < size else np.uint32(len(W) - 1)
        for c in range(lanes if size else 0):
            block[a, unsigned(width - lanes + c)] = 0
        for c in range(size):
            block[a, c] = W[i, members[c]]
    regress(block, row.places[:size], block[size], row.weights, row.b, tol, row.work)


@Step
def _flag(gap: Array, limit: Array, share: float, margin: float, flags: Array) -> int:
    """The test is strict, so that not even a gap that has overflowed flags a member again."""
    found = np.int32(0)  # A narrow count keeps the vectors wide.
    for c in range(len(limit)):
        flags[c] = modulus(gap[c]) > share * limit[c] + margin
        found = np.int32(found + flags[c])
    return int(found)


@Step
def _flag_likely(state: SweepState, row: _Row, j: int, size: int) -> int:
    """Set the row's limits, and flag the pairs that may be about to become members."""
    real = row.limit.dtype.type
    for c in range(len(row.limit)):
        row.limit[c] = pair_penalty(state.given, state.scale, j, c)
    for a in range(size):
        row.limit[row.members[a]] = np.inf
    row.limit[j] = np.inf
    # The margin is just negative, so that a pair with no penalty always counts.
    return _flag(row.old_gap, row.limit, real(NEARLY_ACTIVE), real(-1e-30), row.flags)


@Step
def _flag_violators(gap: Array, limit: Array, margin: float, most: int, flags: Array) -> int:
    """One new member often cures many, so the margin is raised until at most `most` exceed it."""
    real = limit.dtype.type
    for attempt in range(60):
        found = _flag(gap, limit, real(1), margin, flags)
        if found <= most and (found or not attempt):
            break
        margin *= real(1.5 if found else 0.9)
    return found


@Step
def _admit(row: _Row, size: int, found: int) -> int:
    """Merge the flagged into the members, from the end. Eight flags are tested at once."""
    members, b, words = row.members, row.b, row.flags.view(np.uint64)
    place, old = size + found, size
    for word in range(len(words) - 1 if found else -1, -1, -1):
        for c in range(8 * word + 7, 8 * word - 1 if words[word] else 8 * word + 7, -1):
            if row.flags[unsigned(c)]:
                while old and members[old - 1] > c:
                    place, old = place - 1, old - 1
                    members[place], b[place] = members[old], b[old]
                place -= 1
                members[place], b[place], row.limit[c] = c, 0, np.inf
    return size + found


@Step
def _largest_change(new: Array, old: Array, so_far: float) -> float:
    """Looking for a larger one uses vector instructions, and a maximum does not."""
    larger = False
    for c in range(len(old)):
        larger |= modulus(new[c] - old[c]) > so_far
    for c in range(len(old) if larger else 0):
        so_far = max(so_far, modulus(new[c] - old[c]))
    return so_far
