import pickle
import tracemalloc
from itertools import combinations
from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphcov
from graphcov import Moments, select
from graphcov._selection import candidates, forecasts

MARKS = pd.read_csv(Path(__file__).parents[2] / "book/data/marks.csv")
METHODS = ["ebic", "cv", "stepwise"]


def edges_of(fit):
    return {tuple(pair) for pair in np.argwhere(np.triu(fit.precision, 1)).tolist()}


def simulate(graph, n, strength, is_complex=False, seed=0):
    rng, adjacency = np.random.default_rng(seed), nx.to_numpy_array(graph)
    p = len(adjacency)
    noise = rng.normal(size=(p, n)) + (1j * rng.normal(size=(p, n)) if is_complex else 0)
    X = np.linalg.solve(np.linalg.cholesky(np.eye(p) - strength * adjacency).T, noise).T
    if is_complex:
        X = X * np.exp(1j * rng.uniform(0, 6, p))
    return X, {tuple(pair) for pair in np.argwhere(np.triu(adjacency)).tolist()}


def test_dempsters_forward_selection():
    upper = np.zeros((6, 6))
    upper[np.triu_indices(6, 1)] = [
        *(0.3966, 0.3688, 0.1764, -0.4632, 0.2939, 0.0232, -0.0854, 0.0193),
        *(0.2191, 0.0494, -0.1350, -0.2376, -0.4671, 0.1135, -0.3656),
    ]
    sample = Moments.from_covariance(np.eye(6) + upper + upper.T, 72, labels=range(1, 7))
    fit = select(sample, "stepwise", criterion="deviance", direction="forward", alpha=0.01)
    steps = fit.selection.steps[1:]
    assert steps["pairs"].sum() == [(4, 5), (1, 5), (1, 2), (1, 3), (5, 6), (3, 6)]
    assert steps["deviance_drop"].round(2).tolist() == [17.72, 17.39, 12.32, 10.53, 10.33, 7.10]


@pytest.mark.parametrize("criterion", ["aic", "bic", "deviance"])
@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_every_search_of_the_marks_finds_the_two_triangles(criterion, direction):
    fit = select(MARKS, "stepwise", criterion=criterion, direction=direction)
    assert fit.deviance == pytest.approx(0.895712, abs=1e-6)
    if criterion != "deviance":
        assert fit.selection.steps[criterion].iloc[-1] == pytest.approx(getattr(fit, criterion))


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_no_single_move_improves_the_result(seed, is_complex):
    X, _ = simulate(nx.cycle_graph(6), 40, 0.35, is_complex, seed)
    fit = select(X, "stepwise")
    for pair in combinations(range(6), 2):
        assert graphcov.fit(X, sorted(edges_of(fit) ^ {pair})).bic > fit.bic


@pytest.mark.parametrize(
    ("graph", "n", "strength", "is_complex"),
    [
        (nx.path_graph(20), 2000, 0.45, False),
        (nx.grid_2d_graph(5, 6), 3000, 0.26, False),
        (nx.grid_2d_graph(4, 4), 500, 0.26, True),
    ],
)
def test_ebic_recovers_the_graph_and_refits_it(graph, n, strength, is_complex):
    X, truth = simulate(graph, n, strength, is_complex)
    fit = select(X)
    assert edges_of(fit) == truth
    np.testing.assert_allclose(fit.precision, graphcov.fit(X, sorted(truth)).precision, atol=1e-6)


def test_cross_validation_prunes_the_best_point_of_the_path():
    X, truth = simulate(nx.grid_2d_graph(4, 5), 1000, 0.27)
    fit = select(X, "cv")
    record = fit.selection
    assert record.path["edges"][record.penalty] == record.steps["edges"][0] > len(edges_of(fit))
    assert truth <= edges_of(fit)
    assert len(edges_of(fit) - truth) <= 3


@pytest.mark.parametrize("method", METHODS)
def test_fewer_rows_than_columns(method):
    X, truth = simulate(nx.path_graph(60), 50, 0.49)
    assert len(edges_of(select(X, method)) ^ truth) <= len(truth) / 5


