"""Combinations of a few rows of a matrix G. The rows are at `places`, and come in fours."""

from graphcov._core.arrays import Array
from graphcov._core.compiled import Step


@Step
def subtract_product(G: Array, places: Array, b: Array, target: Array) -> None:
    """Take bG from the target."""
    for four in range(len(places) // 4):
        a = 4 * four
        rows = places[a], places[a + 1], places[a + 2], places[a + 3]
        subtract_four(target, G, rows, (b[a], b[a + 1], b[a + 2], b[a + 3]))


@Step
def subtract_four(target: Array, G: Array, rows: tuple, multiples: tuple) -> None:
    """Multiples of four rows at once, so that the target is written less often."""
    (i0, i1, i2, i3), (m0, m1, m2, m3) = rows, multiples
    for c in range(len(target)):
        target[c] -= m0 * G[i0, c] + m1 * G[i1, c] + m2 * G[i2, c] + m3 * G[i3, c]
