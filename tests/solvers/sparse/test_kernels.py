"""Each fast loop against the plain formula of the chapter "Computing at scale"."""

from itertools import combinations
from math import comb

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphcov._core.constraints import Constraints
from graphcov._core.pattern import Pattern
from graphcov._solvers.sparse import chordal, lbfgs, multifrontal, ordering, preconditioner
from graphcov._solvers.sparse.coarse import CoarseCorrection
from graphcov._solvers.sparse.fronts import analyse
from graphcov._solvers.sparse.preconditioner import cover, precondition

pytestmark = pytest.mark.usefixtures("both_ways")
both_kinds = pytest.mark.parametrize("is_complex", [False, True])

GRAPH = nx.gnp_random_graph(14, 0.35, seed=2)
GRAPH.add_node(14)
# A clique wide enough for two strips of matrix products, with a separator below it.
WIDE = nx.compose(nx.complete_graph(45), nx.complete_graph(range(38, 50)))


def pattern_of(graph):
    return Pattern.from_mask(nx.to_numpy_array(graph, sorted(graph)))


def normal(shape, is_complex, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return real + 1j * imaginary if is_complex else real


def hermitian(pattern, is_complex, seed=0):
    """The entries of a random matrix on the pattern."""
    Z = normal((pattern.size,) * 2, is_complex, seed)
    return (Z + Z.conj().T)[pattern.positions]


def definite(pattern, is_complex):
    K = pattern.dense(hermitian(pattern, is_complex))
    return K + (0.5 - np.linalg.eigvalsh(K)[0]) * np.eye(len(K))


def correlations(size, is_complex):
    return np.corrcoef(normal((size, 40), is_complex) + normal((40,), is_complex, seed=1))


def padded(block, members, size):
    result = np.zeros((size, size), block.dtype)
    result[np.ix_(members, members)] = block
    return result


def test_adjacency_lists_each_vertex_s_neighbours_and_edges():
    pattern = pattern_of(GRAPH)
    starts, neighbours, edges = pattern.adjacency
    for vertex in GRAPH:
        own = slice(starts[vertex], starts[vertex + 1])
        assert list(neighbours[own]) == sorted(GRAPH[vertex])
        assert list(pattern.rows[edges[own]] + pattern.cols[edges[own]] - vertex) == sorted(
            GRAPH[vertex]
        )


def test_the_search_visits_a_vertex_with_most_visited_neighbours():
    order = list(ordering.maximum_cardinality_order(pattern_of(GRAPH)))
    assert sorted(order) == sorted(GRAPH)
    for rank in range(len(order)):
        counts = [len(set(GRAPH[vertex]) & set(order[:rank])) for vertex in order[rank:]]
        assert counts[0] == max(counts)


def test_the_fronts_are_the_cliques_of_the_filled_graph():
    order, filled, cost = list(np.random.default_rng(0).permutation(15)), GRAPH.copy(), 0
    for rank, vertex in enumerate(order):
        later = set(filled[vertex]) & set(order[rank:])
        filled.update(nx.complete_graph(later))
        cost += len(later) * (len(later) + 1) / 2
    fronts = analyse(pattern_of(GRAPH), np.array(order), np.inf)
    found = [list(fronts.clique(front)) for front in range(len(fronts.pivots))]
    assert sorted(found) == sorted(map(sorted, nx.find_cliques(filled)))
    assert fronts.cost == cost


def test_dissection_leaves_a_diagonal_of_a_grid_until_last():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(9, 9))
    order = ordering.dissection_order(pattern_of(grid))
    assert sorted(order) == list(range(81))
    # The diagonal of 8 parts more pairs for each of its vertices than the one of 9.
    assert sorted(map(len, nx.connected_components(grid.subgraph(order[:-8])))) == [28, 45]
    apart = nx.disjoint_union_all([GRAPH, nx.empty_graph(5), nx.star_graph(6)])
    assert sorted(ordering.dissection_order(pattern_of(apart))) == sorted(apart)


@pytest.mark.parametrize("size", [15, 32, 70])
def test_minimum_degree_takes_the_vertex_with_fewest_pairs_not_known_to_be_joined(size):
    graph = nx.gnp_random_graph(size, 4 / size, seed=size)
    order, joined = ordering.minimum_degree_order(pattern_of(graph)), dict.fromkeys(graph, 0)
    assert sorted(order) == list(range(size))
    for vertex in order:
        assert vertex == min(graph, key=lambda v: comb(graph.degree(v), 2) - comb(joined[v], 2))
        near = list(graph[vertex])
        graph.remove_node(vertex)
        if len(near) == len(graph):
            break
        graph.add_edges_from(combinations(near, 2))
        joined |= dict.fromkeys(near, len(near) - 1)
    assert len(graph) < size / 2


