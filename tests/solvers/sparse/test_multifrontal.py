import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcov
from graphcov._core.labels import Labels
from graphcov._inputs.graph import read_graph
from graphcov._solvers.sparse.fronts import analyse
from graphcov._solvers.sparse.multifrontal import selected_inverse
from graphcov._solvers.sparse.ordering import (
    chordal_fronts,
    minimum_degree_order,
    perfect_order,
    sparse_fronts,
)


def pattern_of(graph):
    graph = nx.convert_node_labels_to_integers(graph)
    return read_graph(graph, Labels.by_position(len(graph)))


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(("size", "density"), [(1, 0), (7, 0.4), (30, 0.05), (200, 0.05)])
def test_the_selected_inverse_matches_the_dense_one(size, density, is_complex):
    rng = np.random.default_rng(size)
    pattern = pattern_of(nx.gnp_random_graph(size, density, seed=1))
    entries = rng.normal(size=size + pattern.edge_count)
    if is_complex:
        entries = entries + 1j * rng.normal(size=len(entries))
    entries[:size] = 0
    entries[:size] = 0.1 - np.linalg.eigvalsh(pattern.dense(entries))[0]
    K = pattern.dense(entries)
    for order in (rng.permutation(size), minimum_degree_order(pattern)):
        fronts = analyse(pattern, order, np.inf)
        panels, log_det = selected_inverse(fronts, entries)
        assert_allclose(fronts.to_entries(panels), np.linalg.inv(K)[pattern.positions], atol=1e-12)
        assert log_det == pytest.approx(np.linalg.slogdet(K)[1])
    entries[:size] -= 0.2
    assert selected_inverse(fronts, entries) is None


def test_chordality_agrees_with_networkx_on_every_graph_of_six_vertices():
    for graph in nx.graph_atlas_g()[1:209]:
        assert (perfect_order(pattern_of(graph)) is not None) == nx.is_chordal(graph)


@pytest.mark.parametrize("side", [40, 80])
def test_minimum_degree_fills_a_grid_less_than_its_natural_order(side):
    grid = pattern_of(nx.grid_2d_graph(side, side))
    banded = analyse(grid, np.arange(side**2), np.inf)
    assert analyse(grid, minimum_degree_order(grid), np.inf).cost < banded.cost / 4


def test_a_large_cube_is_dissected():
    cube = pattern_of(nx.grid_graph([18, 18, 18]))
    assert sparse_fronts(cube).cost < analyse(cube, minimum_degree_order(cube), np.inf).cost / 2


@pytest.mark.parametrize("find", [chordal_fronts, sparse_fronts])
def test_leaves_along_a_band_do_not_keep_its_blocks_waiting(find):
    graph = nx.Graph((i, j) for i in range(600) for j in range(i + 1, min(i // 2 * 2 + 20, 600)))
    graph.add_edges_from((i, 600 + i) for i in range(600))
    fronts = find(pattern_of(graph))
    assert fronts.block_room < 10 * fronts.widest**2


def test_a_fill_that_cannot_fit_is_refused(monkeypatch):
    for module in ("graphcov._core.memory", "graphcov._solvers.sparse.ordering"):
        monkeypatch.setattr(f"{module}.available_memory", lambda: 2e8)
    rng = np.random.default_rng(0)
    with pytest.raises(MemoryError, match="fills in more than"):
        graphcov.fit(rng.normal(size=(30, 20_000)), rng.integers(20_000, size=(100_000, 2)))
