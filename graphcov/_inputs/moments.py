"""What the Gaussian likelihood needs to know about a sample."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from graphcov._core.arrays import (
    Array,
    diagonal,
    frozen,
    hermitian_part,
    is_definite,
    log_det,
    outer,
)
from graphcov._core.gaussian import log_density
from graphcov._core.labels import Labels
from graphcov._core.memory import require_memory
from graphcov._core.pattern import Pattern
from graphcov._inputs.matrices import read_folded, read_vector
from graphcov._inputs.numbers import read_count
from graphcov._inputs.rows import as_double, read_rows
from graphcov._inputs.triangle import Triangle
from graphcov.storage import Stored

# Up to this many variables, one matrix product is quicker than picking out entries of S.
DENSE_VARIABLES = 500
NUMBERS_PER_CHUNK = 2_000_000
# A fit keeps its rows, to examine them later. A large field that is wider than it is long would
# pay dearly for that in time and memory, and has no S to test against.
MOST_KEPT_IF_WIDE = 2_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Stored, ABC):
    """A sample's size, mean and labels, with a way to the entries of its covariance S."""

    variables: Labels
    n: int
    mean: Array | None
    mean_known: bool

    def __post_init__(self) -> None:
        if self.mean is not None:
            frozen(self.mean)

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """The variables' names, or their positions if they have none."""
        return tuple(self.variables.names)

    @property
    def wishart_df(self) -> int:
        """m, the degrees of freedom of nS: n if the mean is known, and otherwise n − 1."""
        return self.n if self.mean_known else self.n - 1

    @property
    @abstractmethod
    def is_complex(self) -> bool:
        """Whether the observations are complex."""

    @abstractmethod
    def summary(self) -> "Moments":
        """The whole of S."""

    @abstractmethod
    def ordered_as(self, labels: Labels, what: str) -> Self:
        """The same sample with its variables matched to `labels`."""

    def entries(self, pattern: Pattern) -> Array:
        """S on the diagonal and the edges."""
        return self.summary().covariance[pattern.positions]

    def log_likelihood(self, log_det_precision: float, trace: float) -> float:
        """ℓ = cn (log det K − tr SK − p log(π/c))."""
        size = len(self.variables)
        return self.n * float(log_density(self.is_complex, size, log_det_precision, trace))

    def rows(self) -> Array | None:
        """The observations, if they are at hand."""
        return None

    def kept(self) -> "Sample":
        """What a fit may hold on to."""
        return self

    @cached_property
    def log_det(self) -> float:
        """log det S, on which the deviance and every check of a model depend."""
        size = len(self.variables)
        if self.wishart_df < size:
            cause = f"{self.n:,} observations are too few for {size:,} variables"
        elif not is_definite(self.summary().covariance):
            cause = "it is singular or indefinite"
        else:
            return float(log_det(self.summary().covariance))
        raise ValueError(
            f"The sample covariance is not positive definite ({cause}), so the saturated model "
            "has no estimate, and there is no deviance or check against it. Compare nested "
            "models, or score held-out data."
        )