def test_only_a_large_plane_mesh_goes_without_minimum_degree(monkeypatch):
    monkeypatch.setattr(ordering, "SMALL_SIZE", 150)
    sizes, rule = [], ordering.minimum_degree_order
    monkeypatch.setattr(ordering, "minimum_degree_order", lambda g: sizes.append(g.size) or rule(g))
    for graph in nx.grid_2d_graph(20, 20), nx.cycle_graph(300), nx.random_regular_graph(3, 200, 0):
        ordering.sparse_fronts(pattern_of(graph))
    ordering.sparse_fronts(pattern_of(nx.grid_2d_graph(12, 12)))
    assert sizes == [300, 200, 144]


@both_kinds
@pytest.mark.parametrize(
    "graph", [GRAPH, WIDE, nx.complete_graph(40)], ids=["narrow", "wide", "full"]
)
def test_the_factor_and_the_selected_inverse_match_the_dense_ones(graph, is_complex):
    pattern = pattern_of(graph)
    K, fronts = definite(pattern, is_complex), analyse(pattern, np.arange(len(graph)), np.inf)
    panels = multifrontal.cholesky(fronts, K[pattern.positions])
    U = np.linalg.cholesky(K, upper=True)
    assert_allclose(fronts.to_entries(panels), U[pattern.positions], atol=1e-12)
    panels, log_det = multifrontal.selected_inverse(fronts, K[pattern.positions])
    assert_allclose(fronts.to_entries(panels), np.linalg.inv(K)[pattern.positions], atol=1e-12)
    assert log_det == pytest.approx(np.linalg.slogdet(K)[1])
    assert multifrontal.cholesky(fronts, (K - 0.6 * np.eye(len(K)))[pattern.positions]) is None


@both_kinds
def test_the_chordal_fit_is_cliques_less_separators(is_complex):
    cliques, separators = [[0, 3, 5], [1, 3, 5, 6], [1, 2], [4, 5, 6], [7]], [[3, 5], [1], [5, 6]]
    pattern = pattern_of(nx.compose_all(map(nx.complete_graph, cliques)))
    S, fronts = correlations(8, is_complex), ordering.chordal_fronts(pattern)
    K = sum(
        sign * padded(np.linalg.inv(S[np.ix_(part, part)]), part, 8)
        for sign, parts in [(1, cliques), (-1, separators)]
        for part in parts
    )
    panels, singular = chordal.complete(fronts, fronts.to_panels(S[pattern.positions]))
    assert singular == -1
    assert_allclose(pattern.dense(fronts.to_entries(panels)), K, atol=1e-12)


@both_kinds
def test_factors_passed_down_a_junction_tree_give_the_chordal_fit(is_complex):
    """Separators lack up to four of their parents' members, so some are updated and some not."""
    rng, cliques = np.random.default_rng(3), [list(range(9))]
    for vertex in range(9, 60):
        older = cliques[rng.integers(-3, 0) % len(cliques)]
        kept = rng.permutation(older)[: max(len(older) - rng.integers(5), 4)]
        cliques.append([*kept, vertex])
    pattern = pattern_of(nx.compose_all(map(nx.complete_graph, cliques)))
    S, fronts = correlations(60, is_complex)[pattern.positions], ordering.chordal_fronts(pattern)
    K = pattern.dense(fronts.to_entries(chordal.complete(fronts, fronts.to_panels(S))[0]))
    assert_allclose(np.linalg.inv(K)[pattern.positions], S, atol=1e-12)


@both_kinds
def test_a_long_band_gathers_no_error_from_its_updates(is_complex):
    lags = np.subtract.outer(np.arange(400), np.arange(400))
    pattern = Pattern.from_mask(abs(lags) <= 9)
    S = (1 + abs(lags) / 5) * np.exp(-abs(lags) / 5 + (1j * lags if is_complex else 0))
    S, fronts = S[pattern.positions], ordering.chordal_fronts(pattern)
    K = pattern.dense(fronts.to_entries(chordal.complete(fronts, fronts.to_panels(S))[0]))
    assert_allclose(np.linalg.inv(K)[pattern.positions], S, atol=1e-10)


