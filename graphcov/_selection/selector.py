"""One whole selection: propose graphs, score them, and search from the best."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphcov._core.pattern import Pattern
from graphcov._core.progress import progress
from graphcov._estimation.record import Record
from graphcov._inference.diagnosis import diagnose, inflation
from graphcov._inference.folds import deal
from graphcov._inputs.incomplete import Incomplete
from graphcov._inputs.moments import Sample
from graphcov._selection.candidates import Candidates, past_the_best
from graphcov._selection.criteria import Criterion, chance_gain, criterion
from graphcov._selection.held_out import Fold, cross_validate_cost, cross_validate_path, folds_of
from graphcov._selection.stepwise import Step
from graphcov._selection.tuned_lasso import tune_lasso
from graphcov.storage import Stored


class Outcome(NamedTuple):
    fit: Record
    score: Criterion
    steps: list[Step]
    path: pd.DataFrame | None
    assumptions: str


@dataclass(frozen=True, eq=False)
class Selector(Stored):
    """The options of `select`, once read. A fit keeps them, so that it can be selected again."""

    method: str
    criterion: str
    direction: str
    start: Pattern | None
    keep: Pattern
    zeros: Pattern
    missing: str | None
    gamma: float
    alpha: float
    folds: int
    seed: int
    refit: bool
    tol: float

    def fit(self, data: Sample | Incomplete) -> Record:
        return self.run(data).fit

    def run(self, data: Sample | Incomplete) -> Outcome:
        candidates = Candidates(data, self.keep, self.zeros, self.missing, self.tol)
        if self.refit:
            candidates.require_bounded()
        sample, diagnosis = candidates.smallest.sample, diagnose(data, candidates.smallest)
        factor = inflation(data, diagnosis, in_a_search=True)
        score = criterion(self.criterion, sample, self.gamma, self.alpha, factor)
        if self.refit and self.criterion == "ebic":
            least = chance_gain(sample, candidates.degrees / factor, self.gamma)
            score = replace(score, cost=max(score.cost, least))
        folds = self._folds(candidates, shuffle=not diagnosis.memory) if self.method == "cv" else []

        if not self.refit:
            fit, path = tune_lasso(candidates, score, folds)
            steps = [Step.at_start(fit)]
        elif self.method == "stepwise":
            first, path = _starting_fit(candidates, self.start, self.direction), None
            fit, steps = candidates.search.run(first, score.cost, self.direction)
        elif self.method == "ebic":
            first, path = _best_on_path(candidates, score)
            fit, steps = candidates.search.run(first, score.cost, "both")
        else:
            first, path, score = _best_by_folds(candidates, folds, score)
            fit, steps = candidates.search.run(first, score.cost, "backward")
        if fit.estimator.tol > self.tol:
            fit = candidates.fit_graph(fit.support, fit)

        how = f"selected by {self.criterion if self.method == 'stepwise' else self.method}"
        kept = data.kept() if isinstance(data, Sample) else fit.sample
        fit = replace(fit, sample=kept, method=f"{how}; {fit.method}", selected=True, selector=self)
        done = "; the folds are consecutive" if folds and diagnosis.memory else ""
        done = (
            f"; {data.n:,} rows count as {data.n / factor:,.0f}{done}"
            if not diagnosis.passed
            else ""
        )
        return Outcome(fit, score, steps, path, diagnosis.describe() + done)

    def _folds(self, candidates: Candidates, shuffle: bool) -> list[Fold]:
        if candidates.sample.rows() is None:
            raise ValueError('Cross-validation needs rows, not Moments. Pass them, or use "ebic".')
        return folds_of(candidates, deal(candidates.sample.n, self.folds, self.seed, shuffle))


def _starting_fit(candidates: Candidates, start: Pattern | None, direction: str) -> Record:
    if start is None and direction != "backward":
        return candidates.smallest
    wanted = True if start is None else start.mask()
    graph = (wanted & candidates.search.movable) | candidates.keep.mask()
    advice = "This is the search's first graph: pass a sparser start=, or go forward."
    with candidates.sample.variables.naming_errors(advice):
        return candidates.fit_graph(Pattern.from_mask(graph))


def _best_on_path(candidates: Candidates, score: Criterion) -> tuple[Record, pd.DataFrame]:
    penalties, best = candidates.penalties(), candidates.smallest
    scores: list[float] = []
    edges: list[int] = []
    fits = progress("Refitting the path", iterable=candidates.path(penalties))
    for penalty, fit in zip(penalties, fits, strict=False):
        scores.append(score.of(fit))
        edges.append(fit.support.edge_count)
        best = min(best, fit, key=score.of)
        if past_the_best(scores, edges, penalty, fit):
            break
    index = pd.Index(penalties[: len(scores)], name="penalty")
    return best, pd.DataFrame({"edges": edges, score.name: scores}, index)


def _best_by_folds(
    whole: Candidates, folds: list[Fold], ebic: Criterion
) -> tuple[Record, pd.DataFrame, Criterion]:
    # Start where no fold has an edge yet.
    everyone = [whole, *(fold.candidates for fold in folds)]
    penalties = max((candidates.penalties() for candidates in everyone), key=np.max)
    losses, fold_fits = cross_validate_path(folds, penalties)
    costs = np.append(0, np.geomspace(2, 2 * max(ebic.cost, 2), 7))
    score = Criterion("criterion", cross_validate_cost(folds, fold_fits, costs))
    best, columns = whole.smallest, []
    for index, fit in enumerate(islice(whole.path(penalties), len(losses))):
        columns.append((fit.support.edge_count, score.of(fit), losses[index]))
        best = fit if index <= np.argmin(losses) else best
    reached = pd.Index(penalties[: len(columns)], name="penalty")
    return best, pd.DataFrame(columns, reached, ["edges", score.name, "held_out_loss"]), score
