"""A preconditioner for real data: Vecchia's approximation, applied to the Hessian.

The Hessian is the covariance C of the products x_a x_b on the graph. Each vertex's own products
are regressed on the others in its family. If R gives the standardised residuals, then RᵀR is a
definite guess at C⁻¹, and on a chordal graph it is exact. See the chapter "Computing at scale".
"""

import numpy as np

from graphcov._core.arrays import SINGULAR, Array
from graphcov._core.compiled import Kernel, Step, unsigned
from graphcov._core.pattern import Pattern
from graphcov._solvers.sparse.families import MOST_MEMBERS, Families, families_of
from graphcov._solvers.sparse.lbfgs import LinearMap

# A row that would leave no residual is shrunk, to leave this share of what one neighbour would.
SPARED = 0.1


def family_preconditioner(graph: Pattern, S: Array, with_corners: bool) -> LinearMap | None:
    """From the correlations on the graph. None if a family is too large, or all but singular."""
    if np.iscomplexobj(S) or (families := families_of(graph, with_corners)) is None:
        return None
    counts = np.diff(families.starts)
    R = np.empty(families.owned @ counts)
    if not _regress_products.for_steps(5 * len(R))(families, S, counts.max(), R):
        return None
    return lambda V: _apply.for_steps(2 * len(R))(*families[:3], R, V)


@Kernel
def _regress_products(families: Families, S: Array, most: int, R: Array) -> bool:
    """Fill R: for each family, a row for each of its own entries. Returns whether that worked."""
    owned, starts, entries, ends = families
    known, W = np.empty((MOST_MEMBERS, MOST_MEMBERS)), np.empty((MOST_MEMBERS, MOST_MEMBERS))
    C, links, near = np.empty((most, most)), np.empty(MOST_MEMBERS), np.empty(most, np.uint64)
    used = 0
    for family in range(len(owned)):
        first, count = starts[family], starts[family + 1] - starts[family]
        width = np.int64(ends[first, 0]) + 1
        for a in range(width):
            for b in range(width):
                known[a, b], W[a, b] = np.nan, a == b
        for k in range(count):
            a, b = ends[unsigned(first + k), 0], ends[unsigned(first + k), 1]
            known[a, b] = known[b, a] = S[entries[unsigned(first + k)]] if a != b else np.nan
        if not _complete(known, W, links[:width], near, C):
            return False
        for k in range(count):
            a, b = ends[unsigned(first + k), 0], ends[unsigned(first + k), 1]
            for t in range(k + 1):
                c, d = ends[unsigned(first + t), 0], ends[unsigned(first + t), 1]
                C[k, t] = C[t, k] = W[a, c] * W[b, d] + W[a, d] * W[b, c]
        if not (_eliminate(C, count) and C[count - 1, count - 1] > SINGULAR):
            return False
        for k in range(unsigned(count - owned[family]), unsigned(count)):
            scale, C[k, k] = 1 / np.sqrt(C[k, k]), 1
            for t in range(count):
                R[unsigned(used + t)] = scale * C[k, t] if t <= k else 0
            used += count
    return True


@Step
def _complete(known: Array, W: Array, links: Array, near: Array, C: Array) -> bool:
    """Turn W from I to a definite matrix with, as far as may be, the `known` correlations.

    A member joins when it has the most `links` to those before it, and its count is then −∞. That
    gives Dempster's completion if the family is chordal. A second turn improves any other.
    """
    width, member = len(links), 0
    for b in range(width):
        links[b] = 0 if b else -np.inf
    for turn in range(1, 2 * width - 1 if width > 3 else width):
        for b in range(width if turn < width else 0):
            links[b] += 0 if np.isnan(known[member, b]) else 1 + known[member, b] ** 2 / 20
        for b in range(width if turn < width else 0):
            member = b if links[b] > links[member] else member
        member = member if turn < width else turn - width + 1
        links[member] = -np.inf
        if not _refit(known, W, unsigned(member), links, near, C):
            return False
    return True


@Step
def _refit(known: Array, W: Array, a: int, links: Array, near: Array, C: Array) -> bool:
    """Make member a's row that of its regression on the neighbours that have joined."""
    count, strongest = unsigned(0), 0.0
    for b in range(len(links)):
        near[count] = b
        count += unsigned((links[b] < 0) & (not np.isnan(known[a, b])))
    for k in range(count):
        for t in range(count):
            C[k, t] = W[near[k], near[t]]
        C[k, count] = C[count, k] = known[a, near[k]]
        strongest = max(strongest, known[a, near[k]] ** 2)
    C[count, count] = 1
    if not _eliminate(C, int(count) + 1):
        return False
    variance = C[count, count]
    share = 1.0 if variance > 0 else np.sqrt((1 - SPARED * (1 - strongest)) / (1 - variance))
    for b in range(len(links)):
        total = 0.0
        for k in range(count):
            total -= C[count, k] * W[near[k], b]
        W[a, b] = share * total
    for b in range(len(links)):
        W[b, a] = W[a, b]
    W[a, a] = 1
    return True


@Step
def _eliminate(C: Array, count: int) -> bool:
    """Each row comes to hold minus its slopes on the earlier ones, then its residual variance."""
    for k in range(count - 1):
        pivot = C[k, k]
        if not pivot > SINGULAR:
            return False
        C[k, k] = pivot + 1  # So the column that is cleared receives minus the multiples.
        for i in range(unsigned(k + 1), unsigned(count)):
            multiple = C[i, k] * (1 / pivot)
            for j in range(count):
                C[i, j] -= multiple * C[k, j]
        C[k, k] = pivot
    return True


@Kernel
def _apply(owned: Array, starts: Array, entries: Array, R: Array, V: Array) -> Array:
    """RᵀRV, with the diagonal doubled: there an entry stands for one term of x*Vx, and not two."""
    result, used = np.zeros_like(V), 0
    for family in range(len(owned)):
        first, count = starts[family], starts[family + 1] - starts[family]
        for _ in range(owned[family]):
            residual = 0.0
            for t in range(count):
                residual += R[unsigned(used + t)] * V[entries[unsigned(first + t)]]
            for t in range(count):
                result[entries[unsigned(first + t)]] += residual * R[unsigned(used + t)]
            used += count
    result[: len(owned)] *= 2
    return result
