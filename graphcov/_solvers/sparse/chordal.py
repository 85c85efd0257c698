"""Dempster's estimate on a chordal graph: K = Σ_cliques S_c⁻¹ − Σ_separators S_s⁻¹.

A clique's term less its separator's is the sum of w wᴴ over its pivots, where wᴴx is the
standardised residual of a pivot on the clique's later members. Summing those cancels nothing.
See the chapters "Dempster's covariance selection" and "Computing at scale".
"""

import numpy as np

from graphcov._core.arrays import SINGULAR, Array
from graphcov._core.compiled import Kernel, Step, unsigned
from graphcov._solvers.small_factors import add_term, extend, invert_column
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
            variance = extend(factors, own, width, i, v)
            if not variance > SINGULAR:
                return front
            if i >= pivots:
                continue
            invert_column(factors, own, width, i, v)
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
            add_term(factors, own, width, kept, factors[source + unsigned(j)].real, v)
    return kept
