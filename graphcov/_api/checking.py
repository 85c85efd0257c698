"""Is a model acceptable for its data, or for fresh data?"""

from functools import partial
from typing import Any

import numpy as np

from graphcov._api.records import record_of
from graphcov._core.arrays import Array, inverse_and_log_det, outer, standardise
from graphcov._core.constraints import Constraints
from graphcov._core.gaussian import covariance_parameters, half_dimension
from graphcov._core.pattern import Pattern
from graphcov._estimation.missing import saturated
from graphcov._estimation.monte_carlo import discrepancies, two_samples
from graphcov._estimation.record import Record
from graphcov._inference.diagnosis import diagnose
from graphcov._inference.nulls import (
    Null,
    Options,
    bootstrap,
    deviance_weight,
    formula_null,
    model_of,
    population_of,
)
from graphcov._inference.sign_flips import flip_held_out, flip_nested, flip_postulated
from graphcov._inputs.incomplete import Incomplete, read_data_for_refit
from graphcov._inputs.models import read_covariance
from graphcov._inputs.moments import Rows, Sample, read_sample
from graphcov._inputs.numbers import read_choice
from graphcov._inputs.origin import Origin
from graphcov.laws import Law
from graphcov.laws._beta_product import sphericity
from graphcov.laws._block import FixedBlock, block_gamma
from graphcov.results import Check, Fit

HELD_OUT = "The held-out data"


def check(
    fit: Fit,
    held_out: Any = None,
    seed: Any = 0,
    *,
    method: str = "auto",
    draws: int = 999,
    n_jobs: int | None = None,
) -> Check:
    """Test a fitted model against its own data, or against fresh data.

    The statistic is the deviance 2cn (tr K̂S − log det K̂S − p), with c = ½ for real data and 1 for
    complex. γ(K̂S) is tested beside it. For a graph on its own data the two tests coincide;
    otherwise γ misses a wrong scale. See the chapter "Cross-validating a graph".

    The rows are examined first, which costs an exact law none of its exactness. If they have heavy
    tails, dependence or missing values, the p-value comes from flipping the signs of their scores.
    On a model's own data, that one p-value then serves for γ too. See the chapter "Rows that are
    not Gaussian or not independent".

    Parameters
    ----------
    fit : Fit
        From `graphcov.fit`, with a model chosen without looking at the data. One whose
        graph these rows chose, or a convex fit, can be checked only on held-out data. It is then
        rejected if it does worse there than an unconstrained estimate would, which is a
        conservative test.
    held_out : array, data frame or Moments, optional
        Fresh observations, which then supply S and n. They are centred on the fit's mean if that
        is known, and otherwise on their own: the check is of the covariance alone. The bootstrap
        draws both samples and refits, so it allows for the error in the fit.
    seed : int or generator
        For the bootstrap or the signs.
    method : "auto", "exact", "bootstrap", "chi-squared" or "sign-flip"
        If the rows pass, the default law is exact for a chordal graph or one prescribed block. Any
        other graph uses χ² if n ≥ 100 (p + 1) √df, and all else uses the parametric bootstrap.
    draws : int
        The number of refits in the bootstrap, or of sets of signs. The least p-value is
        1/(draws + 1).
    n_jobs : int, optional
        The number of joblib workers, which makes no difference to the draws.

    Returns
    -------
    Check
        With ``statistic``, ``df``, ``pvalue``, ``gamma``, ``gamma_pvalue``, ``method``,
        ``assumptions`` and ``plot()``.

    Raises
    ------
    ValueError
        If S is not positive definite, if the fit is of a kind that has no known null law, if the
        held-out rows are not fresh, or if the rows are too few for their dependence.

    References
    ----------
    Lauritzen (1996); Mardia (1970); Hemerik, Goeman and Finos (2020).

    Examples
    --------
    >>> import graphcov
    >>> sons = graphcov.fit(graphcov.datasets.frets(), [("l1", "b1"), ("l2", "b2")])
    >>> result = check(sons)
    >>> result.method, round(result.pvalue, 4)
    ('exact: chordal graph', 0.0003)
    """
    options = Options(method, draws, seed, n_jobs)
    record = record_of(fit)
    if held_out is not None:
        return _check_held_out(record, held_out, options)
    model, sample = model_of(record, "test on its own data"), record.sample
    observed = np.full(2, fit.deviance / deviance_weight(sample))
    if not (model.is_graph or record.incomplete):
        observed = _discrepancies(fit.precision, sample)
    diagnosis, title = diagnose(record.data, record), "Check of a model on its own data"
    if fit.df and options.flips_signs([record.data], [diagnosis]):
        everything = Constraints.of_graph(Pattern.complete(model.size))
        nulls = flip_nested(record, everything, diagnosis, observed, options)
        return _verdict(title, sample, fit.df, observed, nulls, diagnosis.describe())
    null = formula_null(record, model, None, method)
    if null and model.is_graph:
        nulls = [null, null]
    elif null and isinstance(law := null.law, FixedBlock):
        nulls = [null, Null(null.method, block_gamma(law.p, law.k, law.m, law.n, law.c))]
    elif method == "chi-squared":
        raise ValueError(
            'With nonzero prescribed entries, gamma has no chi-squared limit. Use method="auto", '
            "or refer fit.deviance to that law on fit.df degrees of freedom."
        )
    else:
        population = population_of(record)
        experiment = partial(population.own_data, model, sample.wishart_df, sample.n)
        nulls = bootstrap(record, experiment, options, population.step)
    return _verdict(title, sample, fit.df, observed, nulls, diagnosis.describe())


