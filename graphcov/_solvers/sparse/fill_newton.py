"""Newton's method on the entries of Σ that would make a graph chordal.

Whatever they are, the clique formula gives a K on the filled graph. The answer is the K that
vanishes at those entries, which is the one with the least determinant. So a graph that is nearly
chordal has few unknowns, however many edges it has. See the chapter "Computing at scale".
"""

from collections import Counter
from contextlib import suppress

import numpy as np

from graphcov._core.arrays import Array, inverse_and_log_det, log_det
from graphcov._core.basis import Basis
from graphcov._core.pattern import Pattern
from graphcov._solvers.sparse.fronts import Fronts

# About ten steps are usual.
MOST_STEPS = 50
# Squared decrements. Below the first a whole step is safe, and after the second rounding is left.
FULL_STEP, LAST_STEP = 0.1, 1e-12
# Python's time for each front would gather about this many entries.
OVERHEAD = 10_000


def fill_newton_work(graph: Pattern, fronts: Fronts) -> float:
    """The work of a step, roughly, in entries gathered for the Hessian."""
    widths = np.diff(fronts.starts).astype(float)
    fill = fronts.pivots @ (widths - (fronts.pivots + 1) / 2) - graph.edge_count
    by_fronts = (np.minimum(fill, widths**2 / 2) ** 2 + OVERHEAD).sum()
    return float(by_fronts + fill**3 / 500 + graph.size**2)


def fill_newton(R: Array, graph: Pattern, fronts: Fronts) -> Array | None:
    """The entries of K, for the caller to certify. None unless R is definite on every front."""
    weights: Counter[tuple[int, ...]] = Counter()
    filled = np.zeros(R.shape, bool)
    for front, pivots in enumerate(fronts.pivots):
        members = fronts.members[fronts.starts[front] : fronts.starts[front + 1]]
        filled[np.ix_(members, members)] = True
        weights[tuple(members)] += 1
        weights[tuple(members[pivots:])] -= 1
    del weights[()]
    W, fill = R.copy(), Basis.on(filled & ~graph.mask(), np.iscomplexobj(R))
    try:
        for _ in range(MOST_STEPS):
            K, hessian = _clique_formula(W, weights, fill)
            gradient = fill.inner(K)
            step = np.linalg.solve(hessian, gradient)
            squared_decrement = 2 * float(step @ gradient)
            if squared_decrement > FULL_STEP:
                W += _shortened(fill.combine(step), squared_decrement, W, weights)
            else:
                W += fill.combine(step)
            if squared_decrement < LAST_STEP:
                break
        no_unknowns = fill.part(slice(0))  # The last K needs no Hessian.
        return _clique_formula(W, weights, no_unknowns)[0][graph.positions]
    except np.linalg.LinAlgError:
        return None


def _shortened(step: Array, squared_decrement: float, W: Array, weights: Counter) -> Array:
    """Halved until log det Σ rises by Armijo's rule, or self-concordance says that it must."""

    def log_det_at(W: Array) -> float:
        return sum(
            n * float(log_det(W[np.ix_(members, members)])) for members, n in weights.items()
        )

    before, length = log_det_at(W), 1.0
    while length**2 * squared_decrement > FULL_STEP:
        with suppress(np.linalg.LinAlgError):
            if log_det_at(W + length * step) - before > length * squared_decrement / 4:
                break
        length /= 2
    return length * step


def _clique_formula(W: Array, weights: Counter, fill: Basis) -> tuple[Array, Array]:
    """K, and half the Hessian of log det K: sums over the cliques, less the separators."""
    K, hessian = np.zeros_like(W), np.zeros((fill.dimension,) * 2)
    for members, weight in weights.items():
        block, place = np.ix_(members, members), np.full(len(W), -1)
        place[list(members)] = np.arange(len(members))
        near = np.flatnonzero((place[fill.rows] >= 0) & (place[fill.cols] >= 0))
        local = fill.part(near)._replace(rows=place[fill.rows[near]], cols=place[fill.cols[near]])
        inverse = inverse_and_log_det(W[block])[0]
        K[block] += weight * inverse
        hessian[np.ix_(near, near)] += weight * local.gram(inverse)
    return K, hessian
