"""Choosing a penalty, and how hard to prune, by the likelihood of held-out rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphcov._arrays import Array
from graphcov._progress import progress
from graphcov._result import Fit
from graphcov._tasks.refitted_path import Candidates, past_the_best


class Fold(NamedTuple):
    """The models for the training rows, and a fit's −2ℓ on the rows held out from them."""

    candidates: Candidates
    loss: Callable[[Fit], float]


def cross_validate_path(folds: list[Fold], penalties: Array) -> tuple[list[float], list[Fit]]:
    """The total held-out loss at each penalty reached, and each fold's fit at the best."""
    best = [fold.candidates.smallest for fold in folds]
    losses: list[float] = []
    edges: list[int] = []
    paths = zip(penalties, *(fold.candidates.path(penalties) for fold in folds), strict=False)
    for penalty, *fits in progress("Cross-validating", iterable=paths):
        losses.append(_total_loss(folds, fits))
        edges.append(fits[0]._support.edge_count)
        if np.argmin(losses) == len(losses) - 1:
            best = fits
        if past_the_best(losses, edges, penalty, fits[0]):
            break
    return losses, best


def cross_validate_cost(folds: list[Fold], fits: list[Fit], costs: Array) -> float:
    """Prune each fold's fit at rising costs, and take the one with the least held-out loss.

    The held-out rows never choose an edge, so they judge the pruning fairly.
    """
    losses = []
    for cost in progress("Pruning", iterable=costs):
        fits = [
            fold.candidates.search.run(fit, cost, "backward")[0]
            for fold, fit in zip(folds, fits, strict=True)
        ]
        losses.append(_total_loss(folds, fits))
    # Costs that leave the same graphs tie, and the highest of them is the safest.
    return float(costs[np.array(losses) <= min(losses) + 1e-4][-1])


def _total_loss(folds: list[Fold], fits: list[Fit]) -> float:
    return sum(fold.loss(fit) for fold, fit in zip(folds, fits, strict=True))
