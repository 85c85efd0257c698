from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphcov
from graphcov import graphs

SMALL_GRAPHS = nx.graph_atlas_g()[1:209]  # Every graph on one to six vertices.
EDGES = [(0, 1), (0, 2), (1, 2), (2, 3)]
PAW = nx.Graph(EDGES)
SQUARE = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "a")]


def test_cliques_chordality_and_complement_agree_with_networkx():
    for graph in SMALL_GRAPHS:
        assert graphs.cliques(graph) == sorted(tuple(sorted(c)) for c in nx.find_cliques(graph))
        assert graphs.is_chordal(graph) == nx.is_chordal(graph)
        assert nx.utils.graphs_equal(graphs.complement(graph), nx.complement(graph))
        assert graphs.neighbours(graph, 0) == tuple(sorted(graph[0]))


def test_orderings_are_perfect():
    for graph in filter(nx.is_chordal, SMALL_GRAPHS):
        order = graphs.perfect_ordering(graph)
        assert sorted(order) == sorted(graph)
        for place, vertex in enumerate(order):
            earlier = set(order[:place]) & set(graph[vertex])
            assert all(graph.has_edge(*pair) for pair in combinations(earlier, 2))


def test_junction_trees_meet_their_definition():
    for graph in filter(nx.is_chordal, SMALL_GRAPHS):
        tree = graphs.junction_tree(graph)
        assert nx.is_tree(tree)
        assert set(map(frozenset, tree)) == set(nx.chordal_graph_cliques(graph))
        for vertex in graph:
            assert nx.is_connected(tree.subgraph(c for c in tree if vertex in c))
        for one, other, separator in tree.edges(data="separator"):
            assert set(separator) == set(one) & set(other)


def test_separation_agrees_with_a_search_for_paths():
    for graph in SMALL_GRAPHS[18:]:
        for given in [], [1], [1, 3]:
            rest = nx.restricted_view(graph, given, [])
            joined = nx.has_path(rest, 0, 4) or nx.has_path(rest, 2, 4)
            assert graphs.separates(graph, [0, 2], 4, given) == (not joined)


@pytest.mark.parametrize(
    "form",
    [
        EDGES,
        set(EDGES),
        [*EDGES, (1, 0), (3, 3)],
        [(0, 1, 2), (2, 3)],
        PAW,
        PAW.edges,
        nx.to_dict_of_lists(PAW),
        np.array(EDGES),
        pd.DataFrame(EDGES, columns=["from", "to"]),
        nx.to_numpy_array(PAW),
        nx.to_numpy_array(PAW, dtype=int).tolist(),
        nx.to_scipy_sparse_array(PAW),
        nx.to_pandas_adjacency(PAW),
    ],
    ids=lambda form: type(form).__name__,
)
def test_every_form_gives_the_same_graph(form):
    assert nx.utils.graphs_equal(graphs.as_networkx(form), PAW)


def test_edges_may_come_from_an_iterator():
    assert graphs.cliques(combinations("abc", 2)) == [("a", "b", "c")]


def test_vertices_add_isolated_ones_and_name_rows():
    assert graphs.cliques([("b", "a")], vertices="abc") == [("a", "b"), ("c",)]
    assert graphs.neighbours(nx.to_numpy_array(PAW), "z", vertices="wxyz") == ("y",)


def test_tuples_can_be_vertices():
    grid = nx.grid_2d_graph(3, 3)
    assert graphs.separates(grid, (0, 0), (2, 2), [(0, 1), (1, 0)])
    assert not graphs.separates(grid, (0, 0), (2, 2), (1, 1))


def test_long_chain():
    tree = graphs.junction_tree(nx.path_graph(5000))
    assert tree.number_of_edges() == 4998


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: graphs.perfect_ordering(SQUARE), "not chordal"),
        (lambda: graphs.junction_tree(SQUARE), "not chordal"),
        (lambda: graphs.neighbours(SQUARE, "A"), "Did you mean 'a'"),
        (lambda: graphs.separates(SQUARE, "a", "c", ["a", "b"]), "share 'a'"),
        (lambda: graphs.cliques(["ab", "bc"]), "pair or group"),
        (lambda: graphs.cliques([1, 2]), "pair or group"),
        (lambda: graphs.cliques([]), "no vertices"),
        (lambda: graphs.cliques(None), "list of edges"),
        (lambda: graphs.cliques(nx.DiGraph(SQUARE)), "directed"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_fit_its_table_and_weighted_edges_are_graphs_too():
    path = [("l1", "l2"), ("l2", "b2")]
    fit = graphcov.fit(graphcov.datasets.frets(), path)
    for form in (fit, fit.edges(), [(*edge, 0.5) for edge in path]):
        assert graphs.separates(form, ["l1"], ["b2"], ["l2"])
        assert {"l1", "l2"} in map(set, graphs.cliques(form))
