import networkx as nx
import numpy as np
import pytest

import graphcov
from graphcov._inference import patches, standard_errors

GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(16, 17))
GRAPHS = {
    "grid": GRID,
    "voxels": nx.convert_node_labels_to_integers(nx.grid_graph([6, 6, 6])),
    "3-regular": nx.random_regular_graph(3, 300, seed=0),
    "wheel": nx.wheel_graph(300),
    "pieces": nx.disjoint_union_all([GRID, nx.cycle_graph(5), nx.empty_graph(2)]),
}


def nearly_singular_rows(graph, is_complex=False):
    rng, size = np.random.default_rng(0), len(graph)
    laplacian = nx.laplacian_matrix(graph, range(size))
    root = np.linalg.cholesky(np.linalg.inv(laplacian + 0.05 * np.eye(size)))
    Z = rng.normal(size=(100, size)) + (1j * rng.normal(size=(100, size)) if is_complex else 0)
    units = rng.uniform(1, 9, size) * (np.exp(1j * np.arange(size)) if is_complex else 1)
    return Z @ root.T * units


def nearly_singular_fit(graph, is_complex=False, **model):
    moments = graphcov.Moments.from_data(nearly_singular_rows(graph, is_complex))
    return graphcov.fit(moments, graph, **model)


def ratios(fit, monkeypatch):
    """Of the errors and the intervals' widths from patches to the exact ones."""
    exact = fit.edges()
    monkeypatch.setattr(standard_errors, "MOST_WORK", 0)
    monkeypatch.setattr(standard_errors, "MOST_WORK_IF_FEW", 0)
    local = fit.edges()
    assert "approximate" in local.attrs["note"]
    assert "approximate" not in exact.attrs.get("note", "")
    widths = [
        np.array([table["standard_error"], table["partial_upper"] - table["partial_lower"]])
        for table in (local, exact)
    ]
    local, exact = (each.view(float) for each in widths)
    return local[:, exact[0] > 0] / exact[:, exact[0] > 0]


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_patches_exceed_the_exact_errors_by_under_a_hundredth(name, is_complex, monkeypatch):
    entry, partial = ratios(nearly_singular_fit(GRAPHS[name], is_complex), monkeypatch)
    assert entry.min() > 1 - 1e-8 and entry.max() < 1.01
    assert partial.min() > 1 - 1e-8 and np.quantile(partial, 0.9) < 1.01


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_draws_in_place_of_the_covariance_cost_a_few_hundredths(name, is_complex, monkeypatch):
    monkeypatch.setattr(patches, "MOST_EXACT", 0)
    assert abs(ratios(nearly_singular_fit(GRAPHS[name], is_complex), monkeypatch) - 1).max() < 0.04


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("by_chance", [True, False])
def test_patches_allow_for_missing_values(is_complex, by_chance, monkeypatch):
    X = nearly_singular_rows(GRID, is_complex)
    chance = 0.2 if by_chance else np.where(X[:, :1].real > 0, 0.3, 0)
    X[:, 1:][np.random.default_rng(1).random(X[:, 1:].shape) < chance] = np.nan
    monkeypatch.setattr(standard_errors, "MOST_SANDWICH_VARIABLES", 0)
    fit = graphcov.fit(X, GRID, missing="em", tol=1e-6)
    assert abs(ratios(fit, monkeypatch) - 1).max() < 0.03
    assert "values are missing" in fit.edges().attrs["note"]


def test_patches_hold_prescribed_entries(monkeypatch):
    fit = nearly_singular_fit(GRID, fixed={(40, 41): -0.02, (100, 100): 0.3})
    assert abs(ratios(fit, monkeypatch) - 1).max() < 0.01


def test_a_dense_graph_errs_on_the_large_side(monkeypatch):
    found = ratios(nearly_singular_fit(nx.gnp_random_graph(60, 0.4, seed=0)), monkeypatch)
    assert found.min() > 1 and found.max() < 1.25


def test_an_edge_between_hubs_has_the_error_of_the_complete_graph(monkeypatch):
    monkeypatch.setattr(patches, "MOST_EXACT", 0)
    graph = nx.wheel_graph(100)
    graph.add_edges_from((100, other) for other in range(60))
    fit = nearly_singular_fit(graph)
    assert ratios(fit, monkeypatch).min() > 0.96
    K, table = fit.precision, fit.edges().set_index(["first", "second"])
    expected = np.sqrt((K[0, 0] * K[100, 100] + K[0, 100] ** 2) / fit.n)
    assert table.loc[(0, 100), "standard_error"] == pytest.approx(expected)
