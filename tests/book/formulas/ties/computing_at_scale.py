"""A map on the matrices of a graph is written as its matrix in an orthonormal basis of them."""

import itertools

import networkx as nx
import numpy as np
from numpy.linalg import inv

import graphcov
from graphcov.symbolic import symmetric_matrix

from .. import Family, Inline, Over, check, tie
from ..examples import definite, from_one, matrix_symbols, sample, symmetric

CYCLE = nx.cycle_graph(5)
CLIQUES, SEPARATORS = [[0, 1, 2], [1, 2, 3], [3, 4]], [[1, 2], [3]]
CHORDAL = nx.compose_all(map(nx.complete_graph, CLIQUES))


def covariance_on(graph):
    return graphcov.fit(sample(definite(len(graph))), graph, tol=1e-12).covariance


def restricted(matrix, graph):
    return matrix * (nx.to_numpy_array(graph, sorted(graph)) + np.eye(len(graph)))


def basis(graph):
    eye = np.eye(len(graph))
    units = [np.outer(eye[i], eye[j]) for i, j in [*graph.edges, *zip(graph, graph, strict=True)]]
    return np.array([(unit + unit.T) / np.linalg.norm(unit + unit.T) for unit in units])


def coordinates(V, graph):
    return np.tensordot(basis(graph), V)


def sandwich(M, graph):
    """The map V ↦ Π(MVM)."""
    return np.array([coordinates(M @ V @ M, graph) for V in basis(graph)])


def clique_map(Sigma, members, graph):
    block, inverse = np.ix_(members, members), np.zeros_like(Sigma)
    inverse[block] = inv(Sigma[block])
    return sandwich(inverse, graph)


def spectrum(Sigma, graph):
    """The eigenvalues of PH, in increasing order."""
    P = sum(clique_map(Sigma, clique, graph) for clique in nx.find_cliques(graph))
    return np.sort(np.linalg.eigvals(P @ sandwich(Sigma, graph)).real)


def later_neighbours(graph, order):
    filled, later = graph.copy(), {}
    for rank, vertex in enumerate(order):
        later[vertex] = sorted(set(filled[vertex]) & set(order[rank:]))
        filled.update(nx.complete_graph(later[vertex]))
    return later, filled


@tie("eq-elimination-step")
def elimination_step(formula):
    K = symmetric_matrix("k", 3)
    formula.where(K=K, k=K[1:, 0], K_prime=K[1:, 1:]).holds()


@check("thm-fill")
def fill():
    for graph in nx.graph_atlas_g()[8:53]:  # Those on four and five vertices.
        K = restricted(symmetric(len(graph)), graph) + 6 * np.eye(len(graph))
        later, filled = later_neighbours(graph, sorted(graph))
        factor = np.triu(np.linalg.cholesky(K).T, 1)
        assert {i: list(np.flatnonzero(row)) for i, row in enumerate(factor)} == later
        assert nx.is_chordal(filled)
        orders = itertools.permutations(graph)
        has_no_fill = any(later_neighbours(graph, o)[1].size() == graph.size() for o in orders)
        assert has_no_fill == nx.is_chordal(graph)


@tie("eq-takahashi")
def selected_inverse(formula):
    Sigma = covariance_on(CYCLE)
    later = from_one(later_neighbours(CYCLE, range(5))[0].values())
    formula = formula.where(i=Over(range(1, 6)), j=Over(lambda i: later[i - 1]), cal_N=later)
    formula.where(Sigma=Sigma, U=np.linalg.cholesky(inv(Sigma)).T).holds()


@tie("eq-hessian-map")
def hessian_map(formula):
    """H(V) is the change in the gradient of −F."""
    Sigma, V = covariance_on(CYCLE), restricted(symmetric(5), CYCLE)

    def cal_H(V):
        return restricted(inv(inv(Sigma) - 1e-6 * V) - inv(inv(Sigma) + 1e-6 * V), CYCLE) / 2e-6

    formula.where(cal_H=cal_H, Pi=lambda M: restricted(M, CYCLE), Sigma=Sigma, V=V).holds(1e-6)


@tie("eq-cheapest-completion")
def cheapest_completion(formula):
    """The cheapest completion is found by least squares over the entries off the graph."""
    Sigma, V = covariance_on(CYCLE), restricted(symmetric(5), CYCLE)
    whitener, gaps = inv(np.linalg.cholesky(Sigma)), basis(nx.complement(CYCLE))[:-5]
    design = (whitener @ gaps @ whitener.T).reshape(len(gaps), -1).T
    best = V - np.tensordot(
        np.linalg.lstsq(design, (whitener @ V @ whitener.T).ravel())[0], gaps, 1
    )
    formula = formula.where(Z=Over([V, best, best + gaps[0]]), K=inv(Sigma))
    formula.where(V=coordinates(V, CYCLE), cal_H=sandwich(Sigma, CYCLE)).holds()


@tie("eq-clique-map")
def one_clique(formula):
    """It is the inverse Hessian of the clique's variables alone."""
    Sigma, V, pair = definite(4), symmetric(4), nx.complete_graph(2)
    image = np.linalg.solve(sandwich(Sigma[2:, 2:], pair), coordinates(V[2:, 2:], pair))
    inverse_hessian = {r"\mathcal P_{\mathcal C}(V)": np.tensordot(image, basis(pair), 1)}
    formula.where(inverse_hessian, Sigma=Sigma, V=V, cal_C=[3, 4]).holds()