@pytest.mark.parametrize("method", METHODS)
def test_units_and_order_make_no_difference(method):
    changed = (MARKS * 10.0 ** np.array([-8, -3, 0, 4, 8])).iloc[:, ::-1]
    partials = select(changed, method).partial_correlations[::-1, ::-1]
    np.testing.assert_allclose(partials, select(MARKS, method).partial_correlations, atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_forced_edges(method):
    fit = select(MARKS, method, keep=[("mechanics", "statistics")], zeros=[("algebra", "analysis")])
    assert (0, 4) in edges_of(fit)
    assert (2, 3) not in edges_of(fit)


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_samples(method):
    assert not edges_of(select(MARKS[["algebra"]], method))
    assert select(simulate(nx.path_graph(20), 6, 0.4)[0], method).optimality_error <= 1e-8
    with pytest.raises(graphcov.NoEstimateError, match="'year'"):
        select(MARKS.assign(year=1979), method)
    with pytest.raises(graphcov.NoEstimateError, match="'algebra' and 'double'"):
        select(MARKS.assign(double=2 * MARKS["algebra"]), method)
    with pytest.raises(graphcov.NoEstimateError, match="of 'mechanics', 'vectors' and 'sum' is"):
        select(MARKS.assign(sum=MARKS["mechanics"] + MARKS["vectors"]), method)


@pytest.mark.parametrize("direction", ["backward", "both"])
def test_neighbourhoods_serve_when_the_information_matrix_is_too_large(monkeypatch, direction):
    X, truth = simulate(nx.cycle_graph(16), 2000, 0.4)
    usual = edges_of(select(X, "stepwise", criterion="ebic", direction=direction))
    monkeypatch.setattr(forecasts, "MOST_PARAMETERS", 0)
    assert edges_of(select(X, "stepwise", criterion="ebic", direction=direction)) == usual
    assert truth <= usual


def forecast_from(fit):
    return forecasts.Forecast(fit.precision, fit.covariance, fit.precision != 0)


@pytest.mark.parametrize("most_parameters", [0, 600])
@pytest.mark.parametrize("is_complex", [False, True])
def test_forecasts_match_the_deviance_of_weak_edges(is_complex, most_parameters, monkeypatch):
    monkeypatch.setattr(forecasts, "MOST_PARAMETERS", most_parameters)
    X, truth = simulate(nx.cycle_graph(5), 20000, 0.4, is_complex)
    X /= X.std(axis=0)
    small, large = graphcov.fit(X, sorted(truth)), graphcov.fit(X, [*truth, (0, 2)])
    change = (small.deviance - large.deviance) / (len(X) * (2 if is_complex else 1))
    pair = (large.precision != 0) ^ (small.precision != 0)
    R = np.cov(X.T, bias=True)
    for moves in (
        forecast_from(small).additions(R, pair),
        forecast_from(large).removals(pair, 1),
    ):
        found = [len(moves.alone(factor * change)) for factor in (0.97, 1.03)]
        assert found == ([1, 0] if moves.adding else [0, 1])


@pytest.mark.parametrize("method", METHODS)
def test_a_selected_fit_says_so(method):
    fit = pickle.loads(pickle.dumps(select(MARKS, method)))
    assert "selected" in repr(fit)
    assert method in repr(fit.selection)
    fit.selection.plot().figure.canvas.draw()
    plt.close("all")
    with pytest.raises(ValueError, match="held_out"):
        graphcov.check(fit)
    again = fit.refit(MARKS[:60])
    assert again.selection is None
    assert edges_of(again) == edges_of(fit)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (MARKS, {"method": "bic"}, "'stepwise'"),
        (MARKS, {"criterion": "aic"}, "only to"),
        (MARKS, {"method": "stepwise", "direction": "up"}, "'forward'"),
        (MARKS, {"folds": 3}, "only to"),
        (MARKS, {"refit": "False"}, "True or False"),
        (MARKS, {"method": "stepwise", "refit": False}, "tunes the lasso"),
        (MARKS, {"gamma": -1}, "gamma"),
        (MARKS, {"alpha": 5}, "between"),
        (MARKS, {"method": "stepwise", "alpha": 0.01}, "alpha is the level"),
        (MARKS, {"method": "stepwise", "gamma": 1}, "gamma applies only"),
        (MARKS, {"method": "cv", "folds": 1}, "folds"),
        (MARKS, {"method": "cv", "folds": 100}, "88 rows"),
        (Moments.from_data(MARKS), {"method": "cv"}, "needs rows"),
        (MARKS[:4], {"method": "stepwise", "direction": "backward"}, "go forward"),
    ],
)
def test_bad_options(data, options, message):
    with pytest.raises(ValueError, match=message):
        select(data, **options)


