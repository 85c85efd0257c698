"""log det K and the entries of Σ = K⁻¹ on the graph, for the price of a sparse factorisation.

With K = UᴴU, the product UΣ = U⁻ᴴ is lower triangular. That gives each row of Σ, on the filled
graph, from the rows after it: Takahashi's recurrence. See the chapter "Computing at scale".
"""

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel, unsigned
from graphcov._solvers.sparse.fronts import Fronts, take_separator

# A front with this many pivots, or more, takes the work of a strip of rows in one matrix product.
MANY_PIVOTS, STRIP = 24, 32
# The inverse gains from that sooner.
SEVERAL_PIVOTS = 6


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
    """Overwrite K with U. A block collects the changes to K that earlier pivots have made."""
    starts, places = fronts.starts, fronts.place_in_parent
    blocks = np.empty(fronts.block_room, panels.dtype)
    for front in range(len(fronts.pivots)):
        pivots, width = fronts.pivots[front], starts[front + 1] - starts[front]
        panel, own = fronts.panel_starts[front], fronts.block_starts[front]
        parent = fronts.parent[front]
        above, wide = fronts.block_starts[parent], starts[parent + 1] - starts[parent]
        for k in range(width * width if fronts.first_child[front] < 0 else 0):
            blocks[unsigned(own + k)] = 0
        for k in range(wide * wide if fronts.first_child[parent] == front and parent >= 0 else 0):
            blocks[unsigned(above + k)] = 0

        last, done = pivots - 1, 0
        for i in range(width):
            if pivots >= MANY_PIVOTS and (i - pivots) % STRIP == 0 and i > 0:
                done = min(i, last)
                _subtract_rows(panels[panel:], done, width, blocks[own:], i)
            row, length = unsigned(own + i * width + i), unsigned(width - i)
            for t in range(done, min(i, last)):
                source = unsigned(panel + t * width + i)
                weight = panels[source].conjugate()
                for j in range(length):
                    blocks[row + j] -= weight * panels[source + j]
            if i < pivots:
                target = unsigned(panel + i * width + i)
                pivot = (panels[target] + blocks[row]).real
                if not pivot > 0:
                    return False
                scale = 1 / np.sqrt(pivot)
                for j in range(length):
                    panels[target + j] = (panels[target + j] + blocks[row + j]) * scale
            else:  # The last pivot's share is taken on the way to the parent.
                source, member = unsigned(panel + last * width + i), unsigned(starts[front] + i)
                weight, target = panels[source].conjugate(), unsigned(above + places[member] * wide)
                for j in range(length):
                    change = blocks[row + j] - weight * panels[source + j]
                    blocks[target + unsigned(places[member + j])] += change
    return True


@Kernel
def _subtract_rows(panel: Array, done: int, width: int, block: Array, i: int) -> None:
    """Take the share of the first `done` rows of U from the strip that starts at row i."""
    above = panel[: done * width].reshape(done, width)
    product = np.dot(np.conj(above[:, i : i + STRIP]).T, above).ravel()
    for k in range(len(product)):
        block[unsigned(i * width + k)] -= product[k]


@Kernel
def _invert(fronts: Fronts, panels: Array) -> None:
    """Overwrite U with Σ. A front finds Σ on its separator in its parent's block."""
    starts, blocks = fronts.starts, np.zeros(fronts.block_room, panels.dtype)
    for front in range(len(fronts.pivots) - 1, -1, -1):
        pivots, width = fronts.pivots[front], starts[front + 1] - starts[front]
        panel, own, known = fronts.panel_starts[front], fronts.block_starts[front], width
        take_separator(fronts, front, blocks)
        strip = STRIP if pivots > 2 * STRIP else STRIP // 4
        for i in range(pivots - 1, -1, -1):
            if pivots >= SEVERAL_PIVOTS and (pivots - 1 - i) % strip == 0 and i + 1 < width:
                # The share of the rows from `known` on, for the strip of rows above them.
                known, top = i + 1, max(i + 1 - strip, 0)
                above = panels[panel : panel + known * width].reshape(known, width)
                square = blocks[own : own + width * width].reshape(width, width)
                np.dot(above[top:, known:].copy(), square[known:], square[top:known])
            row, across = panel + i * width, own + i * width
            scale = variance = 1 / panels[unsigned(row + i)].real
            for j in range(i + 1, width):
                total = blocks[unsigned(across + j)].conjugate() if j >= known else panels[0] * 0
                column, weights = unsigned(own + j * width + i + 1), unsigned(row + i + 1)
                for k in range(unsigned((known if j >= known else width) - i - 1)):
                    total += blocks[column + k] * panels[weights + k].conjugate()
                blocks[unsigned(own + j * width + i)] = -scale * total
                blocks[unsigned(across + j)] = -scale * total.conjugate()
                variance += scale * (panels[unsigned(row + j)] * total).real
            blocks[unsigned(across + i)] = variance * scale
            for j in range(i, width):
                panels[unsigned(row + j)] = blocks[unsigned(across + j)]
