"""The fitted model that every estimator returns."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from graphcov import _display
from graphcov._arrays import Array, frozen, inverse_and_log_det, log_det, outer
from graphcov._inputs.moments import Moments, Sample
from graphcov._memory import require_memory
from graphcov._solvers.constraints import Constraints
from graphcov._solvers.pattern import Pattern

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

    from graphcov._tasks.prediction import Prediction

MATRICES = ("precision", "covariance", "partial_correlations")


def gaussian_log_likelihood(sample: Sample, log_det_precision: float, trace: float) -> float:
    """ℓ = (n/2)(log det K − tr SK − p log 2π); for complex data, n and π replace n/2 and 2π."""
    weight = 1.0 if sample.is_complex else 0.5
    constant = len(sample._labels) * np.log(np.pi / weight)
    return float(weight * sample.n * (log_det_precision - trace - constant))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """A fitted Gaussian model. It is immutable, and can be pickled.

    A quantity that has no meaning for a fit raises ValueError, with the reason.

    Attributes
    ----------
    method : str
        How the estimate was computed.
    optimality_error : float
        The largest violation of the optimality conditions, on the correlation scale.
    log_likelihood : float
        The log-likelihood of the fitted data, with its 2π term.
    selection : object or None
        For a fit from `select`, the path or the steps that chose its graph.
    """

    method: str
    optimality_error: float
    log_likelihood: float
    selection: Any = None
    _sample: Sample
    _support: Pattern
    _entries: Array  # of K on the support, in the data's units
    _refit: Callable[[Any], "Fit"]
    # None unless the fit maximises the likelihood under prescribed entries.
    _constraints: Constraints | None = None
    # Why a quantity has no meaning here, by its name: "df", "deviance", "aic" (for BIC too),
    # "errors", "check", "held_out" (the check on fresh data) or "compare".
    _declined: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def _from_precision(cls, sample: Moments, K: Array, **details: Any) -> Self:
        """From a dense positive definite K, whose exact zeros make the graph."""
        support = Pattern.from_mask(K != 0)
        entries = K[support.positions]
        if "log_likelihood" not in details:
            trace = support.trace_product(entries, sample._entries(support))
            details["log_likelihood"] = gaussian_log_likelihood(sample, float(log_det(K)), trace)
        return cls(_sample=sample, _support=support, _entries=entries, **details)

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def _require(self, quantity: str) -> None:
        if quantity in self._declined:
            raise ValueError(self._declined[quantity])

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """The variables' names, or their positions if they have none."""
        return self._sample.labels

    @property
    def n(self) -> int:
        """The number of observations."""
        return self._sample.n

    @property
    def mean(self) -> Array | None:
        """The known or estimated mean; None if only a covariance was given."""
        return self._sample.mean

    @cached_property
    def precision(self) -> Array:
        """K, the information matrix."""
        return frozen(self._dense(self._entries))

    @property
    def sparse_precision(self) -> sparse.csr_array:
        """K in compressed rows, without ever forming a dense matrix."""
        return self._support.sparse(self._entries)

    @cached_property
    def covariance(self) -> Array:
        """K⁻¹."""
        entries, scale = self._balanced()
        return frozen(inverse_and_log_det(self._dense(entries, copies=4))[0] / outer(scale))

    @cached_property
    def partial_correlations(self) -> Array:
        """−K_ij / √(K_ii K_jj), with ones on the diagonal."""
        return frozen(self._dense(self._partial_correlations()))

    def _balanced(self) -> tuple[Array, Array]:
        """The entries of K for the variables x × scale, at which its diagonal is 1; and scale."""
        scale = np.sqrt(self._entries[: self._support.size].real)
        return self._entries / self._support.products(scale), scale

    def _partial_correlations(self) -> Array:
        entries = -self._balanced()[0]
        entries[: self._support.size] = 1
        return entries

    def _dense(self, entries: Array, copies: int = 1) -> Array:
        size = self._support.size
        require_memory(
            copies * entries.itemsize * size**2,
            f"A dense {size:,} × {size:,} matrix",
            "Use sparse_precision or edges().",
        )
        return self._support.dense(entries)

    def frame(self, matrix: str = "precision") -> pd.DataFrame:
        """``"precision"``, ``"covariance"`` or ``"partial_correlations"``, with labels."""
        if matrix not in MATRICES:
            raise ValueError(f"Choose a matrix from {', '.join(MATRICES)}; not {matrix!r}.")
        values, labels = getattr(self, matrix), list(self.labels)
        return pd.DataFrame(values, index=labels, columns=labels, copy=True)

    @property
    def df(self) -> int:
        """The deviance's degrees of freedom: the number of real constraints on K."""
        self._require("df")
        return self._model().prescribed_count(self._sample.is_complex)

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood lost against the saturated model."""
        self._require("deviance")
        best = gaussian_log_likelihood(self._sample, -self._sample._log_det, self._support.size)
        return max(2 * (best - self.log_likelihood), 0.0)

    @property
    def aic(self) -> float:
        """−2ℓ + 2k, where k counts K's free real parameters and those of an estimated mean."""
        return -2 * self.log_likelihood + 2 * self._parameter_count()

    @property
    def bic(self) -> float:
        """−2ℓ + k log n, with k as for `aic`."""
        return -2 * self.log_likelihood + float(np.log(self.n)) * self._parameter_count()

    def _model(self) -> Constraints:
        return self._constraints or Constraints.of_graph(self._support)

    def _parameter_count(self) -> int:
        self._require("aic")
        self._require("df")
        is_complex = self._sample.is_complex
        means = 0 if self._sample.mean_known else self._support.size * (2 if is_complex else 1)
        return self._model().free_count(is_complex) + means

    def refit(self, data: Any) -> "Fit":
        """The same model fitted to other data, whose columns are matched by label.

        A known mean belongs to the data, so pass `Moments` again if it is known again.
        """
        return self._refit(data)

    def edges(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each edge, with Wald's interval and test for its entry of K.

        The errors come from the inverse of the model's Fisher information, (n/2) tr(B_a Σ B_b Σ),
        or from the observed information if values are missing. They hold for large n. See the
        chapter "A complete analysis".

        Parameters
        ----------
        level : float
            The intervals' confidence level.

        Returns
        -------
        DataFrame
            The columns are ``first``, ``second``, ``partial_correlation``, ``precision`` (the
            entry of K), and that entry's ``standard_error``, ``lower``, ``upper``, and χ²
            ``statistic`` and ``pvalue`` against zero. For complex data, the real and imaginary
            parts of the error and limits are for those of the entry, and the test has two degrees
            of freedom. The last five columns are absent if they have no meaning (the lasso) or
            cost too much (a graph that is not chordal, with over about 8,000 free entries and as
            many zeros). ``attrs["note"]``, shown under the table, then says why; it also warns
            when the errors ignore a selection.

        Examples
        --------
        >>> import graphcov
        >>> table = graphcov.fit(graphcov.datasets.frets(), [("l1", "b1")]).edges()
        >>> table[["first", "second", "precision", "standard_error"]].round(4)
          first second  precision  standard_error
        0    l1     b1    -0.0231          0.0078
        """
        from graphcov._tasks.inference import edge_table

        return edge_table(self, level)

    def sample(self, n: int, seed: Any = None) -> Any:
        """`n` rows drawn from the model: a data frame if it has labels, and otherwise an array.

        They are centred on zero if the fit has no mean.

        Examples
        --------
        >>> import graphcov
        >>> graphcov.fit(graphcov.datasets.frets()).sample(10, seed=0).shape
        (10, 4)
        """
        from graphcov._tasks.prediction import sample

        return sample(self, n, seed)

    def score(self, X: Any) -> float:
        """The mean log density of the rows of `X`, as in scikit-learn: higher is better.

        Columns are matched by label. A row with absent columns or NaN has the density of the
        values that it does observe.

        Examples
        --------
        >>> import graphcov
        >>> heads = graphcov.datasets.frets()
        >>> model = graphcov.fit(heads, [("l1", "b1")])
        >>> round(model.n * model.score(heads) - model.log_likelihood, 8) == 0
        True
        """
        from graphcov._tasks.prediction import log_densities

        return float(log_densities(self, X).mean())

    def predict(self, X: Any) -> "Prediction":
        """What the rows of `X` do not observe, being absent columns or NaN, from what they do.

        The unobserved x_M has mean μ_M − (K_MM)⁻¹ K_MO (x_O − μ_O) and covariance (K_MM)⁻¹, which
        takes the fit to be the truth. See the chapter "The information matrix".

        Returns
        -------
        mean, variance : data frames if `X` is one, and otherwise arrays
            A named pair, with a column for every variable. An observed value stays as it is, with
            variance zero.

        Examples
        --------
        >>> import graphcov
        >>> heads = graphcov.datasets.frets()
        >>> mean, variance = graphcov.fit(heads).predict(heads[["l1", "b1"]])
        >>> float(mean["l2"][0].round(1)), float(variance["l2"][0].round(1))
        (188.2, 41.7)
        """
        from graphcov._tasks.prediction import predict

        return predict(self, X)

    def to_networkx(self) -> "nx.Graph":
        """The graph, each edge with its ``precision`` and ``partial_correlation``."""
        import networkx as nx

        labels, size = self._sample._labels, self._support.size
        graph = nx.Graph()
        graph.add_nodes_from(labels.names)
        graph.add_edges_from(
            (first, second, {"precision": entry, "partial_correlation": partial})
            for first, second, entry, partial in zip(
                labels.at(self._support.rows),
                labels.at(self._support.cols),
                self._entries[size:].tolist(),
                self._partial_correlations()[size:].tolist(),
                strict=True,
            )
        )
        return graph

    def plot(self, what: str = "graph", *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw the ``"graph"``, or one of the matrices of `frame`.

        Further options go to `graphcov.plots.draw_graph` or `graphcov.plots.draw_matrix`.
        """
        from graphcov import plots

        if what == "graph":
            return plots.draw_graph(self.to_networkx(), ax=ax, **options)
        return plots.draw_matrix(self.frame(what).to_numpy(), self.labels, ax=ax, **options)

    def __repr__(self) -> str:
        return _display.as_text("Gaussian graphical model", self._summary())

    def _repr_html_(self) -> str:
        return _display.as_html("Gaussian graphical model", self._summary())

    def _summary(self) -> dict[str, str]:
        size = self._support.size
        rows = {
            "variables": f"{size:,}: {_display.first_few(self._sample._labels.names)}",
            "observations": f"{self.n:,}" + (", complex" if self._sample.is_complex else ""),
            "edges": f"{self._support.edge_count:,} of {size * (size - 1) // 2:,}",
            "log-likelihood": f"{self.log_likelihood:,.3f}",
        }
        error = _display.error_bound(self.optimality_error)
        return rows | self._data_summary() | {"method": self.method, "optimality error": error}

    def _data_summary(self) -> dict[str, str]:
        rows = {}
        # The deviance of a large model costs a dense factorisation, and printing must be instant.
        if isinstance(self._sample, Moments) and self._support.size <= 500:
            with suppress(ValueError):
                rows["deviance"] = f"{self.deviance:,.3f}"
                rows["deviance"] += f" on {self.df:,} df"
        return rows
