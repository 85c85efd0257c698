"""The errors of a large model's edges, each from the information in a patch around it.

Given the boundary B of a patch A, x_A has the covariance C = (K_AA)⁻¹, and a mean whose own
covariance is M = Σ − C. That law depends only on the entries of K that touch A, and its information
about them is the form of Σ ⊗ Σ − M ⊗ M. Leaving out the rest can only raise a variance, and a
ring or two of neighbours hides it almost wholly. If values are missing, the gaps inside the patch
take their share of its information, and the others count as filled. See the chapter "Computing at
scale".
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from graphcov._core.arrays import Array, adjoint, inverse_and_log_det
from graphcov._core.basis import Basis
from graphcov._core.memory import require_memory
from graphcov._core.pattern import Pattern
from graphcov._core.progress import progress
from graphcov._estimation.record import Record
from graphcov._inference import fisher
from graphcov._inference.influence import complete, lost_information
from graphcov._solvers.sparse.factor import SparseFactor
from graphcov._solvers.whole_inverse import whole_inverse

# The degrees in a patch's core add up to at most the first number, and with its rings, the second.
CORE, PATCH, RINGS = 120, 800, 2
# Up to this many variables Σ_BB is exact. Beyond, it comes from draws: at least the second number,
# and the third for each of a variable's neighbours. A hub, with more neighbours, gets no patch.
MOST_EXACT, LEAST_DRAWS, DRAWS_PER_NEIGHBOUR = 3000, 128, 16


def from_patches(fit: Record) -> Array:
    """The moments of `fisher`. An edge between two hubs keeps those of the complete graph."""
    model, entries = fit.model("standard errors"), fit.balanced()[0]
    graph, size = model.support, model.size
    degrees = graph.degrees
    covariance_of, most_degree = _covariances(graph, entries, degrees)
    moments = fisher.saturated(graph, entries)
    least = moments[0, 0].real.copy()
    if fit.incomplete:  # Then the complete graph's are no bound, and any patch is better.
        completed, gaps = complete(fit, fit.incomplete)[0], np.isnan(fit.incomplete.values)
        least[:], seen = np.inf, ~(gaps[:, graph.rows] | gaps[:, graph.cols])
        moments *= len(seen) / np.maximum(seen.sum(axis=0), 1)
    for core, patch in progress("Standard errors", iterable=_patches(graph, degrees, most_degree)):
        edges = np.unique(graph.around(patch)[1])
        members = np.union1d(graph.rows[edges], graph.cols[edges])
        local = Pattern(len(members), *members.searchsorted([graph.rows[edges], graph.cols[edges]]))
        kept, inside = np.concatenate([members, size + edges]), np.isin(members, patch)
        K = local.dense(entries[kept])
        free = model.free[kept] & np.pad(inside, (0, len(edges)), constant_values=True)
        rows, cols = local.positions
        basis = Basis.at(len(K), rows[free], cols[free], np.iscomplexobj(K))
        if basis.dimension == 0:
            continue
        with suppress(np.linalg.LinAlgError):  # Its edges keep the larger errors that they have.
            C, M = _split_covariance(K, inside, covariance_of(members[~inside]))
            information = basis.form([(C, C + M), (M, C)])
            if fit.incomplete:
                lacking = gaps[:, members] & inside
                information -= lost_information(basis, K, completed[:, members], lacking)
            found = fisher.from_information(local, K, basis, information)
            better = np.isin(edges, graph.around(core)[1]) & (found[0, 0].real < least[edges])
            moments[..., edges[better]] = found[..., better]
            least[edges[better]] = found[0, 0, better].real
    return moments


def _split_covariance(K: Array, inside: Array, boundary: Array) -> tuple[Array, Array]:
    """C and M, from Σ_BB."""
    C = np.zeros_like(K)
    C[np.ix_(inside, inside)] = inverse_and_log_det(K[np.ix_(inside, inside)])[0]
    slopes = np.eye(len(K))[:, ~inside] - C @ K[:, ~inside]
    return C, slopes @ boundary @ adjoint(slopes)


def _covariances(
    graph: Pattern, entries: Array, degrees: Array
) -> tuple[Callable[[Array], Array], int]:
    """A way to any block of Σ, and the most neighbours for which it is accurate enough."""
    if graph.size <= MOST_EXACT:
        whole = whole_inverse(graph, entries)[0]
        return lambda members: whole[np.ix_(members, members)], MOST_EXACT // 3
    count = max(LEAST_DRAWS, DRAWS_PER_NEIGHBOUR * int(np.quantile(degrees, 0.9)))
    require_memory(2 * count * entries[: graph.size].nbytes, "Finding the errors", "Use resample.")
    factor = SparseFactor(graph, entries)
    signs = 2 * np.random.default_rng(0).integers(2, size=(graph.size, count), dtype=np.int8) - 1
    draws = factor.colour(signs)
    variances = factor.inverse_and_log_det()[0][: graph.size].real
    draws *= np.sqrt(variances / np.vecdot(draws, draws).real)[:, None]
    return lambda members: draws[members] @ adjoint(draws[members]), count // 4


def _patches(graph: Pattern, degrees: Array, most_degree: int) -> Iterator[tuple[Array, Array]]:
    """Connected cores that hold each vertex once, but for hubs; and each core with its rings."""
    ordinary = (degrees > 0) & (degrees <= most_degree)
    waiting = ordinary.copy()

    def grown(members: Array, allowed: Array, limit: int, rings: int) -> Array:
        for _ in range(rings):
            near = graph.around(members)[0]
            larger = np.union1d(members, near[allowed[near]])
            if len(larger) == len(members) or degrees[larger].sum() > limit:
                break
            members = larger
        return members

    for vertex in range(graph.size):
        if waiting[vertex]:
            core = grown(np.array([vertex]), waiting, CORE, CORE)
            waiting[core] = False
            yield core, grown(core, ordinary, PATCH, RINGS)
