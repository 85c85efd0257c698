"""Preconditioned L-BFGS on the free entries of a sparse K. It forms no p × p array.

The objective is tr SK − log det K, and its gradient S − K⁻¹. See the chapter "Computing at scale".
"""

from collections.abc import Callable, Generator
from itertools import count
from typing import NamedTuple

from graphcov._core.arrays import Array
from graphcov._core.constraints import Constraints
from graphcov._solvers.sparse.fronts import Fronts
from graphcov._solvers.sparse.hubs import hub_fitter
from graphcov._solvers.sparse.lbfgs import History, LinearMap
from graphcov._solvers.sparse.multifrontal import selected_inverse


class Point(NamedTuple):
    entries: Array
    log_det: float
    gradient: Array
    inverse: Array  # as panels


# The preconditioner for a step, from its number and its point; or None to stop.
Choice = Callable[[int, Point], LinearMap | None]


class Descent:
    def __init__(self, target: Array, constraints: Constraints, fronts: Fronts) -> None:
        self.target, self.constraints, self.fronts = target, constraints, fronts
        self.inner = constraints.support.trace_product
        self.fit_hubs = hub_fitter(target, constraints, fronts)
        self.overshoots = 0  # trial steps that have left the cone

    def points(
        self, point: Point | None, choose: Choice, first_length: float
    ) -> Generator[Point, None, Point | None]:
        """Descend from a point until told to stop, or no step helps. Returns the last."""
        if point is None:
            return None
        history, last = History(self.constraints, self.target.dtype, first_length), None
        for step in count():
            yield point
            if (preconditioner := choose(step, point)) is None:
                break
            # P's best scale settles quickly, and each estimate of it costs a use of P.
            is_unsettled = preconditioner is not last or (step <= 2 and first_length < 1)
            rescale, last = is_unsettled or step % 16 == 0, preconditioner
            direction = history.direction(point.gradient, preconditioner, rescale)
            if (trial := self.search(point, direction)) is None:
                break
            history.add(trial.entries - point.entries, trial.gradient - point.gradient)
            point = trial
        return point

    def best_multiple(self, guess: Array) -> Point | None:
        return self.evaluate(guess * (self.fronts.size / self.inner(guess, self.target)))

    def evaluate(self, entries: Array) -> Point | None:
        """None if K is not positive definite."""
        entries = self.fit_hubs(entries)
        if (evaluation := selected_inverse(self.fronts, entries)) is None:
            return None
        inverse, log_det = evaluation
        gradient = self.constraints.on_free(self.target - self.fronts.to_entries(inverse))
        return Point(entries, log_det, gradient, inverse)

    def search(self, point: Point, direction: Array) -> Point | None:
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
