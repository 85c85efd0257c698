import networkx as nx
import numpy as np
import pytest

import graphcov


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
