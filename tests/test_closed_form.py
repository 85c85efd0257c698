import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from graphcov import closed_form
from graphcov.errors import InfeasibleError, NoEstimateError

both_fields = pytest.mark.parametrize("field", [float, complex])


def covariance(size, field=float, batch=(), seed=0, n=12):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(*batch, n, size))
    if field is complex:
        X = X + 1j * rng.normal(size=X.shape)
    S = X.swapaxes(-1, -2) @ X.conj() / n
    return (S + S.conj().swapaxes(-1, -2)) / 2


def assert_likelihood_equations(K, S, rows, cols):
    free = np.ones(S.shape[-2:], dtype=bool)
    free[rows, cols] = free[cols, rows] = False
    assert np.linalg.eigvalsh(K).min() > 0
    assert (K.conj().swapaxes(-1, -2) == K).all()
    assert np.abs(np.linalg.inv(K) - S)[..., free].max(initial=0) < 1e-10


@both_fields
@pytest.mark.parametrize("size", [2, 3, 6])
@pytest.mark.parametrize("value", [0, 1e-14, -0.7, 30, 0.2 - 0.5j])
def test_pair_is_exact_and_solves_the_likelihood_equations(field, size, value):
    S = covariance(size, field, batch=(2, 3))
    K = closed_form.one_pair(S, size - 1, 0, value)
    assert (K[..., size - 1, 0] == value).all()
    assert_likelihood_equations(K, S, size - 1, 0)
    shift = (np.linalg.inv(K) - S)[..., size - 1, 0]
    assert_allclose(closed_form.pair_multiplier(S, size - 1, 0, value, 12), 6 * shift, atol=1e-9)


def test_one_zero_has_the_multiplier_of_theorem_3_1():
    S = covariance(4)
    (c, a), (_, b) = np.linalg.inv(12 * S)[:2, :2]
    assert_allclose(closed_form.pair_multiplier(S, 0, 1, 0, 12), a / (2 * (b * c - a * a)))
    assert closed_form.one_zero(S, 0, 1)[0, 1] == 0


@both_fields
@pytest.mark.parametrize("indices", [[3], [4, 1], [2, 0, 3], [4, 3, 2, 1, 0]])
def test_block_is_exact_and_solves_the_likelihood_equations(field, indices):
    S, C = covariance(5, field, batch=(4,)), covariance(len(indices), field, seed=1)
    K = closed_form.principal_block(S, indices, C)
    rows, cols = np.ix_(indices, indices)
    assert (K[:, rows, cols] == C).all()
    assert_likelihood_equations(K, S, rows, cols)


def test_a_block_that_already_holds_changes_nothing():
    S = covariance(4)
    K = np.linalg.inv(S)
    assert_allclose(closed_form.two_by_two_block(S, 1, 2, K[1:3, 1:3]), K)


def test_values_broadcast_against_one_covariance():
    S, values = covariance(4), [-1.0, 0.0, 2.0]
    separately = [closed_form.one_pair(S, 0, 2, value) for value in values]
    assert_allclose(closed_form.one_pair(S, 0, 2, values), separately)


def test_reduction_hands_over_the_conditional_covariance():
    S = covariance(5, complex)
    assert_allclose(closed_form.reduction(S, [3, 0, 1], np.linalg.inv), np.linalg.inv(S))
    nested = closed_form.reduction(S, [3, 0, 1], lambda T: closed_form.one_pair(T, 0, 2, 1j))
    assert_allclose(nested, closed_form.one_pair(S, 3, 1, 1j))


@both_fields
def test_units_make_no_difference(field):
    S, scale = covariance(5, field), 10.0 ** np.array([-8, 8, 0, 5, -3])
    units = np.outer(scale, scale)
    K = closed_form.one_pair(S * units, 0, 3, 0.4 / units[0, 3])
    assert_allclose(K * units, closed_form.one_pair(S, 0, 3, 0.4), rtol=1e-11)


def test_a_frame_may_be_nullable_and_have_its_rows_in_another_order():
    S = covariance(3)
    frame = pd.DataFrame(S, list("abc"), list("abc"), dtype="Float64").iloc[::-1]
    assert_allclose(closed_form.one_zero(frame, 0, 1), closed_form.one_zero(S, 0, 1))


def test_strong_correlation_against_fifty_digits():
    S = 0.9999 + 0.0001 * covariance(4)
    with mpmath.workdps(50):
        exact = mpmath.matrix(S.tolist())
        exact[0, 1] = exact[1, 0] = exact[0, 1] - ((exact**-1)[:2, :2] ** -1)[0, 1]
        expected = np.array((exact**-1).tolist(), dtype=float)
    assert_allclose(closed_form.one_zero(S, 0, 1), expected, rtol=1e-9, atol=1e-20)


@pytest.mark.parametrize("seed", range(30))
def test_rounding_does_not_hide_a_singular_covariance(seed):
    with pytest.raises(NoEstimateError, match="positive definite S"):
        closed_form.one_zero(covariance(5, n=4, seed=seed), 0, 1)


@pytest.mark.parametrize("C", [[[1, 2], [2, 1]], [[1, 1], [1, 1]], [[0, 0], [0, 1]]])
def test_a_block_must_be_positive_definite(C):
    with pytest.raises(InfeasibleError) as caught:
        closed_form.two_by_two_block(np.eye(3), 2, 0, C)
    assert caught.value.variables == (2, 0)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((np.ones((4, 3)), [0], [[1]]), ValueError, "square"),
        (([[1, 0.5], [0, 1]], [0], [[1]]), ValueError, "symmetric"),
        (([[1, np.nan], [np.nan, 1]], [0], [[1]]), ValueError, "NaN"),
        (([["a"]], [0], [[1]]), ValueError, "numbers"),
        (([np.eye(2)] * 3, [0], np.ones((2, 1, 1))), ValueError, "leading axes"),
        ((np.eye(2), ["a"], [[1]]), TypeError, "integer positions"),
        ((np.eye(2), [0, 0], np.eye(2)), ValueError, "different positions"),
        ((np.eye(2), [2], [[1]]), ValueError, "from 0 to 1"),
        ((np.eye(2), [0], np.eye(2)), ValueError, "has shape"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        closed_form.principal_block(*arguments)
