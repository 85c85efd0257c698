import pickle
import tracemalloc

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import graphcov
from graphcov import simulate

REAL = np.array([[2.0, 1.0], [1.0, 3.0]])
COMPLEX = np.array([[2, 1 + 1j], [1 - 1j, 3]])
DISJOINT = [(0, 2), (1, 3)]


@pytest.mark.parametrize("Sigma", [REAL, COMPLEX])
def test_gaussian_rows_have_the_covariance_and_not_its_conjugate(Sigma):
    X = simulate.gaussian(Sigma, 100_000, seed=0)
    assert np.cov(X.T) == pytest.approx(Sigma, abs=0.04)
    if np.iscomplexobj(Sigma):
        assert abs(X.T @ X / len(X)).max() < 0.04


@pytest.mark.parametrize("Sigma", [REAL, COMPLEX])
@pytest.mark.parametrize("m", [1, 2, 5])
def test_a_wishart_matrix_is_a_sum_of_outer_products(Sigma, m):
    rows = simulate.gaussian(Sigma, 5000 * m, seed=1).reshape(5000, m, 2)
    direct, drawn = rows.mT @ rows.conj(), simulate.wishart(Sigma, m, 5000, seed=2)
    for entry in (0, 0), (0, 1), (1, 1):
        first, second = ((W[:, *entry] * (1 + 1j)).real for W in (direct, drawn))
        assert stats.ks_2samp(first, second).pvalue > 0.001
    assert np.linalg.matrix_rank(drawn[0]) == min(m, 2)


def test_wishart_shapes():
    assert simulate.wishart(REAL, 3).shape == (2, 2)
    assert simulate.wishart(REAL, 3, (4, 5)).shape == (4, 5, 2, 2)


@pytest.mark.parametrize("complex_data", [False, True])
def test_a_random_precision_has_just_the_graphs_edges(complex_data):
    graph = nx.gnp_random_graph(12, 0.3, seed=0)
    K = simulate.random_precision(graph, strength=0.9, complex_data=complex_data, seed=0)
    assert np.array_equal(K != 0, nx.to_numpy_array(graph) + np.eye(12))
    assert np.array_equal(K, K.conj().T) and K.imag.any() == complex_data
    assert np.linalg.eigvalsh(K)[0] == pytest.approx(0.1)
    assert np.array_equal(simulate.random_precision([], 3), np.eye(3))


def test_gamma_agrees_with_fitting_rows_one_sample_at_a_time():
    rng, Sigma = np.random.default_rng(0), np.eye(4) + 0.6
    singly = []
    for _ in range(300):
        X = simulate.gaussian(Sigma, 6, seed=rng)
        singly.append(graphcov.gamma(graphcov.fit(X, zeros=DISJOINT).covariance, np.cov(X.T)))
    batched = simulate.gamma(Sigma, 6, zeros=DISJOINT, replications=3000, seed=rng)
    assert stats.ks_2samp(singly, batched).pvalue > 0.01


def test_the_seed_alone_decides_the_numbers():
    def run(**options):
        return simulate.gamma(np.eye(5), 9, zeros=DISJOINT, replications=6000, **options)

    serial = run(seed=1)
    assert len(np.unique(serial)) == 6000
    with joblib.parallel_config(backend="threading"):
        assert np.array_equal(serial, run(seed=np.random.default_rng(1), n_jobs=3))
    assert np.array_equal(serial, run(seed=1, n_jobs=2))
    assert not np.array_equal(serial, run(seed=2))


def test_units_and_labels_make_no_difference():
    Sigma, units = np.eye(3) + 0.5, np.array([1e-8, 1, 1e8])
    named = pd.DataFrame(Sigma * np.outer(units, units), index=[*"abc"], columns=[*"abc"])
    plain = simulate.gamma(Sigma, 9, fixed={(0, 1): -0.2}, replications=50, seed=0)
    scaled = simulate.gamma(named, 9, fixed={("a", "b"): -2e7}, replications=50, seed=0, log=True)
    assert np.exp(scaled) == pytest.approx(plain)


def test_the_least_sample_size_gives_nearly_singular_samples_that_still_fit():
    draws = simulate.gamma(np.eye(5) + 1, 5, zeros=DISJOINT, mean_known=True, seed=0)
    assert 0 < draws.min() < 1e-6 and draws.max() <= 1


def test_memory_does_not_grow_with_the_matrices_drawn():
    tracemalloc.start()
    simulate.gamma(np.eye(40), 50, zeros=[(0, 1)], replications=2000, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 40 * 40 * 8 / 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: simulate.gaussian([[1, 2], [2, 1]], 5), ValueError, "combination of 0 and 1"),
        (lambda: simulate.gaussian(REAL, 10**13), MemoryError, "in pieces"),
        (lambda: simulate.wishart(REAL, 0), ValueError, "m must be"),
        (lambda: simulate.wishart(REAL, 3, 10**13), MemoryError, "Draw fewer"),
        (lambda: simulate.gamma(REAL, 2, []), ValueError, "at least 3"),
        (lambda: simulate.gamma(REAL, 5, [], replications=10**13), MemoryError, "fewer"),
        (lambda: simulate.gamma(REAL, 5, [(0, 2)]), ValueError, "Unknown label 2"),
        (lambda: simulate.random_precision([], 2, strength=1), ValueError, "between 0 and 1"),
        (lambda: simulate.random_precision([], 2, complex_data="False"), ValueError, "True or"),
        (lambda: simulate.gamma(REAL, 5, [], mean_known="no"), ValueError, "True or False"),
        (lambda: simulate.gamma(REAL, 5, [], log="False"), ValueError, "True or False"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("complex_data", [False, True])
@pytest.mark.parametrize(
    "graph", [nx.random_regular_graph(3, 600, seed=0), nx.path_graph(600), nx.star_graph(600)]
)
def test_a_large_random_precision_needs_no_dense_eigenvalues(monkeypatch, graph, complex_data):
    with monkeypatch.context() as patch:
        patch.setattr(np.linalg, "eigvalsh", None)
        K = simulate.random_precision(graph, complex_data=complex_data, seed=1)
    assert np.linalg.eigvalsh(K)[0] == pytest.approx(0.2, abs=1e-9)
    assert np.array_equal(K, simulate.random_precision(graph, complex_data=complex_data, seed=1))


@pytest.mark.parametrize("complex_data", [False, True])
def test_a_random_precision_that_is_mostly_zeros_is_an_ordinary_array(monkeypatch, complex_data):
    expected = simulate.random_precision(nx.cycle_graph(9), complex_data=complex_data, seed=1)
    monkeypatch.setattr(simulate, "MOSTLY_ZEROS", 1)
    K = simulate.random_precision(nx.cycle_graph(9), complex_data=complex_data, seed=1)
    K += 1
    assert np.array_equal(pickle.loads(pickle.dumps(K)), expected + 1)
