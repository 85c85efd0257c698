import json
import pickle
from pathlib import Path

import mpmath
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import graphcov
from graphcov._inference import fisher

ROOT = Path(__file__).parents[2]
GGM = json.loads((ROOT / "tests/reference/ggm.json").read_text())
MARKS = pd.read_csv(ROOT / "book/data/marks.csv")
DATA = {
    "marks": lambda: MARKS,
    "frets": graphcov.datasets.frets,
    "sachs": lambda: np.log(graphcov.datasets.sachs()),
    "bfi": lambda: pd.read_csv(ROOT / "book/data/bfi.csv").dropna().iloc[:, :11],
}
BAND = [(i, j) for i in range(60) for j in range(i + 1, min(i + 4, 60))]


def rows(n, p, is_complex, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + (1j * rng.normal(size=(n, p)) if is_complex else 0)
    return X + (0.5 + 0.4j if is_complex else 0.6) * np.roll(X, 1, axis=1)


def textbook_covariance(fit):
    """The inverse of cn tr(B_a Σ B_b Σ), and the number of each (i, j, phase) in it."""
    free, is_complex = fit.record.constraints.free_mask(), np.iscomplexobj(fit.precision)
    keys = [(i, j, 1) for i, j in np.argwhere(np.triu(free))]
    keys += [(i, j, 1j) for i, j, _ in keys if i != j and is_complex]
    basis = np.zeros((len(keys), *free.shape), complex)
    for matrix, (i, j, phase) in zip(basis, keys, strict=True):
        matrix[i, j], matrix[j, i] = phase, np.conj(phase)
    products = basis @ fit.covariance
    fisher = products.reshape(len(keys), -1) @ products.swapaxes(1, 2).reshape(len(keys), -1).T
    weight = fit.n if is_complex else fit.n / 2
    return np.linalg.inv(weight * fisher.real), {key: a for a, key in enumerate(keys)}


def delta_method(fit, covariance, number, edge):
    """The error of a partial correlation, from its slopes by finite differences."""
    slopes = np.zeros(len(number), complex)
    for (i, j, phase), a in number.items():
        if {i, j} <= {edge.first, edge.second}:
            K = fit.precision.copy()
            K[i, j] += 1e-7 * phase
            K[j, i] = K[i, j].conj()
            i, j = edge.first, edge.second
            moved = -K[i, j] / np.sqrt((K[i, i] * K[j, j]).real)
            slopes[a] = (moved - edge.partial_correlation) / 1e-7
    real, imaginary = (np.sqrt(part @ covariance @ part) for part in (slopes.real, slopes.imag))
    return pytest.approx(real + 1j * imaginary, rel=1e-4)


def partial_error(fit, edge):
    if np.iscomplexobj(fit.precision):
        return (edge.partial_upper - edge.partial_correlation) / 1.6448536
    reach = np.arctanh(edge.partial_upper) - np.arctanh(edge.partial_correlation)
    return reach * (1 - edge.partial_correlation**2) / 1.6448536


@pytest.mark.parametrize("name", DATA)
def test_the_table_matches_r(name):
    expected = GGM[name]
    fit = graphcov.fit(
        graphcov.Moments.from_data(DATA[name]().to_numpy()), np.reshape(expected["edges"], (-1, 2))
    )
    table = fit.edges()
    assert table[["first", "second"]].to_numpy().ravel().tolist() == expected["edges"]
    assert (fit.deviance, fit.df) == pytest.approx((expected["deviance"], expected["df"]), 1e-7)
    np.testing.assert_allclose(table["precision"], expected["precision"], rtol=1e-6)
    np.testing.assert_allclose(table["partial_correlation"], expected["partial"], rtol=1e-6)
    np.testing.assert_allclose(table["standard_error"], expected["errors"], rtol=1e-4)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(
    ("route", "p", "model"),
    [
        ("from_cliques", 60, {"graph": BAND}),
        ("from_information", 12, {"graph": nx.cycle_graph(12)}),
        ("from_information", 12, {"graph": nx.cycle_graph(12), "fixed": {(0, 1): -0.2, (3, 3): 1}}),
        ("from_prescribed", 6, {}),
        ("from_prescribed", 8, {"zeros": [(0, 2), (1, 3)], "fixed": {(0, 1): -0.2, (4, 4): 1}}),
    ],
)
def test_each_route_inverts_the_fisher_information(route, p, model, is_complex, monkeypatch):
    for other in {"from_cliques", "from_information", "from_prescribed"} - {route}:
        monkeypatch.delattr(fisher, other)
    fit = graphcov.fit(rows(200, p, is_complex), **model)
    covariance, number = textbook_covariance(fit)
    phases = [1, 1j] if is_complex else [1]
    for edge in fit.edges(level=0.9).itertuples():
        if (edge.first, edge.second, 1) not in number:
            assert edge.standard_error == 0 and edge.lower == edge.upper and np.isnan(edge.pvalue)
            continue
        places = [number[edge.first, edge.second, phase] for phase in phases]
        block = covariance[np.ix_(places, places)]
        parts = np.array([edge.precision.real, edge.precision.imag])[: len(phases)]
        assert edge.standard_error == pytest.approx(np.sqrt(block.diagonal()) @ phases)
        assert edge.upper - edge.precision == pytest.approx(1.6448536 * edge.standard_error)
        assert partial_error(fit, edge) == delta_method(fit, covariance, number, edge)
        assert edge.statistic == pytest.approx(parts @ np.linalg.solve(block, parts))
        assert edge.pvalue == pytest.approx(stats.chi2.sf(edge.statistic, len(phases)))


@pytest.mark.parametrize("case", ["real", "complex", "incomplete"])
def test_95_percent_intervals_cover_95_percent(case):
    cycle, repeats, rng = list(nx.cycle_graph(12).edges), 120, np.random.default_rng(1)
    truth = graphcov.fit(rows(500, 12, case == "complex"), cycle)
    entries, covered = truth.edges()["precision"].to_numpy(), []
    for _ in range(repeats):
        X = truth.sample(400, rng)
        if case == "incomplete":
            X[X[:, 0] > 0, 1::4] = X[rng.random(400) < 0.3, 2::4] = np.nan
        table = graphcov.fit(X, cycle, missing="em", tol=1e-4).edges()
        lower, upper = (table[end].to_numpy().view(float) for end in ("lower", "upper"))
        covered.append((lower < entries.view(float)) & (entries.view(float) < upper))
    assert abs(np.mean(covered) - 0.95) < 0.015


def test_errors_follow_the_units():
    units = np.array([1e-8, 1e8, 1, 1e5, 1e-3])
    for graph in (nx.cycle_graph(5), nx.path_graph(5), None):
        plain, scaled = (graphcov.fit(MARKS.to_numpy() * u, graph).edges() for u in (1, units))
        factor = units[plain["first"]] * units[plain["second"]]
        np.testing.assert_allclose(scaled["standard_error"] * factor, plain["standard_error"])
        np.testing.assert_allclose(scaled["pvalue"], plain["pvalue"], rtol=1e-6)


def test_errors_are_accurate_at_correlations_of_four_nines():
    S = np.full((9, 9), 0.9999) + 1e-4 * np.eye(9)
    fit = graphcov.fit(graphcov.Moments.from_covariance(S, 100), nx.cycle_graph(9))
    pairs = np.argwhere(np.triu(fit.precision != 0)).tolist()
    with mpmath.workdps(40):
        W = mpmath.matrix(fit.precision.tolist()) ** -1
        fisher = [[W[i, a] * W[j, b] + W[i, b] * W[j, a] for a, b in pairs] for i, j in pairs]
        inverse = (100 * mpmath.matrix(fisher)) ** -1
        expected = [float(inverse[a, a] ** 0.5) for a, (i, j) in enumerate(pairs) if i != j]
    np.testing.assert_allclose(fit.edges()["standard_error"], expected, rtol=1e-4)


def test_a_large_tree_has_errors_without_a_dense_matrix():
    p = 100_000
    X = rows(30, p, False)
    table = graphcov.fit(X, np.c_[np.arange(p - 1), np.arange(1, p)]).edges()
    alone = graphcov.fit(X[:, 500:502]).edges()
    assert table["standard_error"][500] == pytest.approx(alone["standard_error"][0])


def test_a_large_grid_has_approximate_errors_that_cover_the_truth():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(70, 70))
    differences = nx.incidence_matrix(grid, oriented=True)
    K = (differences @ differences.T + 0.1 * sparse.eye_array(4900)).tocsc()
    rng = np.random.default_rng(0)
    noise = differences @ rng.normal(size=(9660, 400)) + rng.normal(0, 0.1**0.5, (4900, 400))
    table = graphcov.fit(sparse.linalg.splu(K).solve(noise).T, grid).edges()
    assert "approximate" in table.attrs["note"]
    assert 0.94 < ((table["lower"] < -1) & (table["upper"] > -1)).mean() < 0.96
    partial = (K.diagonal()[table["first"]] * K.diagonal()[table["second"]]) ** -0.5
    covered = (table["partial_lower"] < partial) & (table["partial_upper"] > partial)
    assert 0.94 < covered.mean() < 0.96


