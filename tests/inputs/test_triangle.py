import pickle

import numpy as np
import pytest

import graphcov
from graphcov import Moments
from graphcov._core.compiled import Kernel
from graphcov._inputs.triangle import Triangle

SIZE = 333


@pytest.fixture(autouse=True)
def folded_from_the_first(monkeypatch):
    monkeypatch.setattr(Kernel, "steps_asked", float("inf"))


def covariance(is_complex=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, SIZE)) + (1j * rng.normal(size=(40, SIZE)) if is_complex else 0)
    S = np.cov((X * 10.0 ** rng.uniform(-8, 8, SIZE)).T)
    return (S + S.conj().T) / 2


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("is_complex", [False, True])
def test_half_of_a_matrix_gives_all_of_it(is_complex, order):
    S = np.array(covariance(is_complex), order=order)
    triangle, upper = Triangle.of(S), np.triu_indices(SIZE)
    assert triangle.values.size < 0.6 * S.size
    assert np.array_equal(triangle[upper], S[upper])
    assert np.array_equal(triangle.unfolded(), S)


def test_a_large_covariance_is_copied_and_stays_read_only():
    S = covariance()
    moments, chain = Moments.from_covariance(S, 40), np.c_[np.arange(SIZE - 1), np.arange(1, SIZE)]
    S[:] = 0
    folded = graphcov.fit(moments, chain).precision
    for each in pickle.loads(pickle.dumps(moments)), moments:
        assert np.array_equal(each.covariance, covariance())
        assert not each.covariance.flags.writeable
        assert np.array_equal(graphcov.fit(each, chain).precision, folded)


@pytest.mark.parametrize("rounding", [1e-15, 1e-7])
def test_rounding_is_forgiven_and_leaves_an_exactly_symmetric_matrix(rounding):
    S = covariance() * (1 + rounding * np.random.default_rng(1).uniform(size=(SIZE, SIZE)))
    read = Moments.from_covariance(S, 40).covariance
    assert np.array_equal(read, read.T)
    np.testing.assert_allclose(read, covariance(), rtol=2 * rounding)


@pytest.mark.parametrize("place", [(0, 1), (1, 0), (5, 332), (332, 5), (331, 332), (200, 41)])
@pytest.mark.parametrize(
    ("fault", "message"), [(1e-5, "not symmetric"), (np.nan, "NaN"), (np.inf, "infinite")]
)
def test_one_faulty_entry_is_found_wherever_it_lies(place, fault, message):
    S = covariance()
    S[place] += fault * np.sqrt(S.diagonal()[list(place)].prod())
    with pytest.raises(ValueError, match=message):
        Moments.from_covariance(S, 40)


def test_faults_that_cancel_in_every_plain_sum_are_found():
    S = np.eye(SIZE)
    S[[0, 1, 2], [1, 2, 0]] = 0.1
    with pytest.raises(ValueError, match="not symmetric"):
        Moments.from_covariance(S, 40)


def test_a_complex_symmetric_matrix_is_not_hermitian():
    S = covariance(is_complex=True)
    with pytest.raises(ValueError, match="not Hermitian"):
        Moments.from_covariance(np.triu(S) + np.triu(S, 1).T, 40)


def test_the_diagonal_and_the_type_are_examined_as_in_a_small_matrix():
    assert not Moments.from_covariance(covariance().astype(complex), 40).is_complex
    assert Moments.from_covariance(np.diag(np.arange(SIZE)), 40).covariance[7, 7] == 7
    with pytest.raises(ValueError, match="negative variance to 0"):
        Moments.from_covariance(np.diag(np.arange(SIZE) - 0.5), 40)
