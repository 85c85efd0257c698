"""The families' preconditioners, against Hessians that are written out in full."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcov
from graphcov._core.pattern import Pattern
from graphcov._solvers.sparse.families import MOST_MEMBERS, families_of
from graphcov._solvers.sparse.vecchia import kikuchi, vecchia

pytestmark = pytest.mark.usefixtures("both_ways")


def pattern_of(graph):
    return Pattern.from_mask(nx.to_numpy_array(graph))


def fitted(pattern, rows, common):
    """The correlations on the graph, and the fit's K and Hessian."""
    rng, (i, j) = np.random.default_rng(0), pattern.positions
    X = rng.normal(size=(rows, pattern.size)) + common * rng.normal(size=(rows, 1))
    R = np.corrcoef(X.T)
    fit = graphcov.fit(graphcov.Moments.from_covariance(R, rows), pattern.mask(), tol=1e-11)
    W = fit.covariance
    products = W[np.ix_(i, i)] * W[np.ix_(j, j)] + W[np.ix_(i, j)] * W[np.ix_(j, i)]
    return R[i, j], fit.precision[i, j], products / np.where(i == j, 2, 1)


def spectrum(P, hessian):
    return np.linalg.eigvals(np.transpose([P(column) for column in hessian.T.copy()])).real


@pytest.mark.parametrize("with_corners", [False, True])
def test_each_entry_is_owned_once_and_lies_between_its_ends(with_corners):
    pattern = pattern_of(nx.gnp_random_graph(30, 0.15, seed=1))
    families, own = families_of(pattern, with_corners), []
    for owned, start, stop in zip(*families[:3], strict=True):
        entries, (a, b) = families.entries[start:stop], families.ends[start:stop].T
        members = entries[a == b]
        assert sorted(entries) == list(np.flatnonzero(np.isin(pattern.positions, members).all(0)))
        assert np.array_equal(
            np.sort([members[a], members[b]], 0), np.take(pattern.positions, entries, 1)
        )
        assert np.array_equal(a == len(members) - 1, np.arange(len(a)) >= len(a) - owned)
        own += list(entries[-owned:])
    assert sorted(own) == list(range(pattern.size + pattern.edge_count))


def test_corners_give_each_square_of_a_grid_one_family():
    families = families_of(pattern_of(nx.grid_2d_graph(5, 7)), with_corners=True)
    assert np.count_nonzero(families.stops - families.starts == 8) == 4 * 6


def test_large_families_are_declined():
    assert families_of(pattern_of(nx.complete_bipartite_graph(MOST_MEMBERS, 40)), False) is None
    assert families_of(Pattern.complete(MOST_MEMBERS - 1), False) is None


@pytest.mark.parametrize("build", [vecchia, kikuchi])
def test_they_are_exact_on_a_chordal_graph(build):
    graph = nx.complete_to_chordal_graph(nx.gnp_random_graph(14, 0.2, seed=3))[0]
    pattern = pattern_of(graph)
    S, K, hessian = fitted(pattern, rows=30, common=2)
    P = build(families_of(pattern, with_corners=False), S)
    assert_allclose(spectrum(P, hessian), 1, atol=1e-8)
    assert_allclose(P(S), K, atol=1e-8)


def test_a_fan_is_completed_exactly_whatever_the_order_of_its_members():
    path = np.random.default_rng(0).permutation(7)
    pattern = pattern_of(
        nx.compose(nx.star_graph([0, 1, 2, 3, 4, 5, 6, 7][::-1]), nx.path_graph(path))
    )
    S, _, hessian = fitted(pattern, rows=30, common=3)
    (i, j), count = pattern.positions, len(S)
    entries, ends = np.lexsort((i, j)), np.column_stack([j, i]).astype(np.uint8)
    one = families_of(pattern, False)._replace(
        entries=entries.astype(np.uint32), ends=ends[entries]
    )
    stops = np.append(count, np.zeros(pattern.size - 1, int))
    whole = vecchia(one._replace(owned=stops, starts=0 * stops, stops=stops), S)
    assert_allclose(spectrum(whole, hessian), 1, atol=1e-8)


def test_on_a_weakly_correlated_grid_each_refinement_narrows_the_spectrum():
    pattern = pattern_of(nx.grid_2d_graph(6, 6))
    S, _, hessian = fitted(pattern, rows=200, common=0.6)
    bare, squares = families_of(pattern, False), families_of(pattern, True)
    maps = vecchia(bare, S), vecchia(squares, S), kikuchi(squares, S)
    first, second, third = (np.ptp(spectrum(P, hessian)) for P in maps)
    assert first > 1.3 * second > 3 * third


def test_vecchia_s_is_definite_even_if_a_family_s_first_completion_is_not():
    pattern = pattern_of(nx.grid_2d_graph(6, 6))
    S, _, hessian = fitted(pattern, rows=5, common=5)
    assert spectrum(vecchia(families_of(pattern, True), S), hessian).min() > 0


def test_a_singular_family_is_declined():
    pattern = pattern_of(nx.wheel_graph(6))
    S = np.append(np.ones(6), np.full(10, 1 - 1e-9))
    assert vecchia(families_of(pattern, False), S) is None
