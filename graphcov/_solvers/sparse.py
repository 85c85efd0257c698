"""Preconditioned L-BFGS on the free entries of a sparse K. It forms no p × p array."""

from collections.abc import Iterator

from graphcov._arrays import SINGULAR, Array
from graphcov._progress import progress
from graphcov._solvers import chordal
from graphcov._solvers.cliques import Cover, invert_blocks, sandwich
from graphcov._solvers.constraints import Constraints
from graphcov._solvers.fronts import Fronts
from graphcov._solvers.multifrontal import selected_inverse
from graphcov._solvers.solution import Solution, residual_proves_existence

METHOD = "sparse L-BFGS"
MEMORY = 12


def solve_sparse(
    target: Array,
    constraints: Constraints,
    start: Array,
    fronts: Fronts,
    cliques: Cover,
    tol: float,
    most_steps: int,
) -> Solution:
    """Iterate from the positive definite `start`; the caller sees whether `tol` was met."""
    iterates = _descend(target, constraints, start, fronts, cliques)
    if fronts.cost > 1e6:
        iterates = iter(progress("Fitting", iterable=iterates))
    for step, (entries, log_det, residual, inverse) in enumerate(iterates):  # noqa: B007
        error = float(abs(residual).max())
        if error <= tol:
            exists = residual_proves_existence(entries, residual, constraints)
            if exists or _is_completable(fronts, inverse, residual):
                return Solution(entries, log_det, error, True, METHOD)
        if step == most_steps or entries[: constraints.size].real.max() * SINGULAR > 1:
            break
    return Solution(entries, log_det, error, _is_completable(fronts, inverse, residual), METHOD)


def _is_completable(fronts: Fronts, inverse: Array, residual: Array) -> bool:
    """On a chordal graph, a partial matrix has a completion if every clique is definite."""
    return chordal.complete(fronts, inverse + fronts.to_panels(residual))[1] < 0


def _descend(
    target: Array, constraints: Constraints, entries: Array, fronts: Fronts, cliques: Cover
) -> Iterator[tuple[Array, float, Array, Array]]:
    """Yield K, log det K, the gradient S − K⁻¹ on the free entries, and the panels of K⁻¹."""
    inner, free = constraints.support.trace_product, constraints.free
    evaluation = selected_inverse(fronts, entries)
    assert evaluation is not None
    inverse, log_det = evaluation
    covariance = fronts.to_entries(inverse)
    gradient = (target - covariance) * free
    history: list[tuple[Array, Array, float]] = []
    scale = 1.0
    while True:
        yield entries, log_det, gradient, inverse
        blocks, singular = invert_blocks(cliques, covariance)
        if singular >= 0:
            return

        direction, weights = -gradient, []
        for move, change, curvature in reversed(history):
            weights.append(inner(move, direction) / curvature)
            direction = direction - weights[-1] * change
        if history:
            _, change, curvature = history[-1]
            scale = curvature / inner(change, sandwich(cliques, blocks, change))
        direction = scale * sandwich(cliques, blocks, direction) * free
        for (move, change, curvature), weight in zip(history, reversed(weights), strict=True):
            direction += (weight - inner(change, direction) / curvature) * move

        slope, linear, length = inner(gradient, direction), inner(target, direction), 1.0
        while True:
            if not slope < 0 or length < 1e-10:
                return
            evaluation = selected_inverse(fronts, entries + length * direction)
            if evaluation is not None:
                covariance = fronts.to_entries(evaluation[0])
                new_gradient = (target - covariance) * free
                new_slope = inner(new_gradient, direction)
                # Near the optimum, rounding hides the fall in value, and the slope tells instead.
                fall = length * linear - (evaluation[1] - log_det)
                close = -length * slope < 1e-3 and new_slope < -0.9 * slope
                if close or fall <= 1e-4 * length * slope:
                    break
            length /= 2
        if new_slope > slope:
            move, change = length * direction, new_gradient - gradient
            history = [*history[1 - MEMORY :], (move, change, length * (new_slope - slope))]
        entries, gradient = entries + length * direction, new_gradient
        inverse, log_det = evaluation