def test_the_cover_is_of_maximal_cliques_and_misses_nothing():
    pattern = pattern_of(GRAPH)
    cliques = cover(pattern)
    found = {frozenset(cliques.clique(index)) for index in range(len(cliques.widths))}
    assert found <= set(map(frozenset, nx.find_cliques(GRAPH)))
    assert set(cliques.tables) == set(range(15 + pattern.edge_count))


@both_kinds
def test_the_preconditioner_is_the_trimmed_sum_over_cliques(is_complex):
    pattern, Sigma = pattern_of(GRAPH), correlations(15, is_complex)
    cliques, V = cover(pattern), pattern.dense(hermitian(pattern, is_complex))
    total, (spare, precisions, counts) = 0, np.zeros((3, 15))
    for members in map(cliques.clique, range(len(cliques.widths))):
        block = np.ix_(members, members)
        inverse = np.linalg.inv(Sigma[block])
        total += padded(inverse @ V[block] @ inverse, members, 15)
        spare[members] += 1 / (abs(Sigma[block]) ** 2).sum(axis=1)
        precisions[members] += inverse.diagonal().real
        counts[members] += 1
    total -= np.diag(np.maximum(spare - 0.8 * counts / precisions, 0) * V.diagonal())
    P = precondition(cliques, Sigma[pattern.positions], 15)
    assert_allclose(P(V[pattern.positions]), total[pattern.positions], atol=1e-12)
    assert np.linalg.eigvalsh(pattern.dense(P.guess))[0] > 0


@both_kinds
def test_the_coarse_correction_inverts_its_guess_at_the_hessian(is_complex):
    """Whatever the variables' signs, P′ takes W + B* Σ B P W to P W."""
    pattern = pattern_of(GRAPH)
    signs = np.sign(normal((15,), is_complex, seed=5))
    phases, mask = np.outer(signs, signs.conj()), pattern.mask()
    S, K = abs(correlations(15, False)) * phases, definite(pattern, False)
    P = precondition(cover(pattern), S[pattern.positions], 15)
    coarse = CoarseCorrection(pattern, ordering.sparse_fronts(pattern), P, S[pattern.positions])
    W = hermitian(pattern, is_complex, seed=3)
    u = np.linalg.solve(K, (pattern.dense(P(W)) / phases).real.sum(axis=1))
    image = W + (np.add.outer(u, u) / 2 * phases * mask)[pattern.positions]
    assert_allclose(coarse.near((K * phases)[pattern.positions])(image), P(W), atol=1e-10)


@both_kinds
@pytest.mark.parametrize("steps", [3, lbfgs.MEMORY + 3])
def test_the_two_loops_apply_the_updates_of_bfgs(steps, is_complex):
    pattern = pattern_of(GRAPH)
    inner, gradient = pattern.trace_product, hermitian(pattern, is_complex, seed=99)
    weights = np.linspace(1, 3, len(gradient))
    moves = [hermitian(pattern, is_complex, seed) for seed in range(steps)]
    history = lbfgs.History(Constraints.of_graph(pattern), gradient.dtype, scale=1)
    for s in moves:
        history.add(s, weights * s)

    def updated(x, pairs):
        if not pairs:
            return inner(moves[-1], weights * moves[-1]) / inner(*[weights * moves[-1]] * 2) * x
        s, y = pairs[-1], weights * pairs[-1]
        z = updated(x - y * inner(s, x) / inner(s, y), pairs[:-1])
        return z + s * (inner(s, x) - inner(y, z)) / inner(s, y)

    found = history.direction(gradient, lambda V: V, rescale=True)
    assert_allclose(found, -updated(gradient, moves[-lbfgs.MEMORY :]), atol=1e-12)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("width", [2, 3, 4, 5, preconditioner.WIDE, preconditioner.WIDE + 3])
def test_one_clique_of_any_width_gives_the_same_product(width, is_complex):
    rng, pattern, shape = np.random.default_rng(0), Pattern.complete(width), (2, width, 40)
    X = rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)
    Sigma, V = X @ X.conj().swapaxes(1, 2) / 40
    P, A = precondition(cover(pattern), Sigma[pattern.positions], width), np.linalg.inv(Sigma)
    expected = A @ V @ A - np.diag(P.overlap * V.diagonal())
    np.testing.assert_allclose(P(V[pattern.positions]), expected[pattern.positions], atol=1e-10)
