"""Adding and removing edges for as long as −2ℓ + cost × edges falls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import Array, diagonal, outer
from graphcov._core.progress import progress
from graphcov._estimation.record import Record
from graphcov._selection.forecasts import Forecast

# Up to this many variables a step moves one edge; beyond, as many as the forecast supports.
ONE_AT_A_TIME = 15
# Forecasts err, so this many single moves are refitted if they miss the cost by this factor.
TRIALS, DOUBT = 5, 3.0
TRIALS_WHEN_LARGE, DOUBT_WHEN_LARGE = 3, 1.3


class Step(NamedTuple):
    """What was done to which pairs, and the refitted model's edges and log-likelihood."""

    action: str
    pairs: Array
    edges: int
    log_likelihood: float

    @classmethod
    def at_start(cls, fit: Record) -> "Step":
        return cls("start", np.empty((0, 2), int), fit.support.edge_count, fit.log_likelihood)


@dataclass(frozen=True, eq=False)
class Search:
    """The graphs that may be tried, as masks, and the way to `attempt` one given a nearby fit.

    The forecasts take the data to be complete. `information` is the share of its information that
    the gaps leave, roughly; it guides the search, and refitted likelihoods decide.
    """

    attempt: Callable[[Array, Record], Record | None]
    movable: Array
    most_neighbours: int
    information: float

    def run(self, fit: Record, cost: float, direction: str) -> tuple[Record, list[Step]]:
        """Search "forward", "backward" or "both" ways from a fit, each edge costing `cost`."""
        steps = [Step.at_start(fit)]
        ways = {"backward": [False], "forward": [True], "both": [False, True]}[direction]
        with progress("Stepwise search", unit=" steps") as bar:
            while better := self._step(fit, cost, ways):
                changed = np.argwhere(np.triu(fit.support.mask() ^ better.support.mask()))
                edges = better.support.edge_count
                action = "add" if edges > fit.support.edge_count else "remove"
                steps.append(Step(action, changed, edges, better.log_likelihood))
                # Taking turns spares the many short steps that would exhaust one way first.
                fit, ways = better, sorted(ways, reverse=action == "remove")
                bar.update()
        return fit, steps

    def _step(self, fit: Record, cost: float, ways: list[bool]) -> Record | None:
        graph = fit.support.mask()
        small = len(graph) <= ONE_AT_A_TIME
        trials, doubt = (TRIALS, DOUBT) if small else (TRIALS_WHEN_LARGE, DOUBT_WHEN_LARGE)
        unit = fit.sample.n * (2 if fit.sample.is_complex else 1)

        def gain(other: Record | None) -> float:
            if other is None:
                return -np.inf
            extra_edges = other.support.edge_count - fit.support.edge_count
            # The margin keeps rounding from sending the search round in a circle.
            return 2 * (other.log_likelihood - fit.log_likelihood) - cost * extra_edges - 1e-7

        S = fit.sample.summary().covariance
        products = outer(np.sqrt(diagonal(S)))
        forecast = Forecast(fit.precision * products, fit.covariance / products, graph)
        has_room = (graph & self.movable).sum(axis=1) < self.most_neighbours
        singles = []
        for adding in ways:
            change = cost / unit * (self.information if adding else 1 / self.information)
            if adding:
                moves = forecast.additions(S / products, self.movable & outer(has_room))
            else:
                moves = forecast.removals(self.movable, change)
            batch = [] if small else list(moves.in_sequence(change))
            while len(batch):
                if gain(other := self.attempt(_toggled(graph, batch), fit)) > 0:
                    return other
                batch = batch[: len(batch) // 2]
            # In a large model, single moves would go on for long and gain next to nothing.
            if small or moves.matrix is not None:
                singles += list(moves.alone(change / doubt if adding else change * doubt)[:trials])
        best = max(
            (self.attempt(_toggled(graph, [e]), fit) for e in singles), key=gain, default=None
        )
        return best if gain(best) > 0 else None


def _toggled(graph: Array, pairs: list[Array]) -> Array:
    rows, cols = np.transpose(pairs)
    toggled = graph.copy()
    toggled[rows, cols] = toggled[cols, rows] = ~graph[rows, cols]
    return toggled
