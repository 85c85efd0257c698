"""Each vertex's *family*: itself, and a few vertices that come before it in an order.

They are its earlier neighbours; and on a lattice its *corners* too, which are the earlier vertices
that close a square with two of those. See the chapter "Computing at scale".
"""

from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.compiled import Kernel, Step
from graphcov._core.pattern import Pattern
from graphcov._solvers.sparse.ordering import maximum_cardinality_order
from graphcov._solvers.sparse.preconditioner import find

MOST_MEMBERS = 24
# A family's work is the cube of its number of entries. Beyond this mean, it is never repaid.
MOST_WORK = 80**3
# Corners are not sought through a vertex with more neighbours.
MOST_DEGREE = 30


class Families(NamedTuple):
    """Family f has the graph's entries[starts[f] : stops[f]], between its members `ends`.

    They go by their first end, which is the later. The vertex comes last, and has owned[f] of them.
    """

    owned: Array
    starts: Array
    stops: Array
    entries: Array
    ends: Array


def families_of(graph: Pattern, with_corners: bool) -> Families | None:
    """None if they are too large."""
    gather = _gather.for_steps(20 * (graph.size + graph.edge_count))
    families = Families(*gather(*graph.adjacency, maximum_cardinality_order(graph), with_corners))
    return families if len(families.owned) == graph.size else None


@Kernel
def _gather(
    starts: Array, neighbours: Array, edges: Array, order: Array, with_corners: bool
) -> tuple:
    size, room = len(order), 2 * len(edges) + len(order)
    owned, firsts = np.empty(size, np.int64), np.zeros(size + 1, np.int64)
    entries, ends = np.empty(room, np.uint32), np.empty(2 * room, np.uint8)
    members, is_earlier = np.empty(MOST_MEMBERS + 1, np.int64), np.zeros(size, np.bool_)
    paths, count, used, work = np.zeros(size, np.int64), 0, 0, 0
    for vertex in order:
        width = 0
        for place in range(starts[vertex], starts[vertex + 1]):
            if is_earlier[neighbours[place]] and width < MOST_MEMBERS:
                members[width], width = neighbours[place], width + 1
        owned[count] = width + 1
        if width == MOST_MEMBERS or work > MOST_WORK * size:
            break
        if with_corners:
            width = _add_corners(starts, neighbours, is_earlier, paths, members, width)
        members[width], width = vertex, width + 1
        if used + width**2 > len(entries):
            entries = np.concatenate((entries, np.empty(used + width**2, np.uint32)))
            ends = np.concatenate((ends, np.empty(2 * (used + width**2), np.uint8)))
        for a in range(width):
            for b in range(a + 1):
                place = find(starts, neighbours, members[a], members[b]) if b < a else 0
                if place >= 0:
                    entries[used] = size + edges[place] if b < a else members[a]
                    ends[2 * used], ends[2 * used + 1], used = a, b, used + 1
        work += (used - firsts[count]) ** 3
        firsts[count + 1], is_earlier[vertex], count = used, True, count + 1
    return owned[:count], firsts[:-1], firsts[1:], entries, ends.reshape(-1, 2)


@Step
def _add_corners(
    starts: Array, neighbours: Array, is_earlier: Array, paths: Array, members: Array, width: int
) -> int:
    """Returns the new width. The counts in `paths` go up by one turn, and down by the next."""
    parents = members[:width]
    for change in (1, -1):
        for parent in parents:
            paths[parent] += 2 * change  # A member is no corner.
        for parent in parents:
            is_hub = starts[parent + 1] - starts[parent] > MOST_DEGREE
            for place in range(starts[parent], starts[parent if is_hub else parent + 1]):
                other = neighbours[place]
                paths[other] += change
                is_corner = change > 0 and paths[other] == 2 and is_earlier[other]
                if is_corner and width < MOST_MEMBERS - 1:
                    members[width], width = other, width + 1
    return width
