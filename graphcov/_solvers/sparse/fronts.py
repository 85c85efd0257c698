"""The structure of a sparse Cholesky factor, found once before any arithmetic.

Eliminating the vertices in order fills the graph in until it is chordal. A *front* is a clique of
the filled graph. It starts with its *pivots*, the vertices that are eliminated there, and the rest
is its separator, which lies inside its parent front. Children come before their parents.

A matrix on the filled graph is stored as *panels*: for each front, the pivots' rows of its block.
A whole *block* is needed only from the turn of a front's first child until its own.
See the chapter "Computing at scale".
"""

from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel, Step, unsigned
from graphcov._core.pattern import Pattern


class Fronts(NamedTuple):
    pivots: Array
    parent: Array  # −1 at a root
    first_child: Array  # −1 at a leaf
    starts: Array  # front s has members[starts[s] : starts[s + 1]]
    members: Array
    place_in_parent: Array  # of each member of a separator
    panel_starts: Array
    block_starts: Array
    slots: Array  # where each entry of the pattern lies in the panels
    transposed: Array  # whether the panels hold that entry's conjugate
    size: int
    widest: int
    block_room: int  # enough for all the blocks that are needed at one time
    cost: float  # multiplications in one factorisation

    def to_panels(self, entries: Array) -> Array:
        panels = np.zeros(self.panel_starts[-1], entries.dtype)
        panels[self.slots] = self._oriented(entries)
        return panels

    def to_entries(self, panels: Array) -> Array:
        return self._oriented(panels.take(self.slots, axis=-1))

    def clique(self, front: int) -> Array:
        return np.sort(self.members[self.starts[front] : self.starts[front + 1]])

    def separator_in_parent(self, front: int) -> Array:
        return self.place_in_parent[
            self.starts[front] + self.pivots[front] : self.starts[front + 1]
        ]

    def _oriented(self, entries: Array) -> Array:
        if entries.dtype.kind != "c":
            return entries
        return np.where(self.transposed, entries.conj(), entries)


def analyse(graph: Pattern, order: Array, most_fill: float) -> Fronts | None:
    """The fronts of an elimination order, or None if it adds more than `most_fill` edges."""
    starts, neighbours, edges = graph.adjacency
    order = np.ascontiguousarray(order, dtype=np.int64)
    steps = 4 * (graph.size + graph.edge_count)
    most_edges = float(graph.edge_count + most_fill)
    parent, degree = _elimination_tree.for_steps(steps)(starts, neighbours, order, most_edges)
    if len(parent) == 0:
        return None
    return Fronts(*_gather.for_steps(3 * steps)(starts, neighbours, edges, order, parent, degree))


@Step
def take_separator(fronts: Fronts, front: int, blocks: Array) -> None:
    """Fill the last rows and columns of a front's block from its parent's."""
    starts, places, parent = fronts.starts, fronts.place_in_parent, fronts.parent[front]
    pivots, width = fronts.pivots[front], starts[front + 1] - starts[front]
    shared, first = unsigned(width - pivots), unsigned(starts[front] + pivots)
    above, wide = fronts.block_starts[parent], starts[parent + 1] - starts[parent]
    target = unsigned(fronts.block_starts[front] + pivots * (width + 1))
    for i in range(shared):
        source = unsigned(above + places[first + i] * wide)
        for j in range(shared):
            blocks[target + j] = blocks[source + unsigned(places[first + j])]
        target += unsigned(width)


@Kernel
def _elimination_tree(
    starts: Array, neighbours: Array, order: Array, most_edges: float
) -> tuple[Array, Array]:
    """Each vertex's first later neighbour in the filled graph, and how many it has."""
    size = len(order)
    parent = np.full(size, -1)
    degree = np.zeros(size, np.int64)
    seen_by = np.full(size, -1)
    total = 0
    for vertex in order:
        seen_by[vertex] = vertex
        for place in range(starts[vertex], starts[vertex + 1]):
            # The fill joins the vertex to all ancestors of its eliminated neighbours.
            other = neighbours[place]
            while seen_by[other] >= 0 and seen_by[other] != vertex:
                seen_by[other] = vertex
                degree[other] += 1
                total += 1
                if parent[other] < 0:
                    parent[other] = vertex
                other = parent[other]
        if total > most_edges:
            return parent[:0], degree[:0]
    return parent, degree


