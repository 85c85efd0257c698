"""The graphical lasso, at one penalty or along a path of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from graphcov._arrays import Array, frozen
from graphcov._inputs.incomplete import Incomplete, read_data
from graphcov._inputs.moments import Sample
from graphcov._inputs.numbers import read_count, read_positive
from graphcov._inputs.penalties import read_forced, read_penalties, read_penalty
from graphcov._memory import require_memory
from graphcov._progress import progress
from graphcov._result import Fit
from graphcov._tasks.penalised import Lasso

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The default path ends at this share of its first penalty; higher if there are too few rows.
PATH_DEPTH, SINGULAR_PATH_DEPTH = 0.01, 0.05
# The solver's peak, in p × p matrices.
WORKING_COPIES = 13


def graphical_lasso(
    data: Any,
    penalty: Any,
    penalize_diagonal: bool = False,
    *,
    keep: Any = None,
    zeros: Any = None,
    missing: str | None = None,
    tol: float = 1e-8,
) -> Fit:
    """A sparse precision matrix: the K that minimises tr SK − log det K + Σ λ_ij abs(K_ij).

    The sum runs over both triangles. At the solution, (K⁻¹ − S)_ij equals λ_ij sign K_ij on the
    edges, and is at most λ_ij in size elsewhere. See the chapter "The graphical lasso".

    Parameters
    ----------
    data : array, data frame or Moments
        Observations in rows, real or complex. There may be fewer rows than columns.
    penalty : float or (p, p) array or data frame
        λ, in the units of S. So the graph depends on the variables' units: standardise them, or
        use `select`. In a matrix, 0 leaves a pair free and infinity excludes it.
    penalize_diagonal : bool
        Whether the sum includes i = j, as Li prints it. That adds λ_ii to each fitted variance.
        If not, the diagonal of a matrix of penalties is ignored.
    keep, zeros : optional
        Edges forced in, with no penalty, and pairs forced out; in any form that `fit` takes.
    missing : {"em", "drop"}, optional
        As for `fit`. With ``"em"``, the likelihood is that of the observed values.
    tol : float
        The largest allowed violation of the conditions above, on the correlation scale.

    Raises
    ------
    NoEstimateError
        If no positive definite matrix lies within the penalty of S.
    ConvergenceError
        If `tol` cannot be met.

    Examples
    --------
    >>> import graphcov
    >>> sample = graphcov.Moments.from_covariance([[1, 0.5], [0.5, 1]], n=20)
    >>> graphcov.graphical_lasso(sample, 0.2).covariance.round(6)
    array([[1. , 0.3],
           [0.3, 1. ]])
    """
    sample = read_data(data, missing)
    return _read_lasso(sample, penalty, penalize_diagonal, keep, zeros, missing, tol).fit(sample)[0]


def lasso_path(
    data: Any,
    penalties: Any = None,
    penalize_diagonal: bool = False,
    *,
    count: int = 30,
    keep: Any = None,
    zeros: Any = None,
    missing: str | None = None,
    tol: float = 1e-8,
) -> "LassoPath":
    """The graphical lasso at falling penalties, each fit starting from the one before.

    Parameters
    ----------
    penalties : sequence of float, optional
        By default, `count` values that fall in equal ratios, from the least penalty that admits
        no edge to a hundredth of it (a twentieth, if there are no more rows than columns).
    data, penalize_diagonal, keep, zeros, missing, tol
        As for `graphical_lasso`.

    Returns
    -------
    LassoPath
        A sequence of fits from the largest penalty down, with ``penalties``, ``table()``,
        ``partial_correlations()`` and ``plot()``.

    Examples
    --------
    >>> import graphcov
    >>> path = graphcov.lasso_path(graphcov.datasets.frets(), [20, 50, 70])
    >>> path.table()["edges"].to_dict()
    {70.0: 0, 50.0: 3, 20.0: 6}
    """
    sample = read_data(data, missing)
    lasso = _read_lasso(sample, 0, penalize_diagonal, keep, zeros, missing, tol)
    if penalties is None:
        values = default_penalties(lasso, sample, read_count(count, "count"))
    else:
        values = read_penalties(penalties)
    fits, start = [], None
    for penalty in progress("Lasso path", iterable=values):
        fit, start = replace(lasso, penalty=np.array(penalty)).fit(sample, start)
        fits.append(fit)
    return LassoPath(frozen(values), tuple(fits))


def _read_lasso(
    sample: Sample | Incomplete,
    penalty: Any,
    penalize_diagonal: Any,
    keep: Any,
    zeros: Any,
    missing: Any,
    tol: Any,
) -> Lasso:
    if not isinstance(penalize_diagonal, bool | np.bool_):
        raise ValueError(f"penalize_diagonal must be True or False, not {penalize_diagonal!r}.")
    labels = sample._labels
    require_memory(
        WORKING_COPIES * (16 if sample.is_complex else 8) * len(labels) ** 2,
        f"The graphical lasso on {len(labels):,} variables",
        "Use fewer variables, or pass a known sparse graph to fit.",
    )
    return Lasso(
        labels,
        read_penalty(penalty, labels),
        bool(penalize_diagonal),
        *read_forced(keep, zeros, labels),
        read_positive(tol, "tol"),
        missing,
    )


def default_penalties(lasso: Lasso, sample: Sample | Incomplete, count: int) -> Array:
    """An edge first enters when the penalty falls below the largest gap that kept edges leave."""
    if lasso.keep.edge_count or isinstance(sample, Incomplete):
        kept = replace(lasso, penalty=np.array(np.inf), penalize_diagonal=False).fit(sample)[0]
        gaps = kept._sample._moments().covariance - kept.covariance
    else:
        gaps = sample._moments().covariance
    gaps = np.abs(gaps[~(lasso.keep.mask() | lasso.zeros.mask())])
    largest = gaps.max(initial=0) * (1 + 1e-6) or 1.0
    depth = PATH_DEPTH if sample.n > len(lasso.labels) else SINGULAR_PATH_DEPTH
    return largest * np.geomspace(1, depth, count)


@dataclass(frozen=True, eq=False, repr=False)
class LassoPath(Sequence[Fit]):
    """Graphical lasso fits from the largest penalty down: ``path[k]`` has ``path.penalties[k]``."""

    penalties: Array
    fits: tuple[Fit, ...]

    def __len__(self) -> int:
        return len(self.fits)

    def __getitem__(self, index: Any) -> Any:
        return self.fits[index]

    def table(self) -> pd.DataFrame:
        """For each penalty, the number of edges and the log-likelihood of the shrunken fit."""
        columns = {
            "edges": [fit._support.edge_count for fit in self.fits],
            "log_likelihood": [fit.log_likelihood for fit in self.fits],
        }
        return pd.DataFrame(columns, pd.Index(self.penalties, name="penalty", copy=True))

    def partial_correlations(self) -> pd.DataFrame:
        """A row for each penalty, and a column for each edge, in the order in which they enter."""
        labels = self.fits[0]._sample._labels
        p = len(labels)
        keys = [fit._support.rows * p + fit._support.cols for fit in self.fits]
        partials = [fit._partial_correlations()[p:] for fit in self.fits]
        # Of the edges that enter between two penalties, the strongest is listed first.
        ranked = [key[np.argsort(-abs(size))] for key, size in zip(keys, partials, strict=True)]
        pairs = pd.Index(np.concatenate(ranked)).unique()
        values = np.zeros((len(self), len(pairs)), self.fits[-1]._entries.dtype)
        for row, present, partial in zip(values, keys, partials, strict=True):
            row[pairs.get_indexer(present)] = partial
        columns = pd.MultiIndex.from_arrays([labels.at(ends) for ends in np.divmod(pairs, p)])
        return pd.DataFrame(values, self.table().index, columns)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Each partial correlation against the penalty, naming the first edges to enter."""
        from graphcov._path_plots import draw_path

        return draw_path(self.partial_correlations(), ax)

    def __repr__(self) -> str:
        return f"Graphical lasso path\n{self.table()}"

    def _repr_html_(self) -> str:
        return self.table().to_html()
