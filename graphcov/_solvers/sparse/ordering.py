"""Orders in which to eliminate a graph's vertices.

They are maximum cardinality search, from the chapter "Graphs and Markov properties"; and nested
dissection, from the chapter "Computing at scale", which competes with `minimum_degree`.
"""

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel, Step, unsigned
from graphcov._core.memory import ALWAYS_FITS, available_memory, require_memory
from graphcov._core.pattern import Pattern
from graphcov._solvers.sparse.fronts import Fronts, analyse
from graphcov._solvers.sparse.minimum_degree import minimum_degree_order

# Up to this many vertices, dissection seldom saves the time that it takes.
SMALL_SIZE = 1000
# Dissecting a plane mesh leaves a cost between these multiples of p^1.5, and is hard to beat.
LEAST_MESH_COST, MOST_MESH_COST = 2.5, 5
# Four complex numbers: a factor, an inverse, a trial step's, and the coarse correction's.
BYTES_PER_FILL = 64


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


def dissection_order(graph: Pattern) -> Array:
    """Cut the graph in two by a small separator, which goes last; then do so to each side."""
    return _dissect.for_steps(20 * (graph.size + graph.edge_count))(*graph.adjacency[:2])


def sparse_fronts(graph: Pattern) -> Fronts:
    """The fronts of the cheapest order found, or MemoryError if its fill cannot fit."""
    is_large = graph.size > SMALL_SIZE
    fronts = _affordable_fronts(graph, dissection_order(graph)) if is_large else None
    if not (fronts and LEAST_MESH_COST < fronts.cost / graph.size**1.5 < MOST_MESH_COST):
        found = fronts, _affordable_fronts(graph, minimum_degree_order(graph))
        fronts = min(filter(None, found), key=lambda fronts: fronts.cost, default=None)
    advice = "Use a graph with fewer long-range edges, or a chordal one."
    if fronts is None:
        room = available_memory()
        raise MemoryError(
            f"Factorising K on this graph fills in more than {room / BYTES_PER_FILL:,.0f} entries, "
            f"which need more than the {room / 1e9:,.1f} GB available. {advice}"
        )
    numbers = 3 * fronts.panel_starts[-1] + fronts.block_room
    require_memory(16.0 * numbers, "Factorising K on this graph", advice)
    return fronts


def _affordable_fronts(graph: Pattern, order: Array) -> Fronts | None:
    # Asking how much memory is free takes as long as analysing a small graph.
    return analyse(graph, order, ALWAYS_FITS / BYTES_PER_FILL) or analyse(
        graph, order, available_memory() / BYTES_PER_FILL
    )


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


@Kernel
def _dissect(starts: Array, neighbours: Array) -> Array:
    """The vertices at one distance from a remote vertex separate the nearer from the further."""
    size = len(starts) - 1
    order, depth = np.arange(size, dtype=np.uint32), np.zeros(size, np.int32)
    queue, waiting, count = np.empty(size + 1, np.uint32), np.empty((size + 1, 2), np.int64), 1
    waiting[0, 0], waiting[0, 1] = 0, size
    while count:
        count -= 1
        low, high = waiting[count, 0], waiting[count, 1]
        part, length = order[low:high], high - low
        for _ in range(2):  # The second search starts where the first ended, at a remote vertex.
            _breadth_first(starts, neighbours, part, depth, queue)
        best, first, last, begin = 0.0, 0, 0, 0
        for end in range(1, length):
            if depth[queue[end]] > depth[queue[begin]]:
                begin = end if depth[queue[end]] > depth[queue[begin]] + 1 else begin
                pairs_parted = begin * (length - end) / (end - begin + 1)
                if pairs_parted > best:
                    best, first, last = pairs_parted, begin, end
                begin = end
        for k in range(first, length):
            part[k] = queue[length - 1 - k + first]
        for side in (low, low + first), (low + first, high - last + first):
            if best > 0 and side[1] - side[0] > 2:
                waiting[count, 0], waiting[count, 1] = side
                count += 1
    return order


@Step
def _breadth_first(
    starts: Array, neighbours: Array, part: Array, depth: Array, queue: Array
) -> None:
    """Sort the part by distance from its last vertex. An empty level parts its components."""
    for vertex in part:
        depth[vertex] = -1
    head = tail = unsigned(0)
    level, root = 0, len(part)
    while tail < len(part):
        root -= 1
        if depth[part[root]] < 0:
            depth[part[root]], queue[tail], tail = level + 1, part[root], tail + unsigned(1)
        while head < tail:
            vertex, level, head = queue[head], depth[queue[head]] + 1, head + unsigned(1)
            for place in range(unsigned(starts[vertex]), unsigned(starts[vertex + 1])):
                # A branch here would be guessed wrongly half the time.
                other = queue[tail] = unsigned(neighbours[place])
                is_new = depth[other] < 0
                depth[other], tail = depth[other] + is_new * (level + 1), tail + unsigned(is_new)
    for k in range(len(part)):
        part[k] = queue[k]
