"""Dempster's estimate on a chordal graph: K = Σ_cliques S_c⁻¹ − Σ_separators S_s⁻¹.

A clique's term less its separator's is the sum of w wᴴ over its pivots, where wᴴx is the
standardised residual of a pivot on the clique's later members. Summing those cancels nothing.

A clique's S is MᴴDM, where M is lower triangular with ones on its diagonal. The front's block holds
M, with D in place of those ones, and w is a column of M⁻¹ over the root of its entry of D. See the
chapters "Dempster's covariance selection" and "Computing at scale".
"""

import numpy as np

from graphcov._core.arrays import SINGULAR, Array
from graphcov._core.compiled import Kernel, Step, unsigned
from graphcov._solvers.sparse.fronts import Fronts, take_separator

# Dropping a variable from a factor costs about as much as finding this many of its rows afresh.
DROPPING_COST = 3


def complete(fronts: Fronts, correlations: Array) -> tuple[Array, int]:
    """The panels of K from those of S, and a front where S is not positive definite, or −1."""
    precision = np.zeros_like(correlations)
    steps = 2 * (fronts.cost + len(correlations)) * (1 + fronts.widest / 10)
    return precision, _regress.for_steps(steps)(fronts, correlations, precision)


@Kernel
def _regress(fronts: Fronts, correlations: Array, precision: Array) -> int:
    slots = np.empty(fronts.block_room, np.int64)  # where each front's pairs lie in the panels
    factors = np.empty(fronts.block_room, correlations.dtype)
    v = np.empty(fronts.widest, correlations.dtype)
    for front in range(len(fronts.pivots) - 1, -1, -1):
        pivots, width = fronts.pivots[front], fronts.starts[front + 1] - fronts.starts[front]
        own = fronts.block_starts[front]
        for j in range(pivots * width):
            slots[unsigned(own + j)] = fronts.panel_starts[front] + j
        take_separator(fronts, front, slots)
        for i in range(width - _inherit(fronts, front, factors, v) - 1, -1, -1):
            for k in range(unsigned(i), unsigned(width)):
                v[k] = correlations[unsigned(slots[unsigned(own + i * width) + k])]
            variance = _extend(factors, own, width, i, v)
            if not variance > SINGULAR:
                return front
            if i >= pivots:
                continue
            _invert_column(factors, own, width, i, v)
            for j in range(i, width):
                weight = v[unsigned(j)] * (1 / variance)
                if (weight * v[unsigned(j)].conjugate()).real * SINGULAR > 1:
                    return front
                for k in range(unsigned(j), unsigned(width)):
                    slot = unsigned(slots[unsigned(own + j * width) + k])
                    precision[slot] += weight * v[k].conjugate()
    return -1


@Step
def _inherit(fronts: Fronts, front: int, factors: Array, v: Array) -> int:
    """Get the separator's factor from the parent's, if that is quicker. Returns its size, or 0.

    The parent's S is a sum with a term for each row of M. Rows that are dropped still count.
    """
    starts, parent = fronts.starts, fronts.parent[front]
    pivots, width = fronts.pivots[front], starts[front + 1] - starts[front]
    places = fronts.place_in_parent[starts[front] + pivots : starts[front + 1]]
    above, wide = fronts.block_starts[parent], starts[parent + 1] - starts[parent]
    if parent < 0 or DROPPING_COST * (wide - places[0] - len(places)) > len(places):
        return 0
    own, kept = fronts.block_starts[front] + pivots * (width + 1), 0
    for j in range(places[0], wide):
        source = unsigned(above + j * wide)
        if kept < len(places) and places[unsigned(kept)] == j:
            for i in range(unsigned(kept + 1)):
                factors[unsigned(own + kept * width) + i] = factors[source + unsigned(places[i])]
            kept += 1
        else:
            for i in range(unsigned(kept)):
                v[i] = factors[source + unsigned(places[i])]
            _add_term(factors, own, width, kept, factors[source + unsigned(j)].real, v)
    return kept


@Step
def _add_term(factors: Array, own: int, width: int, size: int, weight: float, v: Array) -> None:
    """Add weight · vᴴv to MᴴDM, by Givens's rotations without their square roots."""
    for j in range(size - 1, -1, -1):
        row, lead = unsigned(own + j * width), v[unsigned(j)]
        old = factors[row + unsigned(j)].real
        new = factors[row + unsigned(j)] = old + weight * (lead * lead.conjugate()).real
        share, pull = old / new, weight * lead.conjugate() / new
        for i in range(unsigned(j)):
            entry = factors[row + i]
            factors[row + i], v[i] = share * entry + pull * v[i], v[i] - lead * entry
        weight *= share


@Step
def _extend(factors: Array, own: int, width: int, i: int, v: Array) -> float:
    """Find column i of M from row i of S, which is v. Returns its entry of D."""
    variance = v[unsigned(i)].real
    for j in range(width - 1, i, -1):
        row, lead = unsigned(own + j * width), v[unsigned(j)]
        slope = factors[row + unsigned(i)] = lead.conjugate() * (
            1 / factors[row + unsigned(j)].real
        )
        variance -= (slope * lead).real
        for k in range(unsigned(i + 1), unsigned(j)):
            v[k] -= lead * factors[row + k]
    factors[unsigned(own + i * width + i)] = variance
    return variance


@Step
def _invert_column(factors: Array, own: int, width: int, i: int, v: Array) -> None:
    """Make v column i of M⁻¹."""
    v[unsigned(i)] = 1
    for j in range(i + 1, width):
        row = unsigned(own + j * width)
        total = -factors[row + unsigned(i)]
        for k in range(unsigned(i + 1), unsigned(j)):
            total -= factors[row + k] * v[k]
        v[unsigned(j)] = total
