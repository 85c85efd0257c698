"""Closed form, iteration and CVXPY agree, and fitting commutes with relabelling and rescaling."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcov
from graphcov import closed_form

pytestmark = [pytest.mark.parametrize("seed", range(5)), pytest.mark.parametrize("unit", [0, 1j])]


def draw(seed, unit):
    """Correlated rows, and a precision matrix from which to take prescribed values."""
    rng = np.random.default_rng(seed)
    size = rng.integers(4, 8)

    def normal(*shape):
        return rng.normal(size=shape) + unit * rng.normal(size=shape)

    root = normal(size, 2 * size)
    X = normal(3 * size, size) @ (np.eye(size) + 0.3 * normal(size, size))
    K = root @ root.conj().T / size
    return rng, X, (K + K.conj().T) / 2


def scattered(rng, K):
    """Entries of a positive definite matrix, so that they can be met: some zero, some diagonal."""
    pairs = list(itertools.combinations_with_replacement(range(len(K)), 2))
    chosen = [pairs[k] for k in rng.permutation(len(pairs))[: len(K) + 1]]
    values = K + np.diag(np.abs(K).sum(axis=1))
    return {(i, j): values[i, j] * (i == j or k % 2) for k, (i, j) in enumerate(chosen)}


def by_cvxpy(X, fixed):
    return graphcov.fit_convex(X, lambda K: [K[pair] == value for pair, value in fixed.items()])


def assert_agree(K, expected):
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()).real)
    assert_allclose(K / scale, expected / scale, atol=1e-5, rtol=0)


def test_a_pair(seed, unit):
    rng, X, K = draw(seed, unit)
    i, j = rng.permutation(len(K))[:2].tolist()
    expected = closed_form.one_pair(np.cov(X.T, bias=True), i, j, K[i, j])
    for fit in graphcov.fit(X, fixed={(i, j): K[i, j]}), by_cvxpy(X, {(i, j): K[i, j]}):
        assert_agree(fit.precision, expected)


def test_a_block(seed, unit):
    rng, X, K = draw(seed, unit)
    inside = rng.permutation(len(K))[:3].tolist()
    expected = closed_form.principal_block(np.cov(X.T, bias=True), inside, K[:3, :3])
    assert_agree(graphcov.fit(X, fixed=graphcov.block(inside, K[:3, :3])).precision, expected)
    convex = graphcov.fit_convex(X, lambda V: [V[inside][:, inside] == K[:3, :3]])
    assert_agree(convex.precision, expected)


def test_iteration_reaches_a_closed_form(seed, unit):
    """Prescribing an entry at its fitted value changes the method, and not the answer."""
    _, X, K = draw(seed, unit)
    expected = closed_form.one_pair(np.cov(X.T, bias=True), 0, 1, K[0, 1])
    fit = graphcov.fit(X, fixed={(0, 1): K[0, 1], (2, 3): expected[2, 3]})
    assert "closed form" not in fit.method
    assert_agree(fit.precision, expected)


def test_scattered_entries(seed, unit):
    rng, X, K = draw(seed, unit)
    fixed = scattered(rng, K)
    iterated, convex = graphcov.fit(X, fixed=fixed), by_cvxpy(X, fixed)
    assert_agree(convex.precision, iterated.precision)
    assert convex.df == iterated.df
    assert convex.aic == pytest.approx(iterated.aic)


@pytest.mark.parametrize("solve", [lambda X, fixed: graphcov.fit(X, fixed=fixed), by_cvxpy])
def test_relabelling_and_rescaling_commute_with_fitting(seed, unit, solve):
    rng, X, K = draw(seed, unit)
    fixed, order = scattered(rng, K), rng.permutation(len(K))
    place = np.argsort(order).tolist()
    scale = 10 ** rng.uniform(-8, 8, len(K)) * rng.choice([1, -1], len(K))
    moved = {(place[i], place[j]): v / (scale[i] * scale[j]) for (i, j), v in fixed.items()}
    expected = graphcov.fit(X, fixed=fixed).precision / np.outer(scale, scale)
    assert_agree(solve((X * scale)[:, order], moved).precision, expected[np.ix_(order, order)])