class _Unfolding:
    """A field that takes a matrix or its `Triangle`, and unfolds that when it is first read."""

    def __set__(self, moments: "Moments", value: Array | Triangle) -> None:
        vars(moments)["held"] = value if isinstance(value, Triangle) else frozen(value)

    def __get__(self, moments: "Moments | None", kind: type) -> Array:
        if moments is None:
            raise AttributeError("The field has no default.")
        if isinstance(held := vars(moments)["held"], Triangle):
            self.__set__(moments, held.unfolded())
        return vars(moments)["held"]


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Sample):
    """An immutable summary of a sample: its size, mean and covariance S = Σ (x − μ)(x − μ)ᴴ / n.

    Make one with `from_data` or `from_covariance`. Summaries of chunks merge with ``+`` or
    ``sum``, so the rows need never be in memory together.

    Attributes
    ----------
    covariance : ndarray
        S, which may be singular or indefinite.
    n : int
        The number of observations.
    mean : ndarray or None
        The known mean or the sample's; None if only a covariance was given.
    mean_known : bool
        Whether the mean was known in advance.

    Examples
    --------
    >>> both = Moments.from_data([[1, 2], [3, 8], [2, 2]]) + Moments.from_data([[6, 4]])
    >>> both.n, both.mean
    (4, array([3., 4.]))
    >>> both.covariance
    array([[3.5, 1.5],
           [1.5, 6. ]])
    """

    covariance: _Unfolding = _Unfolding()

    @classmethod
    def from_data(cls, X: Any, mean: Any = None) -> "Moments":
        """Summarise the rows of an array or data frame. Give `mean` only if it is known."""
        return Rows.of(*read_rows(X), mean).summary()

    @classmethod
    def from_covariance(
        cls,
        S: Any,
        n: int,
        mean: Any = None,
        labels: Iterable[Hashable] | None = None,
        *,
        sample_mean: Any = None,
    ) -> Self:
        """Take a covariance or correlation matrix of `n` observations, exactly as it is given.

        Parameters
        ----------
        S : array or data frame
            Maximum likelihood needs the divisor n; ``np.cov`` and ``DataFrame.cov`` use n − 1.
        n : int
            The number of observations.
        mean : array, optional
            The mean, if it is known in advance. Otherwise it counts as estimated.
        labels : sequence, optional
            The variables' names; a data frame's own by default.
        sample_mean : array, optional
            The estimated mean, which merging, scoring and predicting need.
        """
        given = None if labels is None else Labels.of(labels)
        held, names = read_folded(S, "The covariance", given)
        if np.iscomplexobj(held) and len(names) > 1:
            whole = held.unfolded() if isinstance(held, Triangle) else held
            # No complex sample is exactly real.
            held = whole if whole.imag.any() else np.ascontiguousarray(whole.real)
        variances = held[np.arange(len(names)), np.arange(len(names))]
        if (variances.real < 0).any():
            negative = names.describe(np.flatnonzero(variances.real < 0))
            raise ValueError(f"The covariance gives a negative variance to {negative}.")
        if mean is not None and sample_mean is not None:
            raise ValueError("Give the known mean or the sample's mean, not both.")
        centre = sample_mean if mean is None else mean
        centre = None if centre is None else _read_mean(centre, names, variances)
        return cls(names, read_count(n, "n"), centre, mean is not None, held)

    def entries(self, pattern: Pattern) -> Array:
        return vars(self)["held"][pattern.positions]

    @property
    def is_complex(self) -> bool:
        """Whether the observations are complex."""
        return np.iscomplexobj(vars(self)["held"])

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        labels, what = self.variables, "The second summary"
        if other.variables.named and not labels.named:  # Later chunks will need these labels.
            labels = Labels(other.variables.at(labels.order_in(other.variables, what)))
        other = other.ordered_as(labels, what)
        if self.mean is None or other.mean is None:
            raise ValueError("Merging needs both means: pass sample_mean= to from_covariance.")
        gap = other.mean - self.mean
        if self.mean_known != other.mean_known or (self.mean_known and gap.any()):
            raise ValueError(
                "Summaries merge only if both estimate the mean or both know the same."
            )
        share = other.n / (self.n + other.n)
        within = (1 - share) * self.covariance + share * other.covariance
        between = share * (1 - share) * np.outer(gap, gap.conj())
        mean = self.mean + share * gap
        return replace(other, n=self.n + other.n, mean=mean, covariance=within + between)

    def __radd__(self, other: int) -> "Moments":
        return self if other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"Moments of {self.n:,} observations of {len(self.variables):,} variables"

    def ordered_as(self, labels: Labels, what: str) -> Self:
        order = labels.order_in(self.variables, what)
        mean = None if self.mean is None else self.mean[order]
        covariance = self.covariance[np.ix_(order, order)]
        return replace(self, variables=labels, mean=mean, covariance=covariance)

    def summary(self) -> "Moments":
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Rows(Sample):
    """Observations, from which only the entries of S that a fit needs are computed."""

    mean: Array
    values: Array
    owns_values: bool = False  # Otherwise they are the caller's, and may change.

    @classmethod
    def of(cls, values: Array, labels: Labels, mean: Any = None) -> Self:
        if mean is not None:
            return cls(labels, len(values), _read_mean(mean, labels, values), True, values)
        # Measuring from the first row makes the mean of a constant column exact.
        origin = as_double(values[0])
        total = sum(np.ones(len(chunk)) @ (chunk - origin) for chunk in _chunks(values))
        return cls(labels, len(values), origin + total / len(values), False, values)

    @property
    def is_complex(self) -> bool:
        return np.iscomplexobj(self.mean)

    def ordered_as(self, labels: Labels, what: str) -> Self:
        order = labels.order_in(self.variables, what)
        if (np.diff(order) > 0).all():
            return replace(self, variables=labels)
        return replace(self, variables=labels, mean=self.mean[order], values=self.values[:, order])

    def centred(self, rows: Array) -> Array:
        """Some rows less the mean, transposed, so that each variable's values lie together."""
        return np.subtract(rows.T, self.mean[:, None], order="C", dtype=self.mean.dtype)

    def entries(self, pattern: Pattern) -> Array:
        if pattern.size <= DENSE_VARIABLES or pattern.edge_count > pattern.size**2 / 100:
            return super().entries(pattern)
        entries = np.zeros(pattern.size + pattern.edge_count, self.mean.dtype)
        for centred in map(self.centred, _chunks(self.values)):
            entries[: pattern.size] += np.vecdot(centred, centred).real
            step = 1 + 100_000 // centred.shape[1]
            for start in range(0, pattern.edge_count, step):
                edges = slice(start, start + step)
                first = centred.take(pattern.rows[edges], axis=0)
                second = centred.take(pattern.cols[edges], axis=0)
                entries[pattern.size :][edges] += np.vecdot(second, first)
        require_ordinary_variances(entries[: pattern.size].real, self.variables)
        return entries / self.n

    def summary(self) -> Moments:
        return self._summary

    @cached_property
    def _summary(self) -> Moments:
        size = len(self.variables)
        require_memory(
            3 * self.mean.itemsize * size**2,
            f"The covariance matrix of {size:,} variables",
            "Pass the rows and a sparse graph to fit, which then forms no such matrix.",
        )
        chunks = map(self.centred, _chunks(self.values, least=size))
        with np.errstate(over="ignore", invalid="ignore"):
            scatter = np.asarray(sum(centred @ centred.conj().T for centred in chunks))
        require_ordinary_variances(diagonal(scatter), self.variables)
        covariance = (hermitian_part(scatter) if self.is_complex else scatter) / self.n
        return Moments(self.variables, self.n, self.mean, self.mean_known, covariance)

    def rows(self) -> Array | None:
        return self.values if len(self.values) else None

    def kept(self) -> Sample:
        if self.owns_values:
            return self
        if self.values.size > MOST_KEPT_IF_WIDE and self.wishart_df < len(self.variables):
            return vars(self).get("_summary") or replace(self, values=self.values[:0].copy())
        return self._copy

    @cached_property
    def _copy(self) -> "Rows":
        copy = replace(self, values=frozen(self.values.copy(order="K")), owns_values=True)
        if "_summary" in vars(self):
            vars(copy)["_summary"] = self._summary
        return copy