def check_covariance(
    Sigma: Any, data: Any, seed: Any = 0, *, method: str = "auto", draws: int = 999
) -> Check:
    """Test a covariance that was postulated without looking at the data.

    ``gamma_pvalue`` is the test of Li's Theorem 5.1, by γ(Σ⁻¹S), and accepts any multiple of the
    truth. ``pvalue`` is the likelihood-ratio test, which sees the scale too. Both laws are exact
    if the rows pass as independent and Gaussian, and come from sign flips if not. See the chapter
    "The γ statistic".

    Parameters
    ----------
    Sigma : array or data frame
        A positive definite matrix. For one that was fitted to other data, use `check`.
    data : array, data frame or Moments
        Pass ``Moments.from_data(X, mean)`` if the mean is known.
    seed, method, draws
        As for `check`. The method is "auto", "exact" or "sign-flip".

    References
    ----------
    Mauchly (1940); Abramovich, Spencer and Gorokhov (2007); Li (2016).

    Examples
    --------
    >>> import graphcov
    >>> X = graphcov.simulate.gaussian(np.eye(3), 50, seed=1)
    >>> result = check_covariance(4 * np.eye(3), X)
    >>> result.pvalue < 1e-6, result.gamma_pvalue > 0.05
    (True, True)
    """
    options = Options(
        read_choice(method, "method", ("auto", "exact", "sign-flip")), draws, seed, None
    )
    sample = read_sample(data)
    covariance, _ = read_covariance(Sigma, "Sigma", sample.variables)
    if covariance.imag.any() and not sample.is_complex:
        raise ValueError("Sigma is complex, but the data is real.")
    _require_definite(sample, "The data")
    observed = _discrepancies(inverse_and_log_det(covariance)[0], sample)
    diagnosis = diagnose(sample)
    if options.flips_signs([sample], [diagnosis]):
        nulls = flip_postulated(covariance, sample, diagnosis, observed, options)
    else:
        p, m, c = len(covariance), sample.wishart_df, half_dimension(sample.is_complex)
        laws = FixedBlock(p, p, m, sample.n, c, likelihood_ratio=True), sphericity(p, m, c)
        nulls = [Null("exact: postulated covariance", law) for law in laws]
    df = covariance_parameters(len(covariance), sample.is_complex)
    return _verdict(
        "Check of a postulated covariance", sample, df, observed, nulls, diagnosis.describe()
    )


