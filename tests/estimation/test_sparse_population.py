import networkx as nx
import numpy as np
import pytest
from scipy import stats

import graphcov
from graphcov._estimation.monte_carlo import Population, two_samples
from graphcov._estimation.sparse_population import SparsePopulation
from graphcov._solvers.sparse.factor import fronts_of

GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 4))
PIECES = nx.disjoint_union_all([nx.complete_graph(4), nx.star_graph(4), nx.cycle_graph(4)])


def sparse_population(fit):
    return SparsePopulation.of(fit.record, fronts_of(fit.record.support))


def rows(n, p, is_complex=False, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + (1j * rng.normal(size=(n, p)) if is_complex else 0)
    for column in range(1, p):
        X[:, column] += (0.5 + 0.6j if is_complex else 0.8) * X[:, column - 1]
    return X * np.arange(1, p + 1)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("graph", [GRID, PIECES])
def test_draws_on_the_graph_have_the_joint_law_of_whole_wishart_matrices(graph, is_complex):
    fit, rng = graphcov.fit(rows(40, len(graph), is_complex), graph), np.random.default_rng(1)
    population, count = sparse_population(fit), 20_000
    entries, log_det = population.sample(15, 16, count, rng)
    whole = Population.of(fit.covariance, is_complex)
    units = np.outer(whole.scale / population.scale, whole.scale / population.scale)
    S = whole.sample(15, 16, count, rng) * units
    ours = np.c_[entries, log_det]
    theirs = np.c_[S[:, *fit.record.support.positions], np.linalg.slogdet(S)[1]]
    # Random directions see how the entries and the determinant vary together.
    for weights in rng.normal(size=(20, ours.shape[1])) / theirs.std(axis=0):
        assert stats.ks_2samp(*((each @ weights).real for each in (ours, theirs))).pvalue > 1e-4
    assert abs(np.corrcoef(ours.T) - np.corrcoef(theirs.T)).max() < 0.05


@pytest.mark.parametrize("fixed", [None, {(0, 1): -0.2, (5, 5): 0.05}])
def test_both_populations_give_one_law_of_the_discrepancies(fixed):
    fit, rng = graphcov.fit(rows(40, 12), GRID, fixed=fixed), np.random.default_rng(2)
    model, both = fit.record.constraints, []
    for population in sparse_population(fit), Population.of(fit.covariance):
        own = population.own_data(model, 29, 30, 1000, rng)
        both.append([*own, *population.fresh_data(model, (29, 30), (19, 20), 1000, rng)])
    assert min(stats.ks_2samp(*pair).pvalue for pair in zip(*both, strict=True)) > 1e-3


@pytest.mark.parametrize("is_complex", [False, True])
def test_the_complete_graph_needs_no_matrices(is_complex):
    model, rng = graphcov.fit(rows(40, 5, is_complex)).record.constraints, np.random.default_rng(3)
    whole = Population.of(np.eye(5), is_complex).fresh_data(model, (29, 30), (11, 12), 5000, rng)
    quick = two_samples(5, 11, 29, 1 if is_complex else 0.5, 30 / 12, 5000, rng)
    assert min(stats.ks_2samp(*pair).pvalue for pair in zip(whole, quick, strict=True)) > 1e-3


def test_a_long_chain_is_checked_without_whole_draws(monkeypatch):
    monkeypatch.delattr(Population, "sample")
    X, chain = rows(900, 300), nx.path_graph(300)
    fit = graphcov.fit(X[:450], chain)
    assert graphcov.check(fit, X[450:], draws=199).pvalue > 0.05
    assert graphcov.check(fit, rows(450, 300, seed=1)[:, ::-1], draws=199).pvalue == 1 / 200
    exact, simulated = (graphcov.check(fit, method=method) for method in ("exact", "bootstrap"))
    assert simulated.pvalue == pytest.approx(exact.pvalue, abs=0.05)
