"""The sampling errors of a maximum likelihood K with a unit diagonal, from Fisher's information.

Each function gives the *moments* of the edges of a graph, with shape (2, 2, edges). The first axis
is for the entry k of K, and for the partial correlation, whose error is −δk + k (δK_ii + δK_jj)/2.
The second is for n E|δ|² and n E δ², if the data is complex. For real data n E δ² is their sum.
See the chapter "A complete analysis".
"""

import numpy as np
from scipy import sparse
from scipy.linalg import get_lapack_funcs

from graphcov._core.arrays import Array, diagonal
from graphcov._core.basis import Basis
from graphcov._core.pattern import Pattern
from graphcov._solvers.sparse.fronts import Fronts

NUMBERS_PER_CHUNK = 2_000_000
# Rounding moves a variance by about the information's condition number times 1e-16.
WORST_CONDITION = 1e13


def saturated(graph: Pattern, entries: Array) -> Array:
    k, variances = entries[graph.size :], entries[: graph.size].real
    terms = _clique_terms(variances[graph.rows], variances[graph.cols], k)
    return _from_terms(graph, k, terms, variances**2)


def from_errors(graph: Pattern, K: Array, errors: Array) -> Array:
    """For δK = Σ errors[t] z_t, with independent z_t of variance ½; `errors` holds entries."""
    ends = errors[:, graph.rows] + errors[:, graph.cols]
    return _second_moments(errors[:, graph.size :], ends, K[graph.rows, graph.cols])


def from_information(graph: Pattern, K: Array, free: Basis, information: Array) -> Array:
    """Invert one observation's information about the weights of the free basis matrices."""
    edges = graph.find(free.rows, free.cols)
    wanted, on_diagonal = np.flatnonzero((edges >= 0) | (free.rows == free.cols)), edges < 0
    places = np.where(on_diagonal, free.rows, graph.size + edges)
    to_entries = sparse.csr_array(
        ((free.phases * (1 + on_diagonal))[wanted], (wanted, places[wanted])),
        shape=(free.dimension, graph.size + graph.edge_count),
    )
    parts = np.array_split(_inverse_root(information), 1 + free.dimension**2 // NUMBERS_PER_CHUNK)
    return np.sum([from_errors(graph, K, part @ to_entries) for part in parts], axis=0)


def from_prescribed(graph: Pattern, K: Array, fixed: Basis) -> Array:
    """The saturated model's errors, less their regression on those at the prescribed entries."""
    moments = saturated(graph, K[graph.positions])
    if fixed.dimension == 0:
        return moments
    root, vertices = _inverse_root(fixed.gram(K)), np.arange(len(K))

    def explained(rows: Array, cols: Array) -> Array:
        real = Basis.at(len(K), rows, cols, is_complex=False)
        phases = (1, 1j) if np.iscomplexobj(K) else (1,)
        parts = [c * (root @ fixed.gram(K, real._replace(phases=c * real.phases))) for c in phases]
        return np.sum(parts, axis=0)

    on_diagonal, step = explained(vertices, vertices), 1 + NUMBERS_PER_CHUNK // (len(root) + len(K))
    for start in range(0, graph.edge_count, step):
        rows, cols = graph.rows[start : start + step], graph.cols[start : start + step]
        ends = on_diagonal[:, rows] + on_diagonal[:, cols]
        moments[..., start : start + step] -= _second_moments(
            explained(rows, cols), ends, K[rows, cols]
        )
    return moments


def from_cliques(graph: Pattern, entries: Array, fronts: Fronts, covariances: Array) -> Array:
    """On a chordal graph: the saturated values of the cliques, less those of the separators."""
    terms, squares = np.zeros((4, graph.edge_count), covariances.dtype), np.zeros(graph.size)
    for sign, firsts in ((1, fronts.starts[:-1]), (-1, fronts.starts[:-1] + fronts.pivots)):
        widths = fronts.starts[1:] - firsts
        for width in np.unique(widths[widths > 0]):
            chosen, (i, j) = firsts[widths == width], np.triu_indices(width, 1)
            for part in np.array_split(chosen, 1 + len(chosen) * width**2 // NUMBERS_PER_CHUNK):
                members = np.sort(fronts.members[part[:, None] + np.arange(width)])
                edges = graph.find(members[:, i], members[:, j])
                blocks = np.eye(width) * covariances[members][:, None]
                blocks[:, i, j] = covariances[graph.size + edges]
                blocks[:, j, i] = blocks[:, i, j].conj()
                K = np.linalg.inv(blocks)
                np.add.at(squares, members.ravel(), sign * diagonal(K).ravel() ** 2)
                own = _clique_terms(diagonal(K)[:, i], diagonal(K)[:, j], K[:, i, j])
                for total, term in zip(terms, own, strict=True):
                    np.add.at(total, edges.ravel(), sign * term.ravel())
    return _from_terms(graph, entries[graph.size :], terms, squares)


def _clique_terms(K_ii: Array, K_jj: Array, K_ij: Array) -> Array:
    """In a saturated model, n E δK_ab δK_cd = K_ad K_cb for complex data."""
    return np.array([K_ii * K_jj, K_ij**2, K_ij * (K_ii + K_jj), abs(K_ij) ** 2])


def _from_terms(graph: Pattern, k: Array, terms: Array, squares: Array) -> Array:
    variance, pseudo, with_ends, between_ends = terms
    ends = (squares[graph.rows] + squares[graph.cols] + 2 * between_ends) / 4
    partial_variance = variance - (k.conj() * with_ends).real + abs(k) ** 2 * ends
    return np.array([[variance, pseudo], [partial_variance, pseudo - k * with_ends + k**2 * ends]])


def _second_moments(on_edges: Array, on_ends: Array, k: Array) -> Array:
    both = on_edges, on_edges - k * on_ends / 2
    return np.array([[np.vecdot(each.T, each.T), (each * each).sum(axis=0)] for each in both]) / 2


def _inverse_root(matrix: Array) -> Array:
    """R with RᵀR = A⁻¹. Raises LinAlgError if rounding would spoil it."""
    if not (diagonal(matrix) > 0).all():
        raise np.linalg.LinAlgError("the information is not positive definite")
    scale = np.sqrt(diagonal(matrix))
    balanced = matrix / scale / scale[:, None]
    norm, factor = abs(balanced).sum(axis=0).max(), np.linalg.cholesky(balanced)
    condition, invert = get_lapack_funcs(("pocon", "trtri"), (factor,))
    if condition(factor.T, norm)[0] * WORST_CONDITION < 1:
        raise np.linalg.LinAlgError("the information is singular to working precision")
    return invert(factor.T, overwrite_c=True)[0].T / scale