@pytest.mark.parametrize("method", METHODS)
def test_incomplete_rows_are_scored_by_the_likelihood_of_what_they_observe(method):
    X, truth = simulate(nx.path_graph(4), 400, 0.5)
    X[np.random.default_rng(1).random(X.shape) < 0.2] = np.nan
    fit = select(X, method, missing="em")
    assert truth <= edges_of(fit)
    assert len(edges_of(fit) - truth) <= (method == "cv")
    direct = graphcov.fit(X, sorted(edges_of(fit)), missing="em")
    assert fit.log_likelihood == pytest.approx(direct.log_likelihood)
    if method == "stepwise":
        assert fit.selection.steps["bic"].iloc[-1] == pytest.approx(direct.bic)
    complete = select(X[~np.isnan(X).any(axis=1)], method)
    dropped = select(X, method, missing="drop")
    np.testing.assert_allclose(dropped.precision, complete.precision)


@pytest.mark.parametrize("method", METHODS)
def test_a_relation_is_named_when_gaps_or_zeros_hide_it_at_first(method):
    X = MARKS.set_axis(list("abcde"), axis=1)
    copied = X.assign(f=X.a).mask(np.random.default_rng(0).random((88, 6)) < 0.1)
    with pytest.raises(graphcov.NoEstimateError, match=r"No graph is best.* 'a' and 'f'"):
        select(copied, method, missing="em")
    with pytest.raises(graphcov.NoEstimateError, match=r"No graph is best.* 'c', 'd'.* 'g'"):
        select(X.assign(f=X.a + X.b, g=X.c + X.d), method, zeros=[("a", "f")])


def test_a_pair_that_no_row_observes_does_not_end_the_search():
    X, _ = simulate(nx.complete_graph(4), 200, 0.3)
    X[:100, 0] = X[100:, 1] = np.nan
    fit = select(X, "stepwise", criterion="aic", direction="backward", missing="em")
    assert edges_of(fit) == set(combinations(range(4), 2)) - {(0, 1)}


@pytest.mark.parametrize("learn", [select, graphcov.lasso_path])
def test_a_problem_too_large_is_refused_before_its_covariance_is_formed(monkeypatch, learn):
    monkeypatch.setattr("graphcov._core.memory.available_memory", lambda: 1e8)
    with pytest.raises(MemoryError, match=r"on 3,000 variables.*Use fewer variables"):
        learn(np.random.default_rng(0).normal(size=(5, 3000)))


def test_two_rows_are_blamed_rather_than_a_pair():
    with pytest.raises(graphcov.NoEstimateError, match="with 2 usable rows"):
        graphcov.select(np.random.default_rng(0).normal(size=(2, 4)))


def test_the_search_stays_within_the_memory_that_it_asks_for(monkeypatch):
    asked, X = [], np.random.default_rng(0).normal(size=(150, 300))
    X[:, 1:] += 0.8 * X[:, :-1]
    monkeypatch.setattr(
        "graphcov._api.selection.require_memory", lambda size, *_: asked.append(size)
    )
    select(X)  # Compiling takes memory of its own.
    tracemalloc.start()
    select(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert asked[0] / 4 < peak < asked[0]


@pytest.mark.parametrize("noise", [1, 0.1])
def test_the_rough_fits_of_a_large_search_have_nearly_the_true_deviance(noise, monkeypatch):
    rng, losses = np.random.default_rng(0), []
    X = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 105)) + noise * rng.normal(size=(400, 105))
    attempt = candidates.Candidates.attempt

    def compared(models, graph, near):
        if (rough := attempt(models, graph, near)) and len(losses) < 8:
            exact = graphcov.fit(X, graph, tol=1e-7)
            losses.append(2 * (exact.log_likelihood - rough.log_likelihood))
        return rough

    monkeypatch.setattr(candidates.Candidates, "attempt", compared)
    assert select(X).optimality_error <= 1e-8
    assert len(losses) == 8
    assert 1e-9 < max(losses) < 0.05
