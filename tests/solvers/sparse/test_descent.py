"""Hard problems take few evaluations, and each has its own remedy to thank."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

import graphcov
from graphcov._solvers.sparse import descent, hubs, solve


@pytest.fixture
def evaluations(monkeypatch):
    calls, original = [], descent.selected_inverse
    monkeypatch.setattr(descent, "selected_inverse", lambda *a: calls.append(1) or original(*a))

    def count(X, edges):
        calls.clear()
        fit, S = graphcov.fit(X, edges), np.cov(X.T, bias=True)
        assert fit.method == "sparse L-BFGS"
        ends = tuple(np.transpose(edges))
        assert_allclose(np.linalg.inv(fit.precision)[ends], S[ends], atol=2e-8 * abs(S).max())
        return len(calls)

    return count


@pytest.fixture
def cliques_alone(monkeypatch):
    """As for a graph whose families are too large."""
    monkeypatch.setattr(solve, "families_of", lambda *_, **__: None)


def field(rows, side, length):
    noise = np.random.default_rng(0).normal(size=(rows, side, side))
    return gaussian_filter(noise, (0, length, length)).reshape(rows, -1)


def grid(side):
    return np.array(graphcov.topologies.grid(side, side).edges)


def test_kikuchi_s_preconditioner_speeds_a_rough_field(evaluations, monkeypatch):
    X, edges = field(100, 30, 0.45), grid(30)
    bold = evaluations(X, edges)
    monkeypatch.setattr(solve, "kikuchi", lambda *_: None)
    assert bold < min(8, evaluations(X, edges) / 1.3)


def test_vecchia_s_preconditioner_speeds_a_smooth_field_on_triangles(evaluations, request):
    points = np.random.default_rng(1).uniform(0, 20, (400, 2))
    distances, corners = cdist(points, points) / 2, Delaunay(points).simplices
    root = np.linalg.cholesky((1 + distances) * np.exp(-distances))
    X = np.random.default_rng(0).normal(size=(100, 400)) @ root.T
    edges = np.vstack([corners[:, :2], corners[:, 1:], corners[:, ::2]])
    by_families = evaluations(X, edges)
    request.getfixturevalue("cliques_alone")
    assert by_families < min(100, evaluations(X, edges) / 4)


def test_a_preconditioner_that_stalls_gives_way(evaluations, monkeypatch):
    X, edges = field(100, 20, 1), grid(20)
    poor = np.random.default_rng(0).uniform(0, 1, 400 + len(edges)) ** 12
    monkeypatch.setattr(solve, "vecchia", lambda *_: lambda V: poor * V)
    assert evaluations(X, edges) < 4 * solve.PATIENCE


@pytest.mark.parametrize("mixed_signs", [False, True])
def test_the_coarse_correction_speeds_a_smooth_field(evaluations, monkeypatch, mixed_signs):
    X, edges = field(100, 50, 2), grid(50)
    X *= np.random.default_rng(0).choice([-1, 1], 2500) if mixed_signs else 1
    corrected = evaluations(X, edges)
    monkeypatch.setattr(solve, "OVERSHOOTS", np.inf)
    assert corrected < min(50, evaluations(X, edges) / 1.5)


@pytest.mark.usefixtures("cliques_alone")
def test_a_scale_free_graph_is_spared_the_coarse_correction(evaluations, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 1500)) + 2 * rng.normal(size=(200, 1500))
    edges = np.array(nx.barabasi_albert_graph(1500, 2, seed=0).edges)
    spared = evaluations(X, edges)
    monkeypatch.setattr(solve, "COARSE_UP_TO_DEGREE", np.inf)
    assert spared < evaluations(X, edges) / 1.5


@pytest.mark.usefixtures("cliques_alone")
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("hub_count", [1, 2])
def test_hubs_cost_few_steps(evaluations, monkeypatch, hub_count, is_complex):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 900)) + (1j * rng.normal(size=(50, 900)) if is_complex else 0)
    X[:, hub_count:] += X[:, :hub_count].sum(axis=1, keepdims=True)
    graph = nx.cycle_graph(range(hub_count, 900))
    graph.add_edges_from((hub, other) for hub in range(hub_count) for other in range(hub + 1, 900))
    fitted = evaluations(X, np.array(graph.edges))
    monkeypatch.setattr(hubs, "HUB_DEGREE", np.inf)
    assert fitted < min(40, evaluations(X, np.array(graph.edges)) / 2)
