"""Two preconditioners for real data, which work on one family at a time.

The Hessian is the covariance C of the products x_a x_b on the graph. Each vertex's own products
are regressed on the others in its family. If R gives the standardised residuals, then RᵀR is a
guess at C⁻¹, which is exact on a chordal graph. See the chapter "Computing at scale".
"""

import numpy as np

from graphcov._core.arrays import SINGULAR, Array
from graphcov._core.compiled import Kernel, Step, unsigned
from graphcov._solvers.sparse.families import MOST_MEMBERS, Families
from graphcov._solvers.sparse.lbfgs import LinearMap

# A regression that would leave no residual is shrunk, to leave this share of what its strongest
# regressor would leave alone.
SPARED = 0.1


def vecchia(families: Families, S: Array) -> LinearMap | None:
    """RᵀR, which is definite, from the correlations. None if a family is all but singular."""
    counts = families.stops - families.starts
    R, most = np.empty(families.owned @ counts), counts.max()
    if not _regress_products.for_steps(5 * len(R))(families, S, most, R):
        return None
    return lambda V: _apply.for_steps(2 * len(R))(tuple(families), R, V, np.empty((2, most)))


def kikuchi(families: Families, S: Array) -> LinearMap | None:
    """Each family's inverse Hessian less its parents', with the two completed apart.

    That is far closer if correlations are weak, and may be indefinite if they are not.
    """
    counts, stops = families.stops - families.starts, families.stops - families.owned
    whole = vecchia(families._replace(owned=counts), S)
    parents = vecchia(families._replace(owned=counts - families.owned, stops=stops), S)
    return (lambda V: whole(V) - parents(V)) if whole and parents else None


@Kernel
def _regress_products(families: Families, S: Array, most: int, R: Array) -> bool:
    """Fill R: for each family, a row for each of its own entries. Returns whether that worked."""
    owned, starts, stops, entries, ends = families
    known, W = np.empty((MOST_MEMBERS, MOST_MEMBERS)), np.empty((MOST_MEMBERS, MOST_MEMBERS))
    C, links, near = np.empty((most, most)), np.empty(MOST_MEMBERS), np.empty(most + 1, np.uint64)
    used = 0
    for family in range(len(owned)):
        first, count = starts[family], stops[family] - starts[family]
        if not count:
            continue
        width = np.int64(ends[first + count - 1, 0]) + 1
        for a in range(width):
            for b in range(width):
                known[a, b], W[a, b] = np.nan, a == b
        for k in range(unsigned(first), unsigned(first + count)):
            a, b = ends[k, 0], ends[k, 1]
            known[a, b] = known[b, a] = S[entries[k]] if a != b else np.nan
        if not _complete(known, W, links[:width], near, C):
            return False
        for k in range(count):
            a, b = ends[unsigned(first + k), 0], ends[unsigned(first + k), 1]
            for t in range(k + 1):
                c, d = ends[unsigned(first + t), 0], ends[unsigned(first + t), 1]
                C[k, t] = C[t, k] = W[a, c] * W[b, d] + W[a, d] * W[b, c]
        if not _eliminate(C, count, count):
            return False
        for k in range(unsigned(count - owned[family]), unsigned(count)):
            scale = np.sqrt(C[k, k])
            for t in range(count):
                R[unsigned(used + t)] = scale * (C[k, t] if t < k else t == k)
            used += count
    return True


@Step
def _complete(known: Array, W: Array, links: Array, near: Array, C: Array) -> bool:
    """Turn W from I to a definite matrix with, as far as may be, the `known` correlations.

    The member with most `links` to those before it joins next, and its count becomes −∞. That
    gives Dempster's completion if the family is chordal. A second round improves any other.
    """
    width, member = len(links), len(links) - 1
    for b in range(width):
        links[b] = -np.inf if b == member else 0
    for turn in range(1, 2 * width - 1 if width > 3 else width):
        if turn < width:
            for b in range(width):
                links[b] += 0 if np.isnan(known[member, b]) else 1 + known[member, b] ** 2 * 0.05
            for b in range(width):
                member = b if links[b] > links[member] else member
        else:
            member = turn - width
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
    if not _eliminate(C, np.int64(count) + 1, np.int64(count)):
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
def _eliminate(C: Array, count: int, pivots: int) -> bool:
    """Each row comes to hold minus its slopes on the pivots before it, then its residual variance.

    A pivot's is inverted. Returns whether they are all positive.
    """
    for k in range(pivots):
        if not C[k, k] > SINGULAR:
            return False
        precision = 1 / C[k, k]
        C[k, k] += 1  # So the column that is cleared receives minus the multiples.
        for i in range(unsigned(k + 1), unsigned(count)):
            multiple = C[i, k] * precision
            for j in range(count):
                C[i, j] -= multiple * C[k, j]
        C[k, k] = precision
    return True


@Kernel
def _apply(families: tuple, R: Array, V: Array, room: Array) -> Array:
    """RᵀRV, doubled on the diagonal, since an edge's product enters the likelihood twice."""
    owned, starts, stops, entries, _ = families
    result, used = np.zeros_like(V), 0
    for family in range(len(owned)):
        first, count = starts[family], stops[family] - starts[family]
        for t in range(count):
            room[0, t], room[1, t] = V[entries[unsigned(first + t)]], 0
        for _ in range(owned[family]):
            residual = 0.0
            for t in range(count):
                residual += R[unsigned(used + t)] * room[0, t]
            for t in range(count):
                room[1, t] += residual * R[unsigned(used + t)]
            used += count
        for t in range(count):
            result[entries[unsigned(first + t)]] += room[1, t]
    for vertex in range(len(owned)):
        result[vertex] *= 2
    return result
