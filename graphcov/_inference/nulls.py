"""What `check` and `compare` share: the choice of a null law, and the parametric bootstrap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphcov._core.arrays import Array
from graphcov._core.constraints import Constraints
from graphcov._core.gaussian import half_dimension
from graphcov._estimation.monte_carlo import Experiment, Population, replicate
from graphcov._estimation.record import Record
from graphcov._estimation.sparse_population import SparsePopulation
from graphcov._inference.diagnosis import OUTLIERS, Diagnosis
from graphcov._inputs.incomplete import Incomplete
from graphcov._inputs.moments import Sample
from graphcov._inputs.numbers import read_choice, read_count
from graphcov._solvers.dispatch import FEW_UNKNOWNS
from graphcov._solvers.first_order import is_dense, sweeps_pay
from graphcov._solvers.sparse.factor import fronts_of
from graphcov.errors import ConvergenceError, NoEstimateError
from graphcov.laws._approximate import ChiSquared, Simulated
from graphcov.laws._beta_product import earlier_neighbour_counts, nested_chordal
from graphcov.laws._block import FixedBlock
from graphcov.laws._law import Discrepancy, Law

METHODS = ("auto", "exact", "bootstrap", "chi-squared", "sign-flip")
# The deviance is inflated by a factor of up to about 1 + (p + 1)/n, which moves a χ² probability by
# up to about 0.3 (p + 1) √df / n. Below this bound that is less than the error of 999 draws.
CHI_SQUARED_BOUND = 0.01


@dataclass(frozen=True)
class Options:
    """How the user wants a null law found."""

    method: str
    draws: int
    seed: Any
    n_jobs: int | None

    def __post_init__(self) -> None:
        read_choice(self.method, "method", METHODS)
        object.__setattr__(self, "draws", read_count(self.draws, "draws"))

    def flips_signs(self, samples: list[Sample | Incomplete], diagnoses: list[Diagnosis]) -> bool:
        """The other laws are those of complete, independent and Gaussian rows."""
        has_gaps = any(isinstance(sample, Incomplete) for sample in samples)
        if has_gaps and self.method in ("exact", "bootstrap"):
            raise ValueError(f'Incomplete rows have no {self.method} law. Use method="auto".')
        needed = has_gaps or not all(diagnosis.passed for diagnosis in diagnoses)
        if self.method != "sign-flip" and not (self.method == "auto" and needed):
            return False
        if self.method == "auto" and any(diagnosis.ruled_by_outliers for diagnosis in diagnoses):
            raise ValueError(f"No test holds its level here: {OUTLIERS}")
        if any(sample.rows() is None for sample in samples):
            raise ValueError(
                "Only sign flips hold their level with gaps, heavy tails or dependence, and they "
                "need the rows of every sample. Pass the rows in place of Moments."
            )
        return True


@dataclass(frozen=True, eq=False)
class Null:
    """The law of a statistic Y ≥ 0 under a true model, and where it came from."""

    method: str
    law: Discrepancy

    def pvalue(self, observed: float) -> float:
        if self.law.is_zero:
            return 1.0
        above = float(Law(self.method, self.law).log.cdf(-observed))
        if isinstance(self.law, Simulated):
            # The observed value counts as one more draw, which makes the test's level exact.
            count = len(self.law.values)
            return (1 + round(count * above)) / (1 + count)
        return above


def model_of(fit: Record, test: str) -> Constraints:
    """The constraints of a fit, unless it is of a kind whose statistics have no known law."""
    model = fit.model(test)
    if fit.saw_its_data:
        raise ValueError(
            "These rows chose the graph, so a test on them would flatter it. Use fresh "
            "data: check(fit, held_out=rows), or fit.refit(rows)."
        )
    return model


def deviance_weight(sample: Any) -> float:
    """2cn, the factor between a deviance and the Y of `Null`."""
    return 2 * half_dimension(sample.is_complex) * sample.n


def formula_null(
    fit: Record, small: Constraints, large: Constraints | None, method: str
) -> Null | None:
    """The exact or χ² law of the drop in deviance over 2cn; None if it needs the bootstrap.

    `large` is None for the saturated model.
    """
    sample = fit.sample
    df = fit.df() - (0 if large is None else large.prescribed_count(sample.is_complex))
    chi_squared = ChiSquared(df, deviance_weight(sample))
    if df == 0:
        return Null("exact: nothing to test", chi_squared)
    if method in ("auto", "exact") and (exact := _exact_null(fit, small, large)):
        return exact
    if method == "exact":
        raise ValueError(
            "Exact laws are known for chordal graphs and for one prescribed block, and this is "
            'neither. Use method="auto".'
        )
    accurate = (small.size + 1) * np.sqrt(df) <= CHI_SQUARED_BOUND * sample.n
    if method == "chi-squared" or (method == "auto" and accurate):
        return Null("chi-squared limit", chi_squared)
    return None


def _exact_null(fit: Record, small: Constraints, large: Constraints | None) -> Null | None:
    p, m, c = small.size, fit.sample.wishart_df, half_dimension(fit.sample.is_complex)
    if large is not None and large.prescribed_count() == 0:
        large = None
    if small.is_graph:
        fewer = earlier_neighbour_counts(small.support)
        more = np.arange(p) if large is None else earlier_neighbour_counts(large.support)
        if fewer is not None and more is not None:
            return Null("exact: chordal graph", nested_chordal(fewer, more, m, c))
    elif large is None and (block := small.block()) is not None:
        law = FixedBlock(p, len(block), m, fit.sample.n, c, likelihood_ratio=True)
        return Null("exact: prescribed block", law)
    return None


def population_of(fit: Record) -> Population | SparsePopulation:
    """The fitted model, to draw from. On a small or dense graph, whole matrices are quicker."""
    graph = fit.support
    if graph.size + graph.edge_count > FEW_UNKNOWNS and not is_dense(graph):
        fronts = fronts_of(graph)
        if not sweeps_pay(graph, fronts.cost):
            return SparsePopulation.of(fit, fronts)
    return Population.of(fit.covariance, fit.sample.is_complex)


def bootstrap(fit: Record, experiment: Experiment, options: Options, step: int = 0) -> list[Null]:
    """A null for each row of the values of an experiment on samples from the fitted model."""
    labels = fit.variables
    try:
        with labels.naming_errors():
            values = replicate(
                experiment, options.draws, len(labels), options.seed, options.n_jobs, step
            )
    except NoEstimateError as error:
        raise NoEstimateError(
            f"The bootstrap needs more observations, as one of its samples has no fit. {error}",
            error.variables,
        ) from None
    except ConvergenceError as error:
        raise ConvergenceError(
            f"The bootstrap failed. {error} Use more observations, or drop a variable that the "
            "others almost determine.",
            optimality_error=error.optimality_error,
        ) from None
    rows: Array = np.sort(np.atleast_2d(values))
    return [Null(f"bootstrap, {options.draws:,} draws", Simulated(row)) for row in rows]
