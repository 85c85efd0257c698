"""A sparse fit by L-BFGS: where it starts, which preconditioner serves, and when it ends.

| Preconditioner               | It serves                                                  |
|------------------------------|------------------------------------------------------------|
| Kikuchi's                    | First, on a lattice, for as long as it gains fast          |
| Vecchia's                    | Until it stalls, or a lattice proves to be a smooth field  |
| Cliques, with a coarse term  | Until it stalls; then these two take ever longer turns     |

Only the last can take complex data, large families or prescribed values. The thresholds come from
trials. See the chapter "Computing at scale".
"""

from collections.abc import Callable, Generator, Iterator
from functools import cache

import numpy as np

from graphcov._core.arrays import SINGULAR, Array
from graphcov._core.constraints import Constraints
from graphcov._core.progress import progress
from graphcov._solvers.solution import Solution, residual_proves_existence
from graphcov._solvers.sparse import chordal
from graphcov._solvers.sparse.coarse import CoarseCorrection
from graphcov._solvers.sparse.descent import Choice, Descent, Point
from graphcov._solvers.sparse.families import Families, families_of
from graphcov._solvers.sparse.fronts import Fronts
from graphcov._solvers.sparse.lbfgs import LinearMap
from graphcov._solvers.sparse.preconditioner import Cover, Preconditioner, precondition
from graphcov._solvers.sparse.vecchia import kikuchi, vecchia
from graphcov.errors import NoEstimateError

METHOD = "sparse L-BFGS"
# Tens of steps are usual. Conjugate gradients would need at most one for each unknown.
MOST_STEPS = 5000
# The cliques count most entries more than once, so their first step is short.
SHORT_STEP = 0.25
# A graph counts as a lattice if the mean size of its cliques is below this.
LATTICE_WIDTH = 2.5
# Trial steps that keep leaving the cone show that K is nearly singular, and start the coarse
# correction. On a small graph that costs more than it saves. It follows K every few steps.
OVERSHOOTS, COARSE_FROM_SIZE, RENEWAL = 3, 1000, 4
# A vertex with more neighbours causes such steps by itself, and then the correction does harm.
COARSE_UP_TO_DEGREE = 50
# A preconditioner gives way to the next if this many steps fail to cut the error to a tenth.
PATIENCE, KIKUCHI_PATIENCE = 60, 3
# The cliques' guess at K is poor but definite. These shares of it are tried in the families'.
BLENDS = 0, 0.1, 1


def solve_sparse(
    target: Array,
    constraints: Constraints,
    start: Array,
    fronts: Fronts,
    cliques: Cover,
    tol: float,
) -> Iterator[Solution]:
    """The feasible `start`, and then each iterate. The caller sees if the last one meets `tol`."""
    yield Solution(start, np.nan, np.inf, False, METHOD)
    points = _points(Descent(target, constraints, fronts), start, cliques)
    if fronts.cost > 1e7:  # A bar would slow a small fit measurably.
        points = iter(progress("Fitting", iterable=points))
    for step, (entries, log_det, residual, inverse) in enumerate(points):
        error, has_diverged = float(abs(residual).max()), entries.real.max() * SINGULAR > 1
        last, exists = step == min(len(target), MOST_STEPS) or has_diverged, False
        if error <= tol or last:
            exists = residual_proves_existence(entries, residual, constraints)
            # On the filled graph, which is chordal, a completion needs only definite cliques.
            exists = exists or chordal.complete(fronts, inverse + fronts.to_panels(residual))[1] < 0
        yield Solution(entries, log_det, error, exists, METHOD)
        if exists or last:
            return


def _points(descent: Descent, start: Array, cliques: Cover) -> Iterator[Point]:
    graph, S = descent.constraints.support, descent.target
    if not descent.constraints.is_graph:
        yield from descent.points(descent.evaluate(start), _renewed(descent, cliques), SHORT_STEP)
        return
    is_lattice = cliques.widths.mean() < LATTICE_WIDTH
    is_field = graph.size >= COARSE_FROM_SIZE and graph.degrees.max() <= COARSE_UP_TO_DEGREE
    families = None if np.iscomplexobj(S) else families_of(graph, with_corners=is_lattice)

    def is_smooth() -> bool:
        return is_field and descent.overshoots >= OVERSHOOTS

    point = (yield from _boldly(descent, families)) if families and is_lattice else None
    # The fit's marginal on each clique is known in advance: it is S.
    plain = precondition(cliques, S, graph.size)
    corrected = _corrected(descent, plain, is_smooth)
    if (safe := families and vecchia(families, S)) is None:
        point = point or descent.best_multiple(plain.guess)
        yield from descent.points(point, corrected, SHORT_STEP)
        return
    point = point or _first_definite(descent, safe(S), plain.guess)
    patience = PATIENCE

    def local(step: int, point: Point) -> LinearMap | None:
        """A smooth lattice ends only the first turn, since the cliques may do no better."""
        return None if patience == PATIENCE and is_lattice and is_smooth() else safe

    while before := point:
        point = yield from descent.points(point, _while_gaining(local, patience), 1)
        point = yield from descent.points(point, _while_gaining(corrected, patience), SHORT_STEP)
        if point is before:
            return
        patience *= 2


def _boldly(descent: Descent, families: Families) -> Generator[Point, None, Point | None]:
    """The inverse Hessian takes S to K, so a good guess at the one gives one at the other."""
    if (bold := kikuchi(families, descent.target)) is None:
        return None
    choose = _while_gaining(lambda *_: bold, KIKUCHI_PATIENCE)
    return (yield from descent.points(descent.best_multiple(bold(descent.target)), choose, 1))


def _first_definite(descent: Descent, good: Array, definite: Array) -> Point | None:
    for share in BLENDS:
        if point := descent.best_multiple((1 - share) * good + share * definite):
            return point
    return None


def _while_gaining(choose: Choice, patience: int) -> Choice:
    """The same choice, until that many steps fail to cut the error to a tenth."""
    milestone, reached_at = np.inf, 0

    def impatient(step: int, point: Point) -> LinearMap | None:
        nonlocal milestone, reached_at
        if (error := abs(point.gradient).max()) < milestone / 10:
            milestone, reached_at = error, step
        return choose(step, point) if step - reached_at < patience else None

    return impatient


def _renewed(descent: Descent, cliques: Cover) -> Choice:
    """With prescribed values the cliques' marginals are not known, so they follow K."""

    def choose(step: int, point: Point) -> LinearMap | None:
        covariance = descent.fronts.to_entries(point.inverse)
        try:
            return precondition(cliques, covariance, descent.fronts.size)
        except NoEstimateError:  # It is the iterate that has turned singular, and not S.
            return None

    return choose


def _corrected(descent: Descent, plain: Preconditioner, is_smooth: Callable[[], bool]) -> Choice:
    """The cliques, with the coarse correction once the field has proved smooth."""
    graph = descent.constraints.support
    coarse = cache(lambda: CoarseCorrection(graph, descent.fronts, plain, descent.target))
    current: LinearMap = plain

    def choose(step: int, point: Point) -> LinearMap:
        nonlocal current
        if step % RENEWAL == 0 and is_smooth():
            current = coarse().near(point.entries)
        return current

    return choose
