"""Wishart draws on a sparse graph alone, for bootstraps that form no p × p matrix.

A discrepancy needs S only on the model's graph, and log det S. On the filled graph each variable is
a regression on the later members of its front, so Bartlett's decomposition can be drawn a front at
a time. See the chapter "Computing at scale".
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphcov._core.arrays import Array, adjoint
from graphcov._core.compiled import Kernel
from graphcov._core.constraints import Constraints
from graphcov._core.gaussian import half_dimension, standard_gaussian
from graphcov._estimation.monte_carlo import TOL, Sampler, from_invariants
from graphcov._estimation.record import Record
from graphcov._solvers.batch import fit_entries
from graphcov._solvers.sparse.fronts import Fronts
from graphcov._solvers.sparse.multifrontal import cholesky, log_det_from

NUMBERS_PER_CHUNK = 10_000_000

# Each draw's entries of S on the graph, and its log det S.
Draws = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class SparsePopulation(Sampler):
    """As `Population`, for a fit's own model. K = UᴴU has a unit diagonal, and `factor` is U."""

    scale: Array
    fronts: Fronts
    factor: Array

    @classmethod
    def of(cls, fit: Record, fronts: Fronts) -> Self:
        entries, scale = fit.balanced()
        factor = cholesky(fronts, entries)
        assert factor is not None
        return cls(1 / scale, fronts, factor)

    @property
    def step(self) -> int:
        """The draws to make at once."""
        return min(1 + NUMBERS_PER_CHUNK // (len(self.factor) + self.fronts.block_room), 500)

    def sample(self, m: int, n: int, count: int, rng: np.random.Generator) -> Draws:
        fronts, is_complex = self.fronts, np.iscomplexobj(self.factor)
        c, size, earlier = half_dimension(is_complex), fronts.size, 0
        # Bartlett's pivots are the residuals on all the variables drawn before.
        residuals = rng.gamma(c * (m - np.arange(size)), 1 / c, (count, size))
        panels = np.empty((count, len(self.factor)), self.factor.dtype)
        blocks: dict[int, Array] = {}
        for front in reversed(range(len(fronts.pivots))):
            panel = slice(*fronts.panel_starts[front : front + 2])
            U = self.factor[panel].reshape(fronts.pivots[front], -1)
            (pivots, width), own = U.shape, np.arange(len(U))
            shared = width - pivots
            # A root of the front's block of nS. Its first columns are the separator's.
            root = np.tril(standard_gaussian((count, pivots, width), is_complex, rng), shared)
            # What the variables outside the front would have explained stays in the residual.
            unexplained = rng.gamma(c * (earlier - shared), 1 / c, (count, pivots))
            root[:, own, shared + own] = np.sqrt(residuals[:, earlier + own] + unexplained)
            below = np.zeros((count, shared, width), U.dtype)
            if shared:
                parent, places = fronts.parent[front], fronts.separator_in_parent(front)
                separator = blocks[parent][:, places[:, None], places]
                below[..., :shared] = np.linalg.cholesky(separator)
                if fronts.first_child[parent] == front:
                    del blocks[parent]
            root = np.linalg.inv(np.triu(U[:, :pivots])) @ (root - U[:, pivots:] @ below)
            root = np.concatenate([root, below], axis=1)
            block = root @ adjoint(root)
            panels[:, panel], earlier = block[:, :pivots].reshape(count, -1), earlier + pivots
            if fronts.first_child[front] >= 0:
                blocks[front] = block
        log_det_K = log_det_from(fronts, self.factor)
        return fronts.to_entries(panels) / n, np.log(residuals / n).sum(axis=1) - log_det_K

    def misfit(self, model: Constraints, fitted: Draws, judged: Draws) -> Array:
        Kernel.always_compile()
        model, (S, log_det) = model.scaled(self.scale), judged
        fits = [fit_entries(entries, model, TOL) for entries in fitted[0]]
        traces = [model.support.trace_product(K, s) for (K, _), s in zip(fits, S, strict=True)]
        return from_invariants(np.array(traces), log_det + [each for _, each in fits], model.size)
