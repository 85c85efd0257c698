"""Hard problems take few evaluations, and each has its own remedy to thank."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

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


@pytest.mark.parametrize("mixed_signs", [False, True])
def test_the_coarse_correction_speeds_a_smooth_field(evaluations, monkeypatch, mixed_signs):
    rng = np.random.default_rng(0)
    X = gaussian_filter(rng.normal(size=(100, 40, 40)), (0, 1, 1)).reshape(100, -1)
    X *= rng.choice([-1, 1], 1600) if mixed_signs else 1
    edges = np.array(graphcov.topologies.grid(40, 40).edges)
    corrected = evaluations(X, edges)
    monkeypatch.setattr(solve, "OVERSHOOTS", np.inf)
    assert corrected < min(50, evaluations(X, edges) / 1.5)


def test_a_scale_free_graph_is_spared_the_coarse_correction(evaluations, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 1500)) + 2 * rng.normal(size=(200, 1500))
    edges = np.array(nx.barabasi_albert_graph(1500, 2, seed=0).edges)
    spared = evaluations(X, edges)
    monkeypatch.setattr(solve, "COARSE_UP_TO_DEGREE", np.inf)
    assert spared < evaluations(X, edges) / 1.5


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
