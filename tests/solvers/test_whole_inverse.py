import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphcov._core.pattern import Pattern
from graphcov._solvers import whole_inverse as module

pytestmark = pytest.mark.usefixtures("both_ways")
GRAPHS = {
    "random": nx.gnp_random_graph(60, 0.08, seed=0),
    "tree": nx.random_labeled_tree(40, seed=0),
    "no edges": nx.empty_graph(30),
    "clique and tail": nx.lollipop_graph(25, 15),
    "complete": nx.complete_graph(20),
}


@pytest.fixture(autouse=True)
def eliminate_at_any_size(monkeypatch):
    monkeypatch.setattr(module, "SMALL_SIZE", 0)


def matrix_on(graph, least_eigenvalue, is_complex=False):
    real, imaginary = np.random.default_rng(0).normal(size=(2, len(graph), len(graph)))
    K = nx.to_numpy_array(graph) * (real + 1j * imaginary if is_complex else real)
    K += K.conj().T
    return K + (least_eigenvalue - np.linalg.eigvalsh(K)[0]) * np.eye(len(K))


def invert(K):
    pattern = Pattern.from_mask(K != 0)
    return module.whole_inverse(pattern, K[pattern.positions])


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_it_matches_the_dense_inverse(name, is_complex):
    K = matrix_on(GRAPHS[name], 0.1, is_complex)
    inverse, log_det = invert(K)
    assert_allclose(inverse, np.linalg.inv(K), atol=1e-12)
    assert np.array_equal(inverse, inverse.conj().T)
    assert log_det == pytest.approx(np.linalg.slogdet(K)[1])


def test_entries_that_cancel_exactly_do_no_harm():
    K = 2 * np.eye(40) + np.eye(40, k=1) + np.eye(40, k=-1)
    K = K @ K
    K[:3, :3] = [[2, 1, 1], [1, 7, 0.5], [1, 0.5, 7]]  # The first pivot clears the entry (1, 2).
    K += np.diag(np.append(0, np.full(39, 9.0)))
    assert_allclose(invert(K)[0], np.linalg.inv(K), atol=1e-12)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_matrix_that_is_not_definite_is_refused(name):
    with pytest.raises(np.linalg.LinAlgError):
        invert(matrix_on(GRAPHS[name], -0.01))
