"""A sparse fit by L-BFGS: where it starts, which preconditioner serves, and when it ends.

The families serve almost everywhere. The cliques take complex data, large families and prescribed
values; and with their coarse correction they do better on a smooth lattice. The thresholds come
from trials. See the chapter "Computing at scale".
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from graphcov._core.arrays import SINGULAR, Array
from graphcov._core.constraints import Constraints
from graphcov._core.progress import progress
from graphcov._solvers.solution import Solution, residual_proves_existence
from graphcov._solvers.sparse import chordal
from graphcov._solvers.sparse.coarse import CoarseCorrection
from graphcov._solvers.sparse.descent import Choice, Descent, Point
from graphcov._solvers.sparse.fronts import Fronts
from graphcov._solvers.sparse.lbfgs import LinearMap
from graphcov._solvers.sparse.preconditioner import Cover, Preconditioner, precondition
from graphcov._solvers.sparse.vecchia import family_preconditioner
from graphcov.errors import NoEstimateError

METHOD = "sparse L-BFGS"
# Tens of steps are usual. Conjugate gradients would need at most one for each unknown.
MOST_STEPS = 5000
# The length of a first step from far away, or by the cliques, which count most entries twice over.
SHORT_STEP = 0.25
# A graph counts as a lattice if the mean size of its cliques is below this.
LATTICE_WIDTH = 2.5
# Trial steps that keep leaving the cone show that K is nearly singular, and start the coarse
# correction. On a small graph that costs more than it saves. It follows K every few steps.
OVERSHOOTS, COARSE_FROM_SIZE, RENEWAL = 3, 1000, 4
# A vertex with more neighbours causes such steps by itself, and then the correction does harm.
COARSE_UP_TO_DEGREE = 50
# The cliques give way to the families if this many steps fail to cut the error to a tenth.
PATIENCE = 60


def solve_sparse(
    target: Array,
    constraints: Constraints,
    start: Array,
    fronts: Fronts,
    cliques: Cover,
    tol: float,
    most_steps: int,
) -> Solution:
    """Iterate from the feasible `start` or a better guess. The caller sees if `tol` is met."""
    points = _points(Descent(target, constraints, fronts), start, cliques)
    if fronts.cost > 1e7:  # A bar would slow a small fit measurably.
        points = iter(progress("Fitting", iterable=points))
    entries, log_det, error, exists = start, np.nan, np.inf, False
    for step, (entries, log_det, residual, inverse) in enumerate(points):  # noqa: B007
        error, has_diverged = float(abs(residual).max()), entries.real.max() * SINGULAR > 1
        last = step == min(len(target), most_steps) or has_diverged
        if error <= tol or last:
            exists = residual_proves_existence(entries, residual, constraints)
            # On the filled graph, which is chordal, a completion needs only definite cliques.
            exists = exists or chordal.complete(fronts, inverse + fronts.to_panels(residual))[1] < 0
            if exists or last:
                break
    return Solution(entries, log_det, error, exists, METHOD)


def _points(descent: Descent, start: Array, cliques: Cover) -> Iterator[Point]:
    graph, S = descent.constraints.support, descent.target
    if not descent.constraints.is_graph:
        yield from descent.points(descent.evaluate(start), _renewed(descent, cliques), SHORT_STEP)
        return
    # The fit's marginal on each clique is known in advance: it is S.
    plain, is_lattice = precondition(cliques, S, graph.size), cliques.widths.mean() < LATTICE_WIDTH
    families = family_preconditioner(graph, S, with_corners=is_lattice)
    is_field = graph.size >= COARSE_FROM_SIZE and graph.degrees.max() <= COARSE_UP_TO_DEGREE

    def is_smooth() -> bool:
        return is_field and descent.overshoots >= OVERSHOOTS

    # The inverse Hessian takes S to K, so a good guess at the one gives a good guess at the other.
    point = descent.best_multiple(families(S)) if families else None
    point = yield from descent.points(
        point, lambda *_: None if is_lattice and is_smooth() else families, 1
    )
    point = point or descent.best_multiple(plain.guess)
    if is_lattice or not families:
        choose = _corrected(descent, plain, is_smooth, PATIENCE if families else np.inf)
        point = yield from descent.points(point, choose, SHORT_STEP)
    if families:
        yield from descent.points(point, lambda *_: families, SHORT_STEP)


def _renewed(descent: Descent, cliques: Cover) -> Choice:
    """With prescribed values the cliques' marginals are not known, so they follow K."""

    def choose(step: int, point: Point) -> LinearMap | None:
        covariance = descent.fronts.to_entries(point.inverse)
        try:
            return precondition(cliques, covariance, descent.fronts.size)
        except NoEstimateError:  # It is the iterate that has turned singular, and not S.
            return None

    return choose


def _corrected(
    descent: Descent, plain: Preconditioner, is_smooth: Callable[[], bool], patience: float
) -> Choice:
    """The cliques, with the coarse correction once the field has proved smooth."""
    graph, milestone, reached_at = descent.constraints.support, np.inf, 0
    coarse = cache(lambda: CoarseCorrection(graph, descent.fronts, plain, descent.target))
    current: LinearMap = plain

    def choose(step: int, point: Point) -> LinearMap | None:
        nonlocal current, milestone, reached_at
        if (error := abs(point.gradient).max()) < milestone / 10:
            milestone, reached_at = error, step
        if step % RENEWAL == 0 and is_smooth():
            current = coarse().near(point.entries)
        return current if step - reached_at <= patience else None

    return choose
