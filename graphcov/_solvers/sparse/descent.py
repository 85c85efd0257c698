"""Preconditioned L-BFGS on the free entries of a sparse K. It forms no p × p array.

The objective is tr SK − log det K, and its gradient S − K⁻¹. See the chapter "Computing at scale".
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import SINGULAR, Array
from graphcov._core.constraints import Constraints
from graphcov._core.progress import progress
from graphcov._solvers.solution import Solution, residual_proves_existence
from graphcov._solvers.sparse import chordal
from graphcov._solvers.sparse.coarse import CoarseCorrection
from graphcov._solvers.sparse.fronts import Fronts
from graphcov._solvers.sparse.hubs import hub_fitter
from graphcov._solvers.sparse.lbfgs import History, LinearMap
from graphcov._solvers.sparse.multifrontal import selected_inverse
from graphcov._solvers.sparse.preconditioner import Cover, precondition
from graphcov.errors import NoEstimateError

METHOD = "sparse L-BFGS"
# Tens of steps are usual. Conjugate gradients would need at most one for each unknown.
MOST_STEPS = 5000
# Trial steps that keep leaving the cone show that K is nearly singular, and start the coarse
# correction. On a small graph that costs more than it saves. It follows K every few steps.
OVERSHOOTS, COARSE_FROM_SIZE, RENEWAL = 3, 1000, 4
# A vertex with more neighbours causes such steps by itself, and then the correction does harm.
COARSE_UP_TO_DEGREE = 50


class _Point(NamedTuple):
    entries: Array
    log_det: float
    gradient: Array
    inverse: Array  # as panels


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
    points = _Descent(target, constraints, fronts).points(start, cliques)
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


class _Descent:
    def __init__(self, target: Array, constraints: Constraints, fronts: Fronts) -> None:
        self.target, self.constraints, self.fronts = target, constraints, fronts
        self.inner = constraints.support.trace_product
        self.fit_hubs = hub_fitter(target, constraints, fronts)
        self.overshoots = 0

    def points(self, start: Array, cliques: Cover) -> Iterator[_Point]:
        graph, is_graph = self.constraints.support, self.constraints.is_graph
        history = History(self.constraints, self.target.dtype)
        preconditioner: LinearMap
        if is_graph:  # The fit's marginal on each clique is known in advance: it is S.
            preconditioner = plain = precondition(cliques, self.target, graph.size)
            start = plain.guess * (graph.size / self.inner(plain.guess, self.target))
        point, coarse = self.evaluate(start), None
        is_field = graph.size >= COARSE_FROM_SIZE and graph.degrees.max() <= COARSE_UP_TO_DEGREE
        for step in count():
            if point is None:
                return
            yield point
            renew = is_field and self.overshoots >= OVERSHOOTS and step % RENEWAL == 0
            if not is_graph:
                covariance = self.fronts.to_entries(point.inverse)
                try:
                    preconditioner = precondition(cliques, covariance, graph.size)
                except NoEstimateError:  # It is the iterate that has turned singular, and not S.
                    return
            elif renew:
                coarse = coarse or CoarseCorrection(graph, self.fronts, plain, self.target)
                preconditioner = coarse.near(point.entries)
            # P's best scale settles quickly, and each estimate of it costs a use of P.
            rescale = renew or step <= 2 or step % 16 == 0
            direction = history.direction(point.gradient, preconditioner, rescale)
            before, point = point, self.search(point, direction)
            if point:
                history.add(point.entries - before.entries, point.gradient - before.gradient)

    def evaluate(self, entries: Array) -> _Point | None:
        """None if K is not positive definite."""
        entries = self.fit_hubs(entries)
        if (evaluation := selected_inverse(self.fronts, entries)) is None:
            return None
        inverse, log_det = evaluation
        gradient = self.constraints.on_free(self.target - self.fronts.to_entries(inverse))
        return _Point(entries, log_det, gradient, inverse)

    def search(self, point: _Point, direction: Array) -> _Point | None:
        """Shorten the step until the objective falls, by Armijo's rule; None if it never does."""
        slope, length = self.inner(point.gradient, direction), 1.0
        while slope < 0 and length > 1e-10:
            if (trial := self.evaluate(point.entries + length * direction)) is None:
                length, self.overshoots = length / 4, self.overshoots + 1
                continue
            rise = self.inner(self.target, trial.entries - point.entries)
            if rise - (trial.log_det - point.log_det) <= 1e-4 * length * slope:
                return trial
            # Near the optimum, rounding hides the fall in value, and the slope tells instead.
            if -length * slope < 1e-3 and self.inner(trial.gradient, direction) < -0.9 * slope:
                return trial
            length /= 2
        return None
