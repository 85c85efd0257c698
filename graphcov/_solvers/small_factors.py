"""A small positive definite S as MᴴDM, where M is lower triangular with ones on its diagonal.

The factor starts at `own` in the flat array `factors`, with rows of length `width`, and has D in
place of those ones. It is built from the last variable to the first. D_ii is then the variance of
variable i given the later ones, and column i of M⁻¹ holds the weights of that residual.
"""

from graphcov._core.arrays import Array
from graphcov._core.compiled import Step, unsigned


@Step
def add_term(factors: Array, own: int, width: int, size: int, weight: float, v: Array) -> None:
    """Add weight · vᴴv to MᴴDM, by Givens's rotations without their square roots."""
    for j in range(size - 1, -1, -1):
        row, lead = unsigned(own + j * width), v[unsigned(j)]
        old = factors[row + unsigned(j)].real
        new = factors[row + unsigned(j)] = old + weight * (lead * lead.conjugate()).real
        share, pull = old / new, weight * lead.conjugate() / new
        for i in range(unsigned(j)):
            entry = factors[row + i]
            factors[row + i], v[i] = share * entry + pull * v[i], v[i] - lead * entry
        weight *= share


@Step
def extend(factors: Array, own: int, width: int, i: int, v: Array) -> float:
    """Find column i of M from row i of S, which is v. Returns its entry of D."""
    variance = v[unsigned(i)].real
    for j in range(width - 1, i, -1):
        row, lead = unsigned(own + j * width), v[unsigned(j)]
        slope = factors[row + unsigned(i)] = lead.conjugate() * (
            1 / factors[row + unsigned(j)].real
        )
        variance -= (slope * lead).real
        for k in range(unsigned(i + 1), unsigned(j)):
            v[k] -= lead * factors[row + k]
    factors[unsigned(own + i * width + i)] = variance
    return variance


@Step
def invert_column(factors: Array, own: int, width: int, i: int, v: Array) -> None:
    """Make v column i of M⁻¹."""
    v[unsigned(i)] = 1
    for j in range(i + 1, width):
        row = unsigned(own + j * width)
        total = -factors[row + unsigned(i)]
        for k in range(unsigned(i + 1), unsigned(j)):
            total -= factors[row + k] * v[k]
        v[unsigned(j)] = total
