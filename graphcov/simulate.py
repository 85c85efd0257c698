"""Random data, random models, and γ over many replications.

Each function takes a `seed`: a number, a NumPy generator, or None for fresh draws. A covariance of
complex type gives circular complex draws, with E xxᴴ = Σ.
"""

from functools import partial
from mmap import ACCESS_COPY, mmap
from typing import Any

import numpy as np
from scipy.sparse.linalg import eigsh

from graphcov._core.arrays import Array
from graphcov._core.gaussian import standard_gaussian
from graphcov._core.memory import require_memory
from graphcov._core.pattern import Pattern
from graphcov._estimation.monte_carlo import Population, draw_wishart, replicate
from graphcov._inputs.constraints import read_constraints
from graphcov._inputs.models import read_covariance, read_lone_graph
from graphcov._inputs.moments import DENSE_VARIABLES
from graphcov._inputs.numbers import read_count, read_flag, read_probability

__all__ = ["gamma", "gaussian", "random_precision", "wishart"]

# A matrix with this many zeros for each entry leaves most of its pages of memory untouched.
MOSTLY_ZEROS = 2000


def gaussian(covariance: Any, n: int, *, seed: Any = None) -> Array:
    """An (n, p) array whose rows are independent, with mean 0 and the given covariance.

    Each row is Lz, where Σ = LLᴴ and z is standard. See the chapter "The γ statistic".

    Examples
    --------
    >>> X = gaussian([[2, 1], [1, 1]], 100_000, seed=0)
    >>> np.cov(X.T).round(1)
    array([[2., 1.],
           [1., 1.]])
    """
    factor, n = _factor(covariance), read_count(n, "n")
    require_memory(2 * factor[0].nbytes * n, f"A sample of {n:,} rows", "Draw it in pieces.")
    rng = np.random.default_rng(seed)
    return standard_gaussian((n, len(factor)), np.iscomplexobj(factor), rng) @ factor.T


def wishart(
    covariance: Any, m: int, size: int | tuple[int, ...] = (), *, seed: Any = None
) -> Array:
    """Wishart matrices, of shape ``(*size, p, p)``: each is a sum of m products xxᴴ.

    Divide by n for a sample covariance, where m = n if the mean is known and m = n − 1 if not.
    See the chapter "The γ statistic".

    References
    ----------
    Wishart (1928).

    Examples
    --------
    >>> wishart([[2, 1], [1, 1]], 10, size=5000, seed=0).mean(axis=0).round()
    array([[20., 10.],
           [10., 10.]])
    """
    factor, m = _factor(covariance), read_count(m, "m")
    shape = [read_count(length, "size") for length in np.atleast_1d(size).tolist()]
    count = int(np.prod(shape, dtype=float))
    require_memory(5 * factor.nbytes * count, f"A stack of {count:,} matrices", "Draw fewer.")
    draws = draw_wishart(factor, m, count, np.random.default_rng(seed))
    return draws.reshape(*shape, *factor.shape)


def random_precision(
    graph: Any,
    variables: Any = None,
    *,
    strength: float = 0.8,
    complex_data: bool = False,
    seed: Any = None,
) -> Array:
    """A positive definite matrix with unit diagonal, which is nonzero on just the graph's edges.

    The edges get random signs, or phases, and sizes within a factor of two of one another. See
    the chapter "Three conjectures".

    Parameters
    ----------
    graph : any form that `graphcov.fit` takes
    variables : int or sequence, optional
        Their number, or their labels in order. A list of edges needs it.
    strength : float
        Between 0 and 1. The least eigenvalue is 1 − strength, if there is any edge.

    Examples
    --------
    >>> K = random_precision([(0, 1), (1, 2)], 3, seed=0)
    >>> float(K[0, 2]), float(np.linalg.eigvalsh(K)[0].round(6))
    (0.0, 0.2)
    """
    strength = read_probability(strength, "strength")
    complex_data = read_flag(complex_data, "complex_data")
    pattern, rng = read_lone_graph(graph, variables), np.random.default_rng(seed)
    size, count = pattern.size, pattern.edge_count
    require_memory(
        8 * (1 + complex_data) * size**2,
        f"A dense {size:,} × {size:,} matrix",
        "Use fewer variables.",
    )
    weights = np.sign(standard_gaussian((count,), complex_data, rng)) * rng.uniform(0.5, 1, count)
    if count:
        weights *= strength / -_least_eigenvalue(pattern, np.append(np.zeros(size), weights))
    entries = np.append(np.ones(size), weights)
    if size**2 < MOSTLY_ZEROS * len(entries):
        return pattern.dense(entries)
    # NumPy asks for huge pages, and even these few entries would make the system fill them all.
    pages = mmap(-1, entries.itemsize * size**2, access=ACCESS_COPY)
    return pattern.dense(entries, np.frombuffer(pages, entries.dtype))


def gamma(
    covariance: Any,
    n: int,
    graph: Any = None,
    *,
    zeros: Any = None,
    fixed: Any = None,
    replications: int = 10_000,
    mean_known: bool = False,
    log: bool = False,
    seed: Any = None,
    n_jobs: int | None = None,
) -> Array:
    """γ(K̂S) in each of many experiments: draw n observations, and fit a model to them.

    The samples are drawn and fitted in batches. See the chapter "Three conjectures".

    Parameters
    ----------
    covariance : array or data frame
        The true Σ. It need not satisfy the model.
    n : int
        The number of observations in each sample.
    graph, zeros, fixed : optional
        The model, as for `graphcov.fit`.
    replications : int
        The number of experiments.
    mean_known : bool
        Whether the fits know the mean. If not, they lose a degree of freedom.
    log : bool
        Return log γ, which does not underflow.
    n_jobs : int, optional
        The number of joblib workers, which makes no difference to the draws. To use a Dask
        cluster, call this function within ``joblib.parallel_config(backend="dask")``.

    References
    ----------
    Li (2016), §5.2.

    Examples
    --------
    With one zero, γ is Beta((m − p + 1)/2, 1/2), whose mean here is 0.8:

    >>> draws = gamma(np.eye(4), 8, zeros=[(0, 1)], seed=0)
    >>> round(float(draws.mean()), 2)
    0.8
    """
    Sigma, labels = read_covariance(covariance, "The covariance")
    lost, log = 0 if read_flag(mean_known, "mean_known") else 1, read_flag(log, "log")
    n = read_count(n, "For a nonsingular sample covariance, n", len(labels) + lost)
    replications = read_count(replications, "replications")
    with labels.naming_errors():
        model = read_constraints(labels, graph, zeros, fixed, np.iscomplexobj(Sigma))
        experiment = partial(Population.of(Sigma).own_data, model, n - lost, n)
        log_gamma = 0 - replicate(experiment, replications, len(labels), seed, n_jobs)[1]
    return log_gamma if log else np.exp(log_gamma)


def _factor(covariance: Any) -> Array:
    return np.linalg.cholesky(read_covariance(covariance, "The covariance")[0])


def _least_eigenvalue(pattern: Pattern, entries: Array) -> float:
    if pattern.size <= DENSE_VARIABLES:
        return np.linalg.eigvalsh(pattern.dense(entries))[0]
    # ARPACK's own starting vector is random, and would change the last digits.
    start = np.random.default_rng(0).standard_normal(pattern.size)
    return eigsh(pattern.sparse(entries), 1, which="SA", v0=start, tol=1e-10)[0][0]