def test_a_lasso_table_has_no_errors_and_says_why():
    table = graphcov.graphical_lasso(MARKS, 50).edges()
    assert list(table) == ["first", "second", "partial_correlation", "precision"]
    assert "no standard errors" in repr(table)


def test_a_selected_table_says_how_it_allows_for_the_selection():
    chosen = graphcov.select(MARKS)
    table = pickle.loads(pickle.dumps(chosen.edges())).sort_values("pvalue").head().round(2)
    assert "chose this graph" in repr(table) and "chose this graph" in table._repr_html_()
    assert "note" not in graphcov.fit(MARKS).edges().attrs


def test_a_convex_fit_has_errors_only_if_it_prescribes_entries():
    zero = graphcov.fit_convex(MARKS, lambda K: [K[0, 4] == 0]).edges()
    expected = graphcov.fit(MARKS, zeros=[("mechanics", "statistics")]).edges()
    np.testing.assert_allclose(zero["standard_error"], expected["standard_error"], rtol=1e-4)
    assert "pvalue" not in graphcov.fit_convex(MARKS, lambda K: [K[0, 0] == K[1, 1]]).edges()


def test_labels_stay_text_and_an_empty_graph_has_an_empty_table():
    frame = pd.DataFrame(rows(20, 3, False), columns=["<b>", "$x$", ("a", 1)])
    html = graphcov.fit(frame).edges()._repr_html_()
    assert "<b>" not in html and "$x$" not in html
    assert graphcov.fit(frame, []).edges().shape == (0, 11)


@pytest.mark.parametrize("level", [0, 1, 95, "high"])
def test_a_level_must_be_a_probability(level):
    with pytest.raises(ValueError, match="level must"):
        graphcov.fit(MARKS).edges(level)
