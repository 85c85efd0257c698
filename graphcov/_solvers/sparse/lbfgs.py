"""L-BFGS: a preconditioner, corrected so that it takes recent changes of gradient to their moves.

For a move s that changed the gradient by y, P becomes Eᵀ P E + s sᵀ/⟨s, y⟩, where
E = I − y sᵀ/⟨s, y⟩. See the chapter "Computing at scale".
"""

from collections.abc import Callable

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel
from graphcov._core.constraints import Constraints

LinearMap = Callable[[Array], Array]

# The steps remembered. Each takes the room of two copies of K, so with many entries half are.
MEMORY, MANY_ENTRIES = 20, 100_000


class History:
    """Vectors are the entries of Hermitian matrices. Complex ones are held as pairs of reals."""

    def __init__(self, constraints: Constraints, dtype: np.dtype, scale: float) -> None:
        self.inner, self.on_free = constraints.support.trace_product, constraints.on_free
        reals = 2 if dtype.kind == "c" else 1
        self.diagonal = reals * constraints.size
        self.depth = MEMORY // 2 if len(constraints.free) > MANY_ENTRIES else MEMORY
        self.moves, self.changes = np.empty((2, self.depth, reals * len(constraints.free)))
        self.products, self.count, self.scale = np.empty(self.depth), 0, scale

    def add(self, move: Array, change: Array) -> None:
        if (product := self.inner(move, change)) > 0:  # Only rounding can make it otherwise.
            slot, self.count = self.count % self.depth, self.count + 1
            self.moves[slot], self.changes[slot] = move.view(float), change.view(float)
            self.products[slot] = product

    def direction(self, gradient: Array, precondition: LinearMap, rescale: bool) -> Array:
        """The two loops of L-BFGS, on either side of the scaled preconditioner."""
        slots = np.arange(max(self.count - self.depth, 0), self.count) % self.depth
        if self.count and rescale:
            change = self.changes[slots[-1]].view(gradient.dtype)
            self.scale = self.products[slots[-1]] / self.inner(change, precondition(change))
        project = _project.for_steps(self.depth * len(gradient))
        result, shared = -gradient, (self.products, np.zeros(self.depth), self.diagonal)
        project(result.view(float), slots[::-1].copy(), self.moves, self.changes, *shared)
        result = self.scale * self.on_free(precondition(result))
        project(result.view(float), slots, self.changes, self.moves, *shared)
        return result


@Kernel
def _project(
    x: Array, slots: Array, probes: Array, steps: Array, products: Array, used: Array, diagonal: int
) -> None:
    """For each slot, subtract (⟨probe, x⟩ / product − used) × step, and record that multiple."""
    for slot in slots:
        probe, step, total = probes[slot], steps[slot], 0.0
        for k in range(len(x)):
            total += probe[k] * x[k] * (1.0 if k < diagonal else 2.0)
        multiple = used[slot] = total / products[slot] - used[slot]
        for k in range(len(x)):
            x[k] -= multiple * step[k]
