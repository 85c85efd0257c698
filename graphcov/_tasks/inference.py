"""The table of a fit's edges, with standard errors, intervals and Wald tests."""

from html import escape
from itertools import chain
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from graphcov._arrays import Array, outer
from graphcov._display import without_mathematics
from graphcov._inputs.numbers import read_probability
from graphcov._memory import fits_in_memory
from graphcov._result import Fit
from graphcov._solvers import information
from graphcov._solvers.factor import SparseFactor
from graphcov._solvers.information import Basis
from graphcov._solvers.newton import newton_bytes
from graphcov._solvers.ordering import chordal_fronts
from graphcov._tasks.missing import IncompleteFit

# Errors that would cost more multiplications than this are declined.
MOST_WORK = 2e11
# Gathering an entry of a matrix costs as much as this many multiplications in LAPACK.
GATHER = 200
SELECTED = (
    "These errors, intervals and tests ignore the selection: the same data chose the graph, so "
    "they overstate the evidence for its edges. For valid ones, use fit.refit(fresh_rows).edges()."
)
SINGULAR = (
    "There are no standard errors, because the information matrix is singular to working "
    "precision: the data barely determine some entries. Use fewer edges, or remove a variable "
    "that the others almost determine."
)


class EdgeTable(pd.DataFrame):
    """A data frame that shows its ``attrs["note"]`` beneath it."""

    @property
    def _constructor(self) -> type["EdgeTable"]:
        return EdgeTable

    def __repr__(self) -> str:
        note = self.attrs.get("note")
        return super().__repr__() + (f"\n\n{fill(note, 80)}" if note else "")

    def _repr_html_(self) -> str | None:
        table, note = super()._repr_html_(), self.attrs.get("note")
        if table is None:
            return None
        table += f"<p><small><em>{escape(note)}</em></small></p>" if note else ""
        return f'<div class="tex2jax_ignore mathjax_ignore">{without_mathematics(table)}</div>'


def edge_table(fit: Fit, level: Any) -> pd.DataFrame:
    """The work of `Fit.edges`."""
    level = read_probability(level, "level")
    graph, names = fit._support, label_index(fit)
    columns = {
        "first": names[graph.rows],
        "second": names[graph.cols],
        "partial_correlation": fit._partial_correlations()[graph.size :],
        "precision": fit._entries[graph.size :],
    }
    note = None if fit.selection is None else SELECTED
    try:
        fit._require("errors")
        moments = _error_moments(fit)
    except np.linalg.LinAlgError:
        note = SINGULAR
    except ValueError as reason:
        note = str(reason)
    else:
        columns |= _wald_columns(fit, moments, level)
    table = EdgeTable(columns, copy=True)
    if note:
        table.attrs["note"] = note
    return table


def label_index(fit: Fit) -> pd.Index:
    return pd.Index(fit._sample._labels.names, tupleize_cols=False)


def _error_moments(fit: Fit) -> Array:
    """As in `information`, for each edge of the fit and with K scaled to a unit diagonal."""
    model, is_complex = fit._model(), fit._sample.is_complex
    graph, scale = model.support, fit._balanced()[1]
    is_incomplete = isinstance(fit, IncompleteFit)
    free, fixed = model.free_count(is_complex), model.prescribed_count(is_complex)
    if not model.free[graph.size :].any():
        return np.zeros((2, fit._support.edge_count))

    fronts = chordal_fronts(graph) if model.is_graph and fixed and not is_incomplete else None
    by_cliques = np.inf
    if fronts and graph.edge_count == fit._support.edge_count:
        widths = np.diff(fronts.starts).astype(float)
        by_cliques = (widths**2 * (GATHER + 2 * widths)).sum()
    by_free = free**3 / 3 + GATHER * free**2
    by_fixed = fixed**3 / 3 + fixed * (fixed + GATHER) * free / 2 + GATHER * graph.size**2
    if isinstance(fit, IncompleteFit):
        by_fixed, by_free = np.inf, by_free + _pattern_work(fit)
    work, unknowns = min((by_cliques, 0), (by_fixed, fixed), (by_free, free))
    if work > MOST_WORK or not fits_in_memory(newton_bytes(unknowns) * (1 + is_complex)):
        raise ValueError(
            f"There are no standard errors, because the information about {free:,} parameters is "
            "too large to invert. Those of a chordal graph with small cliques, on complete data, "
            "are cheap at any size."
        )

    if fronts and work == by_cliques:
        covariances = SparseFactor(graph, fit._balanced()[0], fronts).inverse_and_log_det()[0]
        moments = information.from_cliques(graph, fronts, covariances)
    elif work == by_fixed:
        moments = information.from_prescribed(model, fit.precision / outer(scale))
    else:
        basis, W = Basis.on(model.free_mask(), is_complex), fit.covariance * outer(scale)
        if isinstance(fit, IncompleteFit):
            matrix = information.observed_information(basis, W, fit.n, _patterns(fit, scale))
        else:
            matrix = basis.gram(W)
        moments = information.from_information(graph, basis, matrix)
    moments *= model.free[graph.size :]
    return moments[:, information.edge_numbers(graph, fit._support.rows, fit._support.cols)]


def _pattern_work(fit: IncompleteFit) -> float:
    """Each missing set gathers a square of the entries that touch it."""
    degrees = fit._support.mask().sum(axis=1) * (1.0 + fit._sample.is_complex)
    sets = (batch.sets for batch in fit._rows.observed.gaps.batches)
    sizes = np.concatenate([degrees[lacking].sum(axis=1) for lacking in sets])
    return GATHER / 10 * float((sizes**2 + len(degrees) ** 2).sum())


def _patterns(fit: IncompleteFit, scale: Array) -> list[tuple[Array, Array, Array]]:
    rows, gaps = fit._rows, fit._rows.observed.gaps
    centred = (rows.observed.rows * rows.scale - (fit.mean - rows.centre)) * scale
    completion = gaps.complete(centred, fit.precision / outer(scale))
    return [
        (lacking, C, completion.values[members])
        for (lacking, members), C in zip(
            gaps.patterns(), chain(*completion.covariances), strict=True
        )
    ]


def _wald_columns(fit: Fit, moments: Array, level: float) -> dict[str, Array]:
    graph, is_complex = fit._support, fit._sample.is_complex
    balanced, scale = fit._balanced()
    entries, units = balanced[graph.size :], scale[graph.rows] * scale[graph.cols]
    variance, pseudo = moments[0].real / fit.n, moments[1] / fit.n
    # A prescribed entry has no error, and nothing to test.
    tested = np.where(variance > 0, variance, np.nan)
    if is_complex:
        error = np.sqrt((variance + pseudo.real) / 2) + 1j * np.sqrt((variance - pseudo.real) / 2)
        square = tested * abs(entries) ** 2 - (pseudo.conj() * entries**2).real
        statistic = 2 * square / (tested**2 - abs(pseudo) ** 2)
    else:
        error, statistic = np.sqrt(variance + pseudo), entries**2 / (tested + pseudo)
    reach = ndtri((1 + level) / 2) * error * units
    return {
        "standard_error": error * units,
        "lower": fit._entries[graph.size :] - reach,
        "upper": fit._entries[graph.size :] + reach,
        "statistic": statistic,
        "pvalue": chdtrc(1 + is_complex, statistic),
    }