@tie("eq-clique-bounds")
def clique_bounds(formula):
    formula.where(mu=Over(spectrum(covariance_on(CHORDAL), CHORDAL)), N=len(CLIQUES)).holds()
    assert spectrum(covariance_on(CYCLE), CYCLE)[-1] <= 5

    # Independent variables on a star attain both bounds.
    least, *_, greatest = spectrum(np.eye(4), nx.star_graph(3))
    for mu, holds in (
        (least, True),
        (greatest, True),
        (least - 0.01, False),
        (greatest + 0.01, False),
    ):
        assert formula.where(mu=mu, N=3).values() == [holds]


@tie("eq-chordal-inverse-hessian")
def chordal_inverse_hessian(formula):
    Sigma = covariance_on(CHORDAL)

    def part(members):
        return clique_map(Sigma, members, CHORDAL)

    ranges = {r"\text{cliques}": {"cal_C": CLIQUES}, r"\text{separators}": {"cal_S": SEPARATORS}}
    formula = formula.where(ranges, cal_H=sandwich(Sigma, CHORDAL))
    P = sum(map(part, CLIQUES))
    formula.where(cal_P=Family(part, alone=P)).holds()
    assert formula.where(cal_P=Family(part, alone=0.99 * P)).values() == [False]


@tie("eq-clique-spare")
def clique_spare(formula):
    Sigma = definite(3)
    formula = formula.where(Sigma=Sigma, cal_C=[1, 2, 3])

    def scaled(factor):
        return {r"\mathcal P_{\mathcal C}": lambda V: factor * inv(Sigma) @ V @ inv(Sigma)}

    for seed in range(10):
        formula.where(scaled(1), V=symmetric(3, seed))[0].holds()

    # The bound is attained by the response to a change of the same size in each K_ii.
    attained = formula.where(V=Sigma @ Sigma)[0]
    assert attained.where(scaled(1)).values() == [True]
    assert attained.where(scaled(0.99)).values() == [False]


@tie(
    "eq-twisted-spread",
    Inline("prop-twisted-spread", r"\Sigma ="),
    harmless={"I «+ → -» rA": "−A is a twisted cycle too."},
)
def twisted_spread(formula):
    square = nx.cycle_graph(4)
    A = nx.to_numpy_array(square)
    A[0, 3] = A[3, 0] = -1
    for r in [0.1, 0.4, 0.7, 0.707]:
        letters = formula.where(A=A, r=r)
        Sigma = letters.value(r"\Sigma")
        assert np.allclose(restricted(inv(Sigma), square), inv(Sigma))
        least, *_, greatest = spectrum(Sigma, square)
        letters.where(kappa=greatest / least).holds()

        # The proof gives the square of the ratio of two least eigenvalues, a clique's and Σ's.
        proved = (np.linalg.eigvalsh(Sigma[:2, :2])[0] / np.linalg.eigvalsh(Sigma)[0]) ** 2
        assert letters.where(kappa=proved)[0].values() == [True]
        assert letters.where(kappa=0.99 * proved)[0].values() == [False]


@tie("eq-family-inverse")
def family_inverse(formula):
    Sigma = covariance_on(CHORDAL)
    j, i = np.nonzero(np.tril(restricted(np.ones_like(Sigma), CHORDAL)))  # j owns the product
    Omega = Sigma[np.ix_(i, i)] * Sigma[np.ix_(j, j)] + Sigma[np.ix_(i, j)] * Sigma[np.ix_(j, i)]
    R = np.zeros_like(Omega)
    for row, owner in enumerate(j):
        family = [owner, *(other for other in CHORDAL[owner] if other < owner)]
        used = np.flatnonzero((np.isin(i, family) & np.isin(j, family))[: row + 1])
        residual = inv(Omega[np.ix_(used, used)])[-1]
        R[row, used] = residual / np.sqrt(residual[-1])
    formula.where(R=R, Omega=Omega).holds()


@tie("eq-coarse-correction")
def coarse_correction(formula):
    P, B, adjoint, K = matrix_symbols(P="dd", B="pd", adjoint="dp", K="pp")
    formula.where({r"\mathcal B^*": adjoint}, cal_P=P, cal_B=B, K=K, Sigma=K.inv()).holds()


@check("prop-coarse-correction")
def the_coarse_matrix_is_sparse():
    P = sum(clique_map(covariance_on(CYCLE), edge, CYCLE) for edge in CYCLE.edges)
    row_sums = basis(CYCLE).sum(axis=2).T
    coarse = row_sums @ P @ row_sums.T
    assert np.allclose(restricted(coarse, CYCLE), coarse)


@tie("eq-patch-information")
def patch_information(formula):
    """It is the expected curvature of minus the patch's conditional log density."""
    Sigma, patch, B = covariance_on(CYCLE), np.ix_([0, 1], [0, 1]), basis(CYCLE)
    K, M, B = inv(Sigma), Sigma.copy(), B[B[:, :2].any(axis=(1, 2))]
    M[patch] -= inv(K[patch])

    def loss(K):
        spread = inv(K[patch]) @ K[:2] @ Sigma @ K[:, :2]
        return (np.trace(spread) - np.linalg.slogdet(K[patch])[1]) / 2

    def curvature(D, E, h=1e-4):
        signs = itertools.product([1, -1], repeat=2)
        return sum(s * t * loss(K + h * (s * D + t * E)) for s, t in signs) / (4 * h * h)

    G, entries = np.array([[curvature(D, E) for E in B] for D in B]), Over(range(1, len(B) + 1))
    formula.where(cal_G=G, B=list(B), Sigma=Sigma, M=M, a=entries, b=entries).holds(1e-5)
