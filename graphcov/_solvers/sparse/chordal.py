"""Dempster's estimate on a chordal graph: K = Σ_cliques S_c⁻¹ − Σ_separators S_s⁻¹.

A clique's term less its separator's is the sum of w wᴴ over its pivots, where wᴴx is the
standardised residual of a pivot on the clique's later members. Summing those cancels nothing.
See the chapter "Dempster's covariance selection".
"""

import numpy as np

from graphcov._core.arrays import SINGULAR, Array
from graphcov._core.compiled import Kernel, unsigned
from graphcov._solvers.sparse.fronts import Fronts, take_separator


def complete(fronts: Fronts, correlations: Array) -> tuple[Array, int]:
    """The panels of K from those of S, and a front where S is not positive definite, or −1."""
    precision = np.zeros_like(correlations)
    steps = 2 * (fronts.cost + len(correlations)) * (1 + fronts.widest / 10)
    return precision, _regress.for_steps(steps)(fronts, correlations, precision)


@Kernel
def _regress(fronts: Fronts, correlations: Array, precision: Array) -> int:
    slots = np.empty(fronts.block_room, np.int64)  # where each front's pairs lie in the panels
    factor = np.empty(fronts.widest**2, correlations.dtype)
    residual = np.empty(fronts.widest, correlations.dtype)
    for front in range(len(fronts.pivots) - 1, -1, -1):
        pivots, width = fronts.pivots[front], fronts.starts[front + 1] - fronts.starts[front]
        own = fronts.block_starts[front]
        for k in range(pivots * width):
            slots[unsigned(own + k)] = fronts.panel_starts[front] + k
        take_separator(fronts, front, slots)

        # S = U Uᴴ with U upper triangular, from the last row up. The diagonal holds 1 / U_ii.
        for i in range(width - 1, -1, -1):
            row = i * width
            for j in range(width - 1, i - 1, -1):
                total = correlations[unsigned(slots[unsigned(own + row + j)])]
                for k in range(j + 1, width):
                    total -= factor[unsigned(row + k)] * factor[unsigned(j * width + k)].conjugate()
                if j > i:
                    factor[unsigned(row + j)] = total * factor[unsigned(j * width + j)].real
                elif total.real > SINGULAR:
                    factor[unsigned(row + i)] = 1 / np.sqrt(total.real)
                else:
                    return front

        for i in range(pivots):
            # Row i of U⁻¹.
            for j in range(i, width):
                residual[j] = 1 if j == i else 0
            for j in range(i, width):
                weight = residual[j] = residual[j] * factor[unsigned(j * width + j)].real
                if abs(weight) ** 2 * SINGULAR > 1:
                    return front
                for k in range(j + 1, width):
                    residual[unsigned(k)] -= weight * factor[unsigned(j * width + k)]
            for j in range(i, width):
                weight = residual[j].conjugate()
                for k in range(j, width):
                    slot = unsigned(slots[unsigned(own + j * width + k)])
                    precision[slot] += weight * residual[unsigned(k)]
    return -1
