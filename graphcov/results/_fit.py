"""The fitted model that every estimator returns.

Its methods import what they need when they are called, so that a first fit waits for none of it.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from graphcov._core import display
from graphcov._core.arrays import Array, frozen
from graphcov._estimation import missing
from graphcov._estimation.record import Record
from graphcov._inputs.numbers import read_count, read_probability
from graphcov._inputs.origin import ATTRIBUTE
from graphcov.results._selection import Selection
from graphcov.results._tables import EdgeTable
from graphcov.storage import Stored, as_record

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

MATRICES = ("precision", "covariance", "partial_correlations")


class Prediction(NamedTuple):
    """What `Fit.predict` returns, with a row for each row given and a column for each variable.

    Attributes
    ----------
    mean : array or data frame
        Each value that was observed, and the conditional mean of each that was not.
    variance : array or data frame
        The conditional variances. That of an observed value is zero.
    """

    mean: Any
    variance: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return as_record(self)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Stored):
    """A fitted Gaussian model. It is immutable, and can be pickled.

    A quantity that has no meaning for a fit raises ValueError, with the reason.

    Attributes
    ----------
    selection : graphcov.results.Selection or None
        For a fit from `select`, the path or the steps that chose its graph.
    """

    record: Record
    selection: Selection | None = None

    @property
    def method(self) -> str:
        """How the estimate was computed."""
        return self.record.method

    @property
    def optimality_error(self) -> float:
        """The largest violation of the optimality conditions, on the correlation scale."""
        return self.record.optimality_error

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of the fitted data, with its 2π term."""
        return self.record.log_likelihood

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """The variables' names, or their positions if they have none."""
        return self.record.sample.labels

    @property
    def n(self) -> int:
        """The number of observations."""
        return self.record.sample.n

    @property
    def mean(self) -> Array | None:
        """The known or estimated mean; None if only a covariance was given."""
        return self.record.sample.mean

    @property
    def precision(self) -> Array:
        """K, the information matrix."""
        return self.record.precision

    @property
    def sparse_precision(self) -> sparse.csr_array:
        """K in compressed rows, without ever forming a dense matrix."""
        return self.record.support.sparse(self.record.entries)

    @property
    def covariance(self) -> Array:
        """K⁻¹."""
        return self.record.covariance

    @cached_property
    def partial_correlations(self) -> Array:
        """−K_ij / √(K_ii K_jj), with ones on the diagonal."""
        return frozen(self.record.dense(self.record.partial_correlations()))

    def frame(self, matrix: str = "precision") -> pd.DataFrame:
        """``"precision"``, ``"covariance"`` or ``"partial_correlations"``, with labels."""
        if matrix not in MATRICES:
            raise ValueError(f"Choose a matrix from {', '.join(MATRICES)}; not {matrix!r}.")
        values, labels = getattr(self, matrix), list(self.labels)
        return pd.DataFrame(values, index=labels, columns=labels, copy=True)

    @property
    def df(self) -> int:
        """The deviance's degrees of freedom: the number of real constraints on K."""
        return self.record.df()

    @cached_property
    def deviance(self) -> float:
        """Twice the log-likelihood lost against the saturated model."""
        return missing.deviance(self.record)

    @property
    def aic(self) -> float:
        """−2ℓ + 2k, where k counts K's free real parameters and those of an estimated mean."""
        return -2 * self.log_likelihood + 2 * self.record.parameter_count()

    @property
    def bic(self) -> float:
        """−2ℓ + k log n, with k as for `aic`."""
        return -2 * self.log_likelihood + float(np.log(self.n)) * self.record.parameter_count()

    def refit(self, data: Any) -> "Fit":
        """The same model fitted to other data, whose columns are matched by label.

        A known mean belongs to the data, so pass `Moments` again if it is known again. If data
        chose the graph, the new fit remembers which.
        """
        return Fit(missing.refit(self.record, data))

    def edges(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each edge, with intervals for its partial correlation and its entry of K.

        If the rows pass as independent and Gaussian, the errors come from Fisher's information, or
        from the observed information if values are missing. If they show heavy tails or dependence,
        the errors are the sandwich's. All hold for large n. See the chapters "A complete analysis"
        and "Rows that are not Gaussian or not independent". In a large model they are approximate,
        and come from patches of the graph: see :ref:`sec-limits`.

        If data chose the graph, the errors, intervals and tests are those of the complete graph,
        and are adjusted by Bonferroni's rule over all p(p − 1)/2 pairs. They then hold whatever the
        graph omits, even on the rows that chose it.

        Parameters
        ----------
        level : float
            The intervals' confidence level.

        Returns
        -------
        DataFrame
            ``first`` and ``second``; ``partial_correlation``, with its limits ``partial_lower`` and
            ``partial_upper``; ``precision``, the entry of K, with its ``standard_error``, ``lower``
            and ``upper``; and Wald's ``statistic`` and ``pvalue`` against zero. For complex data,
            the real and imaginary parts of an error or limit are for those of the estimate, and the
            test has two degrees of freedom. Only the estimates are given if the rest has no meaning
            (the lasso) or costs too much (a large model with missing values). ``attrs["note"]``,
            shown under the table, then says why. It also says what was found in the rows, and
            whether the errors are approximate.

        References
        ----------
        Roverato and Whittaker (1998); Louis (1982); White (1982).

        Examples
        --------
        >>> import graphcov
        >>> table = graphcov.fit(graphcov.datasets.frets(), [("l1", "b1")]).edges()
        >>> table[["first", "second", "precision", "standard_error"]].round(4)
          first second  precision  standard_error
        0    l1     b1    -0.0231          0.0078
        """
        from graphcov._inference.edges import edge_columns

        table = EdgeTable.of(*edge_columns(self.record, read_probability(level, "level")))
        table.attrs |= self._marks()
        return table

    def _marks(self) -> dict[str, float]:
        """What an exported graph carries, so that a later fit knows that data chose it."""
        return {} if (origin := self.record.origin) is None else {ATTRIBUTE: origin.signature}

    def sample(self, n: int, seed: Any = None) -> Any:
        """`n` rows drawn from the model: a data frame if it has labels, and otherwise an array.

        They are centred on zero if the fit has no mean.

        Examples
        --------
        >>> import graphcov
        >>> graphcov.fit(graphcov.datasets.frets()).sample(10, seed=0).shape
        (10, 4)
        """
        from graphcov._inference.prediction import sample

        return sample(self.record, read_count(n, "n"), seed)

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
        from graphcov._inference.prediction import log_densities

        return float(log_densities(self.record, X).mean())

    def predict(self, X: Any) -> Prediction:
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
        from graphcov._inference.prediction import predict

        return Prediction(*predict(self.record, X))

    def to_networkx(self) -> "nx.Graph":
        """The graph. Each edge has its ``precision``, ``partial_correlation`` and ``weight``.

        The weight is the size of the partial correlation, so a weighted degree is a variable's
        strength.
        """
        import networkx as nx

        labels, size = self.record.variables, self.record.support.size
        graph = nx.Graph(**self._marks())
        graph.add_nodes_from(labels.names)
        graph.add_edges_from(
            (
                first,
                second,
                {"precision": entry, "partial_correlation": partial, "weight": abs(partial)},
            )
            for first, second, entry, partial in zip(
                labels.at(self.record.support.rows),
                labels.at(self.record.support.cols),
                self.record.entries[size:].tolist(),
                self.record.partial_correlations()[size:].tolist(),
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
        return display.as_text("Gaussian graphical model", self._summary())

    def _repr_html_(self) -> str:
        return display.as_html("Gaussian graphical model", self._summary())

    def _summary(self) -> dict[str, str]:
        size = self.record.support.size
        rows = {
            "variables": f"{size:,}: {display.first_few(self.record.variables.names)}",
            "observations": f"{self.n:,}" + (", complex" if self.record.sample.is_complex else ""),
            "edges": f"{self.record.support.edge_count:,} of {size * (size - 1) // 2:,}",
            "log-likelihood": f"{self.log_likelihood:,.3f}",
        }
        if self.selection:
            rows["assumptions"] = self.selection.assumptions
        error = display.error_bound(self.optimality_error)
        return rows | self._data_summary() | {"method": self.method, "optimality error": error}

    def _data_summary(self) -> dict[str, str]:
        if (incomplete := self.record.incomplete) is not None:
            values = incomplete.values
            return {"missing values": f"{np.isnan(values).sum():,} of {values.size:,}"}
        rows = {}
        # The deviance of a large model costs a dense factorisation, and printing must be instant.
        if self.record.support.size <= 500:
            with suppress(ValueError):
                rows["deviance"] = f"{self.deviance:,.3f}"
                rows["deviance"] += f" on {self.df:,} df"
        return rows
