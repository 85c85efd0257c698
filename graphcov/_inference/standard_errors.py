"""The errors of a fit's edges: by Fisher's information if the rows allow, or by the sandwich."""

from math import ceil
from typing import NamedTuple

import numpy as np

from graphcov._core.arrays import Array, outer
from graphcov._core.basis import Basis
from graphcov._core.constraints import Constraints
from graphcov._core.gaussian import half_dimension
from graphcov._core.memory import fits_in_memory
from graphcov._core.pattern import Pattern
from graphcov._estimation.record import Record
from graphcov._inference import fisher
from graphcov._inference.diagnosis import OUTLIERS, REMEDY, diagnose, inflation
from graphcov._inference.influence import influences, observed_information
from graphcov._inference.patches import from_patches
from graphcov._inputs.incomplete import Incomplete
from graphcov._solvers.dense.newton import newton_bytes
from graphcov._solvers.sparse.factor import SparseFactor
from graphcov._solvers.sparse.ordering import chordal_fronts

# Errors that would cost more multiplications than this come from patches. Those are all but exact
# for a graph with so few edges for each variable, and take over sooner.
MOST_WORK, FEW_EDGES, MOST_WORK_IF_FEW = 2e11, 5, 1e10
# Gathering an entry of a matrix costs as much as this many multiplications in LAPACK.
GATHER = 200
# The sandwich holds a p × p matrix for each run of rows, with about this many numbers in all.
SANDWICH_NUMBERS, MOST_SANDWICH_VARIABLES = 10_000_000, 400
# Fewer runs than this would estimate a variance too poorly.
LEAST_RUNS = 8
BY_PATCHES = (
    "The model is large, so the errors are approximate: each comes from a patch of the graph "
    "around its edge, which"
)
WITH_GAPS = "can understate it where many values are missing."


class Errors(NamedTuple):
    """The moments of `fisher`, their degrees of freedom, and how they were found."""

    moments: Array
    df: Array | float
    note: str


def errors_of(fit: Record, graph: Pattern) -> Errors:
    """For the edges of `graph`, which lie in the fit's model."""
    model, diagnosis = fit.model("standard errors"), diagnose(fit.data, fit)
    found = f"The rows show {diagnosis.describe()}"
    if diagnosis.passed:
        note = "Without the rows, the assumptions could not be examined."
        return _gaussian(fit, model, graph, 1, "" if diagnosis.examined else note)
    n, is_complex = fit.sample.n, fit.sample.is_complex
    if diagnosis.ruled_by_outliers:
        raise ValueError(f"There are no standard errors, because {OUTLIERS}")
    factor = inflation(fit.data, diagnosis)
    if diagnosis.memory and n / factor < 2 * LEAST_RUNS:
        raise ValueError(
            f"{found}, which leaves too few independent stretches for standard errors. {REMEDY}"
        )
    unknowns = min(model.free_count(is_complex), model.prescribed_count(is_complex))
    if graph.size > MOST_SANDWICH_VARIABLES or unknowns**3 > MOST_WORK:
        note = f"{found}. These errors are approximate: the Gaussian ones, times {factor**0.5:.2f}."
        return _gaussian(fit, model, graph, factor, note)
    length = max(2 * diagnosis.memory, diagnosis.scale_memory, 1)
    length = max(min(length, n // LEAST_RUNS), ceil(n * graph.size**2 / SANDWICH_NUMBERS))
    errors, df = influences(fit, model, length)[:, *graph.positions], n / length - 1
    moments = fisher.from_errors(graph, _balanced(fit), errors) * 2 * half_dimension(is_complex)
    # A variance that a few large runs dominate is only as certain as one from that many runs.
    squares = abs(errors[:, graph.size :]) ** 2 + 1e-150
    effective = np.minimum(squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0) + 1, df)
    # The runs' errors sum to zero, which costs a degree of freedom.
    return Errors(moments * n * (df + 1) / df, effective, f"{found}, so these are sandwich errors.")


def _balanced(fit: Record) -> Array:
    return fit.dense(fit.balanced()[0])


def _gaussian(fit: Record, model: Constraints, graph: Pattern, factor: float, note: str) -> Errors:
    if (moments := _exactly(fit, model, graph)) is None:
        bias = WITH_GAPS if fit.incomplete else "tends to overstate it."
        moments, note = from_patches(fit), f"{note} {BY_PATCHES} {bias}".lstrip()
    return Errors(factor * moments, np.inf, note)


def _exactly(fit: Record, model: Constraints, graph: Pattern) -> Array | None:
    """Invert whichever is least work: cliques, the free entries' information, or the others'."""
    is_complex, (entries, scale) = fit.sample.is_complex, fit.balanced()
    free, fixed = model.free_count(is_complex), model.prescribed_count(is_complex)
    if graph.edge_count == 0:
        return np.zeros((2, 2, 0))
    has_patches = graph.edge_count == model.support.edge_count
    is_plain = has_patches and not fit.incomplete
    fronts = chordal_fronts(graph) if is_plain and model.is_graph and fixed else None
    by_cliques = np.inf
    if fronts:
        widths = np.diff(fronts.starts).astype(float)
        by_cliques = (widths**2 * (GATHER + 2 * widths)).sum()
    by_free = free**3 / 3 + GATHER * free**2
    by_fixed = fixed**3 / 3 + fixed * (fixed + GATHER) * free / 2 + GATHER * graph.size**2
    if fit.incomplete:
        by_fixed, by_free = np.inf, by_free + _pattern_work(fit, fit.incomplete)
    work, unknowns = min((by_cliques, 0), (by_fixed, fixed), (by_free, free))
    is_sparse = is_plain and unknowns and graph.edge_count <= FEW_EDGES * graph.size
    most_work = MOST_WORK_IF_FEW if is_sparse else MOST_WORK
    if work > most_work or not fits_in_memory(newton_bytes(unknowns) * (1 + is_complex)):
        if has_patches:
            return None
        raise ValueError(
            f"There are no standard errors, because the information about {free:,} parameters is "
            'too large to invert when values are missing. Use missing="drop", or resample.'
        )

    if fronts and work == by_cliques:
        covariances = SparseFactor(graph, entries, fronts).inverse_and_log_det()[0]
        return fisher.from_cliques(graph, entries, fronts, covariances)
    if work == by_fixed:
        return fisher.from_prescribed(
            graph, _balanced(fit), Basis.on(~model.free_mask(), is_complex)
        )
    basis = Basis.on(model.free_mask(), is_complex)
    if fit.incomplete:
        information = observed_information(fit, fit.incomplete, basis)[0]
    else:
        information = basis.gram(fit.covariance * outer(scale))
    return fisher.from_information(graph, _balanced(fit), basis, information)


def _pattern_work(fit: Record, rows: Incomplete) -> float:
    """Each missing set gathers a square of the entries that touch it."""
    degrees = fit.support.mask().sum(axis=1) * (1.0 + fit.sample.is_complex)
    sets = (batch.sets for batch in rows.observed.missing.batches)
    sizes = np.concatenate([degrees[lacking].sum(axis=1) for lacking in sets])
    return GATHER / 10 * float((sizes**2 + len(degrees) ** 2).sum())