def divided(moments: Moments, scale: Array) -> Array:
    """S for the variables x / scale. An S that is folded stays so."""
    held = vars(moments)["held"]
    return held.unfolded(scale) if isinstance(held, Triangle) else held / outer(scale)


def _read_mean(mean: Any, labels: Labels, data: Array) -> Array:
    vector = read_vector(mean, "The mean", labels)
    if np.iscomplexobj(vector) and not np.iscomplexobj(data):
        raise ValueError("The mean is complex, but the data is real.")
    return vector.astype(complex if np.iscomplexobj(data) else float)


def require_ordinary_variances(variances: Array, labels: Labels) -> Array:
    """The variances, unless they or the entries of K would leave the range of a double."""
    for faulty, fault in (
        (~np.isfinite(variances), "overflows"),
        ((variances > 0) & (variances < 1e-290), "is too small to invert"),
    ):
        if faulty.any():
            names = labels.describe(np.flatnonzero(faulty))
            raise ValueError(f"The variance of {names} {fault}. Change the units.")
    return variances


def _chunks(values: Array, least: int = 16) -> Iterator[Array]:
    step = max(least, NUMBERS_PER_CHUNK // values.shape[1])
    return (values[start : start + step] for start in range(0, len(values), step))


def read_sample(data: Any, what: str = "The data") -> Sample:
    """Moments or rows. Call ``kept()`` before holding on to the result."""
    return data if isinstance(data, Sample) else Rows.of(*read_rows(data, what))
