"""log det K and the entries of Σ = K⁻¹ on the graph, for the price of a sparse factorisation.

With K = UᴴU, the product UΣ = U⁻ᴴ is lower triangular. That gives each row of Σ, on the filled
graph, from the rows after it: Takahashi's recurrence. See the chapter "Computing at scale".
"""

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel, unsigned
from graphcov._solvers.sparse.fronts import Fronts, leave_separators, take_separator

# A front with this many pivots, or more, takes the work of a strip of rows in one matrix product.
MANY_PIVOTS, STRIP = 24, 32


def cholesky(fronts: Fronts, entries: Array) -> Array | None:
    """U as panels; None if K is not positive definite."""
    panels = fronts.to_panels(entries)
    return panels if _factorise.for_steps(3 * (fronts.cost + len(panels)))(fronts, panels) else None


def log_det_from(fronts: Fronts, factor: Array) -> float:
    """log det K, from the panels of U."""
    return 2 * float(np.log(factor.take(fronts.slots[: fronts.size]).real).sum())


def selected_inverse(fronts: Fronts, entries: Array) -> tuple[Array, float] | None:
    """K⁻¹ as panels, and log det K; None if K is not positive definite."""
    if (panels := cholesky(fronts, entries)) is None:
        return None
    log_det = log_det_from(fronts, panels)
    _invert.for_steps(3 * (fronts.cost + len(panels)))(fronts, panels)
    return panels, log_det


@Kernel
def _factorise(fronts: Fronts, panels: Array) -> bool:
    """Overwrite K with U. A front leaves its Schur complement on the stack, for its parent."""
    starts, places = fronts.starts, fronts.place_in_parent
    block = np.empty(fronts.widest**2, panels.dtype)
    stack = np.empty(fronts.stack_size, panels.dtype)
    for front in range(len(fronts.pivots)):
        pivots, width = fronts.pivots[front], starts[front + 1] - starts[front]
        panel = fronts.panel_starts[front]
        for k in range(pivots * width):
            block[unsigned(k)] = panels[unsigned(panel + k)]
        for k in range(pivots * width, width * width):
            block[unsigned(k)] = 0

        child = fronts.first_child[front]
        while child >= 0:
            first = starts[child] + fronts.pivots[child]
            shared, source = starts[child + 1] - first, fronts.stack_starts[child]
            for i in range(shared):
                row = places[unsigned(first + i)] * width
                for j in range(i, shared):
                    place = row + places[unsigned(first + j)]
                    block[unsigned(place)] += stack[unsigned(source + i * shared + j)]
            child = fronts.next_sibling[child]

        shared, last, done = width - pivots, pivots - 1, 0
        for i in range(width):
            if pivots >= MANY_PIVOTS and (i - pivots) % STRIP == 0 and i > 0:
                done = min(i, last)
                _subtract_rows(panels, panel, done, width, block, i)
            row, length = unsigned(i * width + i), unsigned(width - i)
            for t in range(done, min(i, last)):
                source = unsigned(panel + t * width + i)
                weight = panels[source].conjugate()
                for j in range(length):
                    block[row + j] -= weight * panels[source + j]
            if i < pivots:
                pivot, target = block[row].real, unsigned(panel) + row
                if not pivot > 0:
                    return False
                scale = 1 / np.sqrt(pivot)
                for j in range(length):
                    panels[target + j] = block[row + j] * scale
            else:  # The last pivot's share is taken on the way to the stack.
                source = unsigned(panel + last * width + i)
                weight = panels[source].conjugate()
                target = unsigned(fronts.stack_starts[front] + (i - pivots) * (shared + 1))
                for j in range(length):
                    stack[target + j] = block[row + j] - weight * panels[source + j]
    return True


@Kernel
def _subtract_rows(panels: Array, panel: int, done: int, width: int, block: Array, i: int) -> None:
    """Take the share of the first `done` rows of U from the strip that starts at row i."""
    above = panels[panel : panel + done * width].reshape(done, width)
    product = np.dot(np.conj(above[:, i : i + STRIP]).T, above).ravel()
    for k in range(len(product)):
        block[unsigned(i * width + k)] -= product[k]


@Kernel
def _invert(fronts: Fronts, panels: Array) -> None:
    """Overwrite U with Σ. A front finds Σ on its separator on the stack, left by its parent."""
    starts = fronts.starts
    block = np.zeros(fronts.widest**2, panels.dtype)
    stack = np.empty(fronts.stack_size, panels.dtype)
    for front in range(len(fronts.pivots) - 1, -1, -1):
        pivots, width = fronts.pivots[front], starts[front + 1] - starts[front]
        panel, known = fronts.panel_starts[front], width
        take_separator(fronts, front, stack, block)
        for i in range(pivots - 1, -1, -1):
            if pivots >= MANY_PIVOTS and (pivots - 1 - i) % STRIP == 0 and i + 1 < width:
                # The share of the rows from `known` on, for the strip of rows above them.
                known, top = i + 1, max(i + 1 - STRIP, 0)
                above = panels[panel : panel + known * width].reshape(known, width)
                square = block[: width * width].reshape(width, width)
                np.dot(above[top:, known:].copy(), square[known:], square[top:known])
            row = panel + i * width
            scale = variance = 1 / panels[unsigned(row + i)].real
            own = unsigned(row + i + 1)
            for j in range(i + 1, width):
                total = block[unsigned(i * width + j)].conjugate() if j >= known else panels[0] * 0
                column = unsigned(j * width + i + 1)
                for k in range(unsigned((known if j >= known else width) - i - 1)):
                    total += block[column + k] * panels[own + k].conjugate()
                block[unsigned(j * width + i)] = -scale * total
                block[unsigned(i * width + j)] = -scale * total.conjugate()
                variance += scale * (panels[unsigned(row + j)] * total).real
            block[unsigned(i * width + i)] = variance * scale
            for j in range(i, width):
                panels[unsigned(row + j)] = block[unsigned(i * width + j)]
        leave_separators(fronts, front, block, stack)
