import networkx as nx
import numpy as np
import pytest

import graphcov
from graphcov._core.constraints import Constraints
from graphcov._core.pattern import Pattern
from graphcov._estimation.likelihood import MaximumLikelihood
from graphcov._solvers import dispatch, first_order
from graphcov._solvers.sparse.fill_newton import fill_newton
from graphcov._solvers.sparse.ordering import sparse_fronts


def overlapping_cliques():
    """Nested neighbourhoods, as in the lasso's graphs for one common factor, and a cycle."""
    graph = nx.cycle_graph(300)
    graph.add_edges_from((i, j) for j in range(90) for i in range(min(j, 90 - j)))
    return graph


@pytest.mark.parametrize(
    ("graph", "method"),
    [
        (nx.random_regular_graph(3, 1000, seed=0), "sparse L-BFGS"),
        (nx.grid_graph([10, 10, 10]), "sparse L-BFGS"),
        (nx.random_regular_graph(8, 300, seed=0), "column sweeps"),
        (overlapping_cliques(), "column sweeps"),
    ],
    ids=["some fill", "voxels", "much fill", "large cliques"],
)
def test_sweeps_take_only_the_sparse_graphs_on_which_they_are_quicker(graph, method):
    X = np.random.default_rng(0).normal(size=(200, len(graph)))
    assert graphcov.fit(X, nx.convert_node_labels_to_integers(graph)).method == method


def test_a_graph_like_one_that_was_swept_is_not_ordered(monkeypatch):
    sample = graphcov.Moments.from_data(np.random.default_rng(0).normal(size=(200, 300)))
    edges = np.array(nx.random_regular_graph(8, 300, seed=0).edges)
    near, orderings = graphcov.fit(sample, edges).record, []
    monkeypatch.setattr(
        first_order, "sparse_fronts", lambda g: orderings.append(g) or sparse_fronts(g)
    )

    def method(pairs):
        graph = Constraints.of_graph(Pattern.from_pairs(300, *pairs.T))
        return MaximumLikelihood(graph).fit(sample, near).method

    assert (method(edges[20:]), len(orderings)) == ("column sweeps", 0)
    assert (method(edges[::3]), len(orderings)) == ("sparse L-BFGS", 1)


def test_slow_sweeps_go_on_if_the_factor_is_full(monkeypatch):
    X = np.random.default_rng(3).normal(size=(500, 170)).cumsum(axis=1)
    graph = nx.gnp_random_graph(170, 0.15, seed=1)
    assert graphcov.fit(X, graph).method == "column sweeps"
    monkeypatch.setattr(first_order, "LONG_PATIENCE", 10)
    assert graphcov.fit(X, graph).method != "column sweeps"


def factor_rows(n, factors, p, noise):
    rng = np.random.default_rng(0)
    common = rng.normal(size=(n, factors)) @ rng.normal(size=(factors, p))
    return common + noise * rng.normal(size=(n, p))


def test_descent_that_crawls_gives_the_sweeps_a_turn():
    graph = nx.barabasi_albert_graph(600, 3, seed=1)
    assert graphcov.fit(factor_rows(500, 3, 600, 100), graph).method == "sparse L-BFGS"
    assert graphcov.fit(factor_rows(500, 3, 600, 0.4), graph).method == "column sweeps"


def test_descent_goes_on_from_where_it_paused(monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 600)).cumsum(axis=1)
    graph, turns = nx.barabasi_albert_graph(600, 3, seed=1), []
    monkeypatch.setattr(first_order, "sweep_graph", lambda *_: turns.append("swept"))
    paused = graphcov.fit(X, graph, tol=1e-6)
    monkeypatch.setattr(first_order, "CRAWLING_WEIGHT", 1)
    assert np.array_equal(graphcov.fit(X, graph, tol=1e-6).precision, paused.precision)
    assert turns == ["swept"]


def test_a_fit_on_the_fill_that_rounding_spoils_is_mended_and_not_begun_again(monkeypatch):
    starts, solve_dense = [], dispatch.solve_dense
    monkeypatch.setattr(dispatch, "solve_dense", lambda *x: starts.append(x[2]) or solve_dense(*x))
    fit = graphcov.fit(factor_rows(100, 3, 86, 0.01), nx.complete_bipartite_graph(6, 80))
    assert fit.optimality_error < 1e-8
    variances = fit.covariance.diagonal()
    (start,) = starts
    np.testing.assert_allclose(start[:86], fit.precision.diagonal() * variances, rtol=1e-3)


def test_hubs_that_share_a_factor_and_no_edge_go_to_newton_on_the_fill():
    X = factor_rows(100, 3, 306, 0.3)
    fit = graphcov.fit(X, nx.complete_bipartite_graph(6, 300))
    assert fit.method == "Newton on the fill"
    np.testing.assert_allclose(fit.covariance[:6, 6:], np.cov(X.T, bias=True)[:6, 6:], atol=1e-7)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(
    "graph",
    [nx.cycle_graph(9), nx.complete_bipartite_graph(3, 8), nx.gnp_random_graph(25, 0.15, seed=2)],
    ids=["cycle", "bipartite", "pieces"],
)
def test_newton_on_the_fill_matches_the_sample_on_the_graph(graph, is_complex):
    rng, p = np.random.default_rng(1), len(graph)
    X = rng.normal(size=(15, p)) + (1j * rng.normal(size=(15, p)) if is_complex else 0)
    pattern = Pattern.from_pairs(p, *np.array(graph.edges).T)
    R, fronts = np.corrcoef(X.cumsum(axis=1).T), sparse_fronts(pattern)
    K = pattern.dense(fill_newton(R, pattern, fronts))
    assert np.linalg.eigvalsh(K)[0] > 0
    np.testing.assert_allclose(
        np.linalg.inv(K)[pattern.positions], R[pattern.positions], atol=1e-11
    )
    assert fill_newton(np.corrcoef(X[:2].T), pattern, fronts) is None
