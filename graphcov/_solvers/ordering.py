"""Orders in which to eliminate a graph's vertices."""

import numpy as np
from scipy import sparse

from graphcov._arrays import Array
from graphcov._solvers.compiled import Kernel
from graphcov._solvers.fronts import Fronts, analyse
from graphcov._solvers.pattern import Pattern


def maximum_cardinality_order(graph: Pattern) -> Array:
    """Visit next the vertex with most visited neighbours, in linear time.

    The graph is chordal just when, in this order, each vertex's earlier neighbours form a clique.
    """
    starts, neighbours, _ = graph.adjacency
    return _search.for_steps(2 * (graph.size + graph.edge_count))(starts, neighbours)


def chordal_fronts(graph: Pattern) -> Fronts | None:
    """The junction tree of a chordal graph; None for any other graph."""
    return analyse(graph, maximum_cardinality_order(graph)[::-1], most_fill=0)


def perfect_order(graph: Pattern) -> Array | None:
    """An order in which each vertex's earlier neighbours form a clique, if there is one."""
    order = maximum_cardinality_order(graph)
    return None if analyse(graph, order[::-1], most_fill=0) is None else order


def minimum_degree_order(graph: Pattern) -> Array:
    """An elimination order that creates little fill, from SuperLU."""
    from scipy.sparse.linalg import spilu

    # SciPy offers the ordering only with a factorisation, so ask for one that drops everything.
    rows, cols = graph.positions
    values = np.where(rows == cols, 1.0, 1e-9)
    indices = rows.astype(np.int32), cols.astype(np.int32)
    matrix = sparse.csc_array((values, indices), shape=(graph.size, graph.size))
    factor = spilu(
        matrix,
        drop_tol=0.5,
        fill_factor=1,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        relax=1,
        panel_size=1,
        options={"SymmetricMode": True, "Equil": False},
    )
    return np.argsort(factor.perm_c)


@Kernel
def _search(starts: Array, neighbours: Array) -> Array:
    # A vertex is pushed on a new stack each time that its count rises. Stale copies are skipped.
    size = len(starts) - 1
    count = np.zeros(size, np.int64)
    top = np.full(size + 1, -1)
    vertex_at = np.empty(len(neighbours) // 2, np.int64)
    beneath = np.empty(len(neighbours) // 2, np.int64)
    order = np.empty(size, np.int64)
    level = pushed = unreached = 0
    for rank in range(size):
        vertex = -1
        while vertex < 0 and level > 0:
            if top[level] < 0:
                level -= 1
            else:
                if count[vertex_at[top[level]]] == level:
                    vertex = vertex_at[top[level]]
                top[level] = beneath[top[level]]
        if vertex < 0:
            while count[unreached] < 0:
                unreached += 1
            vertex = unreached
        order[rank] = vertex
        count[vertex] = -1
        for place in range(starts[vertex + 1] - 1, starts[vertex] - 1, -1):
            other = neighbours[place]
            if count[other] >= 0:
                count[other] += 1
                vertex_at[pushed], beneath[pushed] = other, top[count[other]]
                top[count[other]] = pushed
                pushed += 1
        level += 1
    return order
