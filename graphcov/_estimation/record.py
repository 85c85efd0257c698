"""What was fitted, and how. Every estimator gives a `Record`, and all inference starts from one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from graphcov._core.arrays import Array, frozen, outer
from graphcov._core.constraints import Constraints
from graphcov._core.gaussian import covariance_parameters
from graphcov._core.labels import Labels
from graphcov._core.memory import require_memory
from graphcov._core.pattern import Pattern
from graphcov._inputs.incomplete import Incomplete
from graphcov._inputs.moments import Sample
from graphcov._inputs.origin import Origin
from graphcov._solvers.whole_inverse import whole_inverse
from graphcov.storage import Stored


@dataclass(frozen=True, eq=False)
class Estimator(Stored, ABC):
    """All that defines a fit but the data. It maximises log det K − tr SK − `penalty_at(K)`."""

    tol: float = field(default=1e-8, kw_only=True)

    @abstractmethod
    def fit(self, sample: Sample, near: "Record | None" = None) -> "Record":
        """The estimate from complete data. It may start from that of a `near` problem."""

    def penalty_at(self, precision: Array) -> float:
        return 0.0

    def unpenalised(self, size: int) -> Constraints:
        """The model whose free entries nothing but the likelihood holds back."""
        return Constraints.of_graph(Pattern.empty(size))

    def refusal(self, quantity: str) -> str:
        """Why a fit with no `constraints` or `equations` lacks a quantity, and what to do."""
        return f"This fit has no {quantity}."


@dataclass(frozen=True, eq=False, kw_only=True)
class Record(Stored):
    """An estimate of K, as its `entries` on its `support` in the data's units."""

    sample: Sample  # With missing values, the moments that the fit expects.
    estimator: Estimator
    support: Pattern
    entries: Array
    log_likelihood: float
    optimality_error: float
    method: str
    # The model, if K maximises the likelihood under prescribed entries.
    constraints: Constraints | None = None
    # The number of independent real equations on K, if other linear equations make the model.
    equations: int | None = None
    missing: str | None = None
    incomplete: Incomplete | None = None
    # Whether `select` chose the graph on this very sample, and how to do that again.
    selected: bool = False
    selector: Any = None
    # The data that chose the graph, if it came from an earlier fit.
    chosen_on: Origin | None = None

    @classmethod
    def of(
        cls, sample: Sample, support: Pattern, entries: Array, log_det: float, **details: Any
    ) -> Self:
        """The record of the K with these entries and log-determinant, with its likelihood."""
        trace = support.trace_product(entries, sample.entries(support))
        value = sample.log_likelihood(log_det, trace)
        return cls(
            sample=sample.kept(), support=support, entries=entries, log_likelihood=value, **details
        )

    @property
    def variables(self) -> Labels:
        return self.sample.variables

    @property
    def data(self) -> Sample | Incomplete:
        return self.incomplete or self.sample

    @cached_property
    def origin(self) -> Origin | None:
        """The data that chose the graph, if any did. A penalty or an inequality chooses one too."""
        is_own = self.selected or (self.constraints is None and self.equations is None)
        return Origin.of(self.data) if is_own else self.chosen_on

    @cached_property
    def saw_its_data(self) -> bool:
        """Whether the rows that were fitted had a say in the graph."""
        return self.origin is not None and self.origin.overlaps(self.data)

    @cached_property
    def precision(self) -> Array:
        return frozen(self.dense(self.entries))

    @cached_property
    def covariance(self) -> Array:
        entries, scale = self.balanced()
        self._require_room(4)
        return frozen(whole_inverse(self.support, entries)[0] / outer(scale))

    def balanced(self) -> tuple[Array, Array]:
        """The entries of K for the variables x × scale, at which its diagonal is 1; and scale."""
        scale = np.sqrt(self.entries[: self.support.size].real)
        return self.entries / self.support.products(scale), scale

    def partial_correlations(self) -> Array:
        """As entries on the support."""
        entries = -self.balanced()[0]
        entries[: self.support.size] = 1
        return entries

    def dense(self, entries: Array, copies: int = 1) -> Array:
        self._require_room(copies)
        return self.support.dense(entries)

    def _require_room(self, copies: int) -> None:
        size = self.support.size
        require_memory(
            copies * self.entries.itemsize * size**2,
            f"A dense {size:,} × {size:,} matrix",
            "Use sparse_precision or edges().",
        )

    def model(self, quantity: str) -> Constraints:
        """The prescribed entries, without which there is no such `quantity`."""
        if self.constraints is None:
            raise ValueError(self.estimator.refusal(quantity))
        return self.constraints

    def df(self, quantity: str = "degrees of freedom") -> int:
        """The number of real constraints on K, without which there is no such `quantity`."""
        if self.equations is not None:
            return self.equations
        return self.model(quantity).prescribed_count(self.sample.is_complex)

    def parameter_count(self) -> int:
        """K's free real parameters, and those of an estimated mean."""
        size, is_complex = self.support.size, self.sample.is_complex
        means = 0 if self.sample.mean_known else size * (1 + is_complex)
        return covariance_parameters(size, is_complex) - self.df("AIC or BIC") + means