def _check_held_out(fit: Record, held_out: Any, options: Options) -> Check:
    training, size = fit.sample, fit.support.size
    if options.method in ("exact", "chi-squared"):
        raise ValueError('The held-out check has no exact or chi-squared law. Use method="auto".')
    _require_definite(training, "The fitted data")
    data = _read_held_out(held_out, fit)
    fresh = saturated(data)
    # Refitting a graph that the data chose would understate the error in the fit. The complete
    # graph's error is a bound for it, and has a law that is free of Σ.
    bounded = fit.constraints is None or fit.saw_its_data
    model = saturated(fit.data, fit) if bounded else fit
    observed = _discrepancies(fit.precision, fresh.sample)
    diagnoses = [diagnose(each.data, each) for each in (model, fresh)]
    if options.flips_signs([fit.data, data], diagnoses):
        nulls = flip_held_out(fit.covariance, [model, fresh], diagnoses, observed, options)
    elif model.df() == 0:
        c, ratio = half_dimension(training.is_complex), training.n / fresh.sample.n
        law = partial(two_samples, size, fresh.sample.wishart_df, training.wishart_df, c, ratio)
        nulls = bootstrap(fit, law, options, step=10_000)
    else:
        population = population_of(fit)
        sizes = (training.wishart_df, training.n), (fresh.sample.wishart_df, fresh.sample.n)
        experiment = partial(population.fresh_data, fit.model("check"), *sizes)
        nulls = bootstrap(fit, experiment, options, population.step)
    if bounded:
        nulls = [
            Null(f"{null.method} of the complete graph: conservative", null.law) for null in nulls
        ]
    found = "; held out: ".join(dict.fromkeys(each.describe() for each in diagnoses))
    df = covariance_parameters(size, training.is_complex)
    return _verdict("Check of a model on held-out data", fresh.sample, df, observed, nulls, found)


def _read_held_out(data: Any, fit: Record) -> Sample | Incomplete:
    training = fit.sample
    fresh = read_data_for_refit(data, fit.missing, fit.variables, HELD_OUT)
    if fresh.is_complex != training.is_complex:
        kinds = ("complex", "real") if fresh.is_complex else ("real", "complex")
        raise ValueError(f"{HELD_OUT} is {kinds[0]}, but the fitted data is {kinds[1]}.")
    if training.mean_known and isinstance(fresh, Rows):
        fresh = Rows.of(fresh.values, fit.variables, training.mean)
    if isinstance(fresh, Sample):
        _require_definite(fresh, HELD_OUT)
    if Origin.of(fit.data).overlaps(fresh):
        raise ValueError(
            f"{HELD_OUT} has rows of the data that was fitted. For that, use check(fit)."
        )
    if fit.origin and fit.origin.overlaps(fresh):
        raise ValueError(f"{HELD_OUT} has rows that chose the graph. Hold out fresh ones.")
    return fresh


def _require_definite(sample: Sample, what: str) -> None:
    try:
        _ = sample.log_det
    except ValueError as error:
        raise ValueError(f"{what} allows no check. {error}") from None


def _discrepancies(K: Array, sample: Sample) -> Array:
    R, scale = standardise(sample.summary().covariance)
    return discrepancies(K * outer(scale), R)


def _verdict(
    title: str, sample: Sample, df: int, observed: Array, nulls: list[Null], found: str
) -> Check:
    return Check(
        statistic=float(deviance_weight(sample) * observed[0]),
        df=df,
        pvalue=nulls[0].pvalue(observed[0]),
        method=nulls[0].method,
        assumptions=found,
        log_gamma=float(0 - observed[1]),
        gamma_pvalue=nulls[1].pvalue(observed[1]),
        null=Law(f"γ if the model is true ({nulls[1].method})", nulls[1].law),
        _title=title,
    )
