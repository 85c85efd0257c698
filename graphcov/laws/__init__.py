"""The laws of γ when the model is true. None of them depends on the true covariance.

There are p variables, and nS is Wishart with m degrees of freedom: m = n if the mean is known, and
m = n − 1 if it is estimated. In the formulas, c is ½ for real data and 1 for complex data. All but
`independent_sample` are computed by quadrature, to about eight significant digits in either tail.
"""

from functools import partial
from typing import Any

import numpy as np

from graphcov._core.gaussian import half_dimension
from graphcov._estimation.monte_carlo import replicate, two_samples
from graphcov._inputs.models import read_lone_graph
from graphcov._inputs.numbers import read_count, read_flag
from graphcov.laws._approximate import Simulated
from graphcov.laws._beta_product import earlier_neighbour_counts, nested_chordal, sphericity
from graphcov.laws._block import block_gamma
from graphcov.laws._law import Law

__all__ = ["Law", "chordal_graph", "fixed_block", "independent_sample", "true_covariance"]


def true_covariance(p: int, m: int, *, complex_data: bool = False) -> Law:
    """The law of γ(Σ⁻¹S) (Li, Theorem 5.1; chapter "The γ statistic").

    It is that of ∏ Beta(c(m − i), i(c + 1/p)) over i = 1, …, p − 1.

    References
    ----------
    Mauchly (1940); Abramovich, Spencer and Gorokhov (2007); Li (2016).

    Examples
    --------
    >>> round(float(true_covariance(p=2, m=11).cdf(0.5)), 6)
    0.03125
    """
    p, m = _read_sizes(p, m)
    return Law("gamma for the true covariance", sphericity(p, m, _read_field(complex_data)))


def independent_sample(
    p: int,
    m: int,
    model_m: int | None = None,
    *,
    complex_data: bool = False,
    replications: int = 100_000,
    seed: Any = 0,
    n_jobs: int | None = None,
) -> Law:
    """The law of γ(S′⁻¹S) for independent samples (chapter "The γ statistic").

    It is simulated at Σ = I, so a probability has a standard error of up to
    0.5/√replications, and tails below 1/replications are given as 0. The model S′ has `model_m`
    degrees of freedom, by default m.

    References
    ----------
    Abramovich, Spencer and Gorokhov (2007); Li (2016), Theorem 5.2.

    Examples
    --------
    >>> round(independent_sample(p=2, m=11).mean(), 1)
    0.7
    """
    p, m = _read_sizes(p, m)
    model_m = m if model_m is None else _read_sizes(p, model_m, "model_m")[1]
    experiment = partial(two_samples, p, m, model_m, _read_field(complex_data), 1)
    count = read_count(replications, "replications")
    values = replicate(experiment, count, p, seed, n_jobs, step=10_000)[1]
    return Law("gamma for an independent sample", Simulated(np.sort(values)))


def chordal_graph(graph: Any, m: int, variables: Any = None, *, complex_data: bool = False) -> Law:
    """The law of γ(K̂S) for the fit of a chordal graph (chapter "Three conjectures").

    It is that of ∏ Beta(c(m − j), c(j − d_j)), where vertex j = 0, …, p − 1 of a perfect ordering
    has d_j earlier neighbours. A list of edges needs `variables`: their number or their labels.

    References
    ----------
    Lauritzen (1996).

    Examples
    --------
    >>> law = chordal_graph([(0, 1), (1, 2), (0, 2)], m=8, variables=4)
    >>> round(law.mean(), 6)
    0.625
    """
    counts = earlier_neighbour_counts(read_lone_graph(graph, variables))
    if counts is None:
        raise ValueError(
            "The graph is not chordal, so the law of gamma can depend on the covariance. "
            "Use graphcov.simulate.gamma, or graphcov.check for a fit."
        )
    p, m = _read_sizes(len(counts), m)
    product = nested_chordal(counts, np.arange(p), m, _read_field(complex_data))
    return Law("gamma for a chordal graph", product)


def fixed_block(p: int, k: int, m: int, n: int | None = None, *, complex_data: bool = False) -> Law:
    """The law of γ(K̂S) when a k × k block of K is prescribed (chapter "The γ statistic").

    It is that of det T / ((p − k + tr T)/p)ᵖ, where nT is Wishart at the k × k identity with
    m − p + k degrees of freedom. The divisor `n` is m by default: pass m + 1 if the mean is
    estimated.

    Examples
    --------
    >>> round(float(fixed_block(p=4, k=2, m=15).ppf(0.05)), 2)
    0.56
    """
    p, m = _read_sizes(p, m)
    if (k := read_count(k, "k")) > p:
        raise ValueError(f"A block of k = {k} variables does not fit among p = {p}.")
    n = m if n is None else read_count(n, "n", m)
    return Law("gamma for a prescribed block", block_gamma(p, k, m, n, _read_field(complex_data)))


def _read_sizes(p: int, m: int, name: str = "m") -> tuple[int, int]:
    p = read_count(p, "p")
    return p, read_count(m, f"For a nonsingular sample covariance, {name}", p)


def _read_field(complex_data: Any) -> float:
    """The constant c."""
    return half_dimension(read_flag(complex_data, "complex_data"))