@Kernel
def _postorder(order: Array, parent: Array, degree: Array) -> Array:
    """An equivalent order in which each subtree is a run, and a front's pivots are adjacent.

    A front's largest child comes first, so that only about log p blocks are ever needed at once.
    """
    size = len(order)
    subtree, twin = np.ones(size + 1, np.int64), np.full(size, -1)
    subtree[size] = 0
    for vertex in order:
        if parent[vertex] >= 0:
            subtree[parent[vertex]] += subtree[vertex]
            if degree[vertex] == degree[parent[vertex]] + 1:
                twin[parent[vertex]] = vertex
    # A front goes by its last pivot. Its largest child is `size` if it has none.
    front, largest = np.arange(size), np.full(size, size)
    for vertex in order[::-1]:
        above = parent[vertex]
        if above >= 0 and twin[above] == vertex:
            front[vertex] = front[above]
        elif above >= 0 and subtree[vertex] > subtree[largest[front[above]]]:
            largest[front[above]] = vertex
    result, rank = np.empty(size, np.int64), np.empty(size, np.int64)
    next_free, next_root = np.empty(size, np.int64), 0
    for vertex in order[::-1]:
        above = parent[vertex]
        if above < 0:
            begin, next_root = next_root, next_root + subtree[vertex]
        elif twin[above] == vertex:
            begin = rank[above] - subtree[vertex]
        elif largest[front[above]] == vertex:
            begin = rank[front[above]] + 1 - subtree[front[above]]
        else:
            begin = next_free[front[above]]
            next_free[front[above]] += subtree[vertex]
        next_free[vertex] = begin + subtree[largest[vertex]]
        rank[vertex] = begin + subtree[vertex] - 1
        result[rank[vertex]] = vertex
    return result


@Kernel
def _place_blocks(parent: Array, first_child: Array, widths: Array) -> tuple[Array, int]:
    """Generations take turns on two stacks, so a parent's block can go while its child's stays."""
    starts, side = np.empty(len(parent), np.int64), np.zeros(len(parent), np.int64)
    height, most = np.zeros(2, np.int64), np.zeros(2, np.int64)
    for front in range(len(parent) - 1, -1, -1):
        above = parent[front]
        own = side[front] = 1 - side[above] if above >= 0 else 0
        starts[front], end = height[own], height[own] + widths[front] ** 2
        most[own] = max(most[own], end)
        if first_child[front] >= 0:
            height[own] = end
        if above >= 0 and first_child[above] == front:
            height[1 - own] = starts[above]
    return starts + side * most[0], most.sum()


@Kernel
def _gather(
    starts: Array, neighbours: Array, edges: Array, order: Array, parent: Array, degree: Array
) -> tuple:
    size = len(order)
    order = _postorder(order, parent, degree)
    front_of = np.empty(size, np.int64)
    row_in_front = np.empty(size, np.int64)
    pivots = np.zeros(size, np.int64)
    front_starts = np.zeros(size + 1, np.int64)
    count, cost = 0, 0.0
    for index in range(size):
        vertex, before = order[index], order[index - 1]
        if index == 0 or parent[before] != vertex or degree[before] != degree[vertex] + 1:
            front_starts[count + 1] = front_starts[count] + degree[vertex] + 1
            count += 1
        front_of[vertex], row_in_front[vertex] = count - 1, pivots[count - 1]
        pivots[count - 1] += 1
        cost += degree[vertex] * (degree[vertex] + 1.0) / 2

    above, first_child = np.full(count, -1), np.full(count, -1)
    panel_starts, widths = np.zeros(count + 1, np.int64), np.empty(count, np.int64)
    eliminated = size
    for front in range(count - 1, -1, -1):
        if parent[order[eliminated - 1]] >= 0:
            above[front] = front_of[parent[order[eliminated - 1]]]
            first_child[above[front]] = front
        eliminated -= pivots[front]
    for front in range(count):
        widths[front] = front_starts[front + 1] - front_starts[front]
        panel_starts[front + 1] = panel_starts[front] + pivots[front] * widths[front]
    block_starts, block_room = _place_blocks(above, first_child, widths)

    # Each vertex in turn joins the fronts from those of its eliminated neighbours up to its own.
    members = np.empty(front_starts[count], np.int64)
    place_in_parent = np.zeros(front_starts[count], np.int64)
    filled = np.zeros(count, np.int64)
    newest = np.full(count, -1)
    done = np.zeros(size, np.bool_)
    slots = np.empty(size + len(edges) // 2, np.int64)
    transposed = np.zeros(len(slots), np.bool_)
    for vertex in order:
        front = front_of[vertex]
        width = front_starts[front + 1] - front_starts[front]
        slots[vertex] = panel_starts[front] + filled[front] * (width + 1)
        members[front_starts[front] + filled[front]] = newest[front] = vertex
        filled[front] += 1
        for place in range(starts[vertex], starts[vertex + 1]):
            other = neighbours[place]
            if not done[other]:
                continue
            front = front_of[other]
            while newest[front] != vertex:
                member, up = front_starts[front] + filled[front], above[front]
                members[member] = newest[front] = vertex
                place_in_parent[member] = filled[up] - (1 if newest[up] == vertex else 0)
                filled[front] += 1
                front = up
            front = front_of[other]
            width = front_starts[front + 1] - front_starts[front]
            row_start = panel_starts[front] + row_in_front[other] * width
            slots[size + edges[place]] = row_start + filled[front] - 1
            transposed[size + edges[place]] = other > vertex
        done[vertex] = True
    tree = pivots[:count], above, first_child
    lists = front_starts[: count + 1], members, place_in_parent
    layout = panel_starts, block_starts, slots, transposed
    return (*tree, *lists, *layout, size, widths.max(), block_room, cost)
