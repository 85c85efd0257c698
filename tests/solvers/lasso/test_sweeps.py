"""Both lasso solvers, against the optimality conditions computed here from K alone."""

import networkx as nx
import numpy as np
import pytest

from graphcov._core.compiled import INTERPRETER_ALLOWANCE, Kernel
from graphcov._core.constraints import Constraints
from graphcov._core.pattern import Pattern
from graphcov._solvers.lasso import regression, sweeps
from graphcov._solvers.lasso import solve as lasso
from graphcov._solvers.lasso.newton import newton_lasso
from graphcov._solvers.lasso.optimality import assess, nonzero_part
from graphcov._solvers.lasso.penalty import Penalty
from graphcov._solvers.lasso.sweep_kernels import SHORT_ROW, sweep
from graphcov._solvers.lasso.sweep_state import SweepState


def correlations(n, p, is_complex=False, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + (1j * rng.normal(size=(n, p)) if is_complex else 0)
    X[:, 1:] += 0.7 * X[:, :-1]
    R = np.corrcoef(X.T)
    R = (R + R.conj().T) / 2
    np.fill_diagonal(R, 1)
    return R


def uniform(p, value):
    return np.where(np.eye(p, dtype=bool), 0.0, value)


def random_mask(p, density):
    upper = np.triu(np.random.default_rng(1).random((p, p)) < density, 1)
    return upper | upper.T | np.eye(p, dtype=bool)


def sweep_graph(R, mask, tol):
    graph = Pattern.from_mask(mask)
    solution = sweeps.sweep_graph(R, R[graph.positions], Constraints.of_graph(graph), tol)
    return solution and graph.dense(solution.entries)


def violation(K, R, penalty):
    assert np.array_equal(K, K.conj().T)
    assert np.linalg.eigvalsh(K)[0] > 0
    gap, on = np.linalg.inv(K) - R, K != 0
    return max(abs(gap[on] - penalty[on] * K[on] / abs(K[on])).max(), (abs(gap) - penalty).max())


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("n", [12, 80])
def test_sweeps_and_newton_agree_under_mixed_penalties(n, is_complex):
    R = correlations(n, 20, is_complex)
    penalty = np.where(random_mask(20, 0.8), 0.1, np.inf)
    penalty[random_mask(20, 0.05)] = 0
    swept, newton = (
        sweeps.sweep_lasso(R, Penalty.of(penalty), 1e-10),
        newton_lasso(R, penalty, 1e-10),
    )
    assert violation(swept.precision, R, penalty) < 1.1e-10
    assert violation(newton.precision, R, penalty) < 1.1e-10
    assert np.array_equal(swept.precision != 0, newton.precision != 0)
    np.testing.assert_allclose(swept.precision, newton.precision, atol=1e-7)


@pytest.mark.parametrize("p", [11, SHORT_ROW + 3], ids=["whole rows", "blocks"])
@pytest.mark.parametrize("is_complex", [False, True])
def test_a_sweep_replaces_each_row_by_its_penalised_regression(is_complex, p):
    R, penalty = correlations(p - 2, p, is_complex), uniform(p, 0.1)
    penalty[0, 5] = penalty[5, 0] = 0
    penalty[2, 3] = penalty[3, 2] = np.inf
    R = (R + 0.3 * np.eye(p)) / 1.3
    state, W, K = SweepState.near(None, R, Penalty.of(penalty), R.dtype), R.copy(), np.zeros_like(R)
    for first, last in (0, 4), (4, p):
        sweep.compiled(tuple(state), first, last, 1e-13, 1e-12, 0.0)
    for j in range(p):
        others, b = np.arange(p) != j, np.zeros(p - 1, R.dtype)
        gram, r, weights = W[np.ix_(others, others)], R[j, others], penalty[j, others]
        for _ in range(500):
            free = b + 0.25 * (r - b @ gram)
            b = np.sign(free) * np.maximum(abs(free) - 0.25 * weights, 0)
        W[j, others], W[others, j] = b @ gram, (b @ gram).conj()
        K[j] = np.insert(-b, j, 1) / (1 - np.vdot(b, b @ gram).real)
    support, entries = state.precision()
    np.testing.assert_allclose(support.dense(entries), (K + K.conj().T) / 2, atol=1e-8)
    np.testing.assert_allclose(state.W[:p, :p], W, atol=1e-9)


@pytest.mark.parametrize("is_complex", [False, True])
def test_a_start_gives_back_its_precision_and_a_covariance_within_the_penalty(is_complex):
    R, penalty = correlations(9, 14, is_complex), uniform(14, 0.1)
    start = newton_lasso(R, 3 * penalty, 1e-10)
    single = np.dtype(np.complex64 if is_complex else np.float32)
    state = SweepState.near(start, R, Penalty.of(penalty), single).refined()
    support, entries = state.precision()
    np.testing.assert_allclose(support.dense(entries), start.precision, rtol=1e-6)
    np.testing.assert_allclose(state.W[:14, :14], R + (start.covariance - R) / 3, atol=1e-6)


def test_wide_data_with_a_small_penalty_needs_no_second_attempt():
    R, penalty = correlations(30, 150), uniform(150, 0.01)
    first = sweeps._Sweeps(R, Penalty.of(penalty), None, careful=0)
    result = first.converge(lambda *K: assess(*K, R, Penalty.of(penalty)), 1e-8, patience=10)
    assert violation(result.precision, R, penalty) < 1e-8


def test_a_large_problem_takes_few_sweeps_and_most_in_single_precision(monkeypatch):
    precisions, advance = [], sweeps._Sweeps.advance

    def counted(state, *arguments):
        precisions.append(state.state.W.dtype)
        return advance(state, *arguments)

    monkeypatch.setattr(sweeps._Sweeps, "advance", counted)
    R, penalty = correlations(600, 310), uniform(310, 0.07)
    assert violation(sweeps.sweep_lasso(R, Penalty.of(penalty), 1e-6).precision, R, penalty) < 1e-6
    assert len(precisions) <= 14
    assert precisions.count(np.float32) > len(precisions) / 2


@pytest.mark.parametrize("tol", [1e-4, 5e-7, 1e-10])
@pytest.mark.parametrize("is_complex", [False, True])
def test_sweeps_that_start_in_single_precision_meet_any_tolerance(is_complex, tol):
    R, penalty = correlations(150, 301, is_complex), uniform(301, 0.15)
    assert (
        violation(sweeps.sweep_lasso(R, Penalty.of(penalty), tol).precision, R, penalty)
        < 1.001 * tol
    )


@pytest.mark.parametrize(("n", "density"), [(100, 0.1), (100, 0.7), (20, 0.15)])
def test_a_known_graph_matches_the_sample_on_its_edges(n, density):
    R, mask = correlations(n, 40), random_mask(40, density)
    K = sweep_graph(R, mask, 1e-9)
    assert not K[~mask].any()
    assert abs(np.linalg.inv(K) - R)[mask].max() < 1e-9


@pytest.mark.parametrize("p", [16, 104, SHORT_ROW + 8])
def test_a_known_graph_keeps_its_edges_whose_slopes_are_zero(p):
    R, mask = correlations(3 * p, p), random_mask(p, 0.3)
    R[3] = R[:, 3] = np.arange(p) == 3
    assert mask[3].sum() > 1
    K = sweep_graph(R, mask, 1e-9)
    assert np.count_nonzero(K[3]) == 1
    assert abs(np.linalg.inv(K) - R)[mask].max() < 1e-9


def test_variables_with_more_neighbours_than_rows_are_swept_last():
    R, mask = correlations(25, 80), random_mask(80, 0.1)
    mask[0] = mask[:, 0] = True
    K = sweep_graph(R, mask, 1e-9)
    assert abs(np.linalg.inv(K) - R)[mask].max() < 1e-9


@pytest.mark.parametrize("p", [70, 310], ids=["whole rows", "blocks"])
@pytest.mark.parametrize("size", [0.9, 1e30, 1e200])
def test_sweeps_give_up_if_their_regressions_overflow(p, size):
    signs = np.triu(np.random.default_rng(0).choice([-1, 1], (p, p)), 1)
    R = size * (signs + signs.T) + np.eye(p)
    assert sweep_graph(R, random_mask(p, 0.9), 1e-8) is None


def test_sweeps_give_up_on_a_cycle_with_no_completion():
    R = np.array([[1, 0.9, 0, -0.9], [0.9, 1, 0.9, 0], [0, 0.9, 1, 0.9], [-0.9, 0, 0.9, 1]])
    assert sweep_graph(R, R != 0, 1e-8) is None


LAGS = abs(np.subtract.outer(np.arange(40), np.arange(40)))


@pytest.mark.parametrize(
    ("R", "value"),
    [
        (0.99**LAGS, 0.01),
        (np.exp(-(LAGS**2) / 100), 0.001),
        (uniform(40, 0.9999) + np.eye(40), 0.001),
        (correlations(8, 40), 1e-5),
        (correlations(6, 14, is_complex=True), 1e-4),
    ],
    ids=["autoregression", "smooth", "equicorrelation", "few rows", "few complex rows"],
)
def test_ill_conditioned_problems_meet_the_tolerance(R, value):
    penalty = uniform(len(R), value)
    result, _ = lasso.solve_lasso(R, Penalty.of(penalty), 1e-8)
    assert violation(result.precision, R, penalty) < 1.1e-8


def test_a_long_run_of_small_problems_earns_the_sweeps(monkeypatch):
    monkeypatch.setattr(Kernel, "steps_asked", INTERPRETER_ALLOWANCE - 500)
    R, penalty = correlations(100, 25), uniform(25, 0.1)
    (first, before), (second, after) = (
        lasso.solve_lasso(R, Penalty.of(penalty), 1e-10) for _ in range(2)
    )
    assert (before, after) == ("Newton", "sweeps")
    np.testing.assert_allclose(first.precision, second.precision, atol=1e-8)


def test_newton_by_conjugate_gradients():
    R, penalty = correlations(100, 60), uniform(60, 0.02)
    K = newton_lasso(R, penalty, 1e-9).precision
    assert np.count_nonzero(K) > 2000
    assert violation(K, R, penalty) < 1e-9


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("value", [0.1, 0.45, 0.55, 1])
def test_components_are_those_of_the_pairs_beyond_their_penalty(value):
    order = np.random.default_rng(2).permutation(60)
    R, penalty = correlations(100, 60, is_complex=True)[np.ix_(order, order)], uniform(60, value)
    expected = [sorted(part) for part in nx.connected_components(nx.Graph(abs(R) > penalty))]
    found = [part.tolist() for part in lasso.components(R, Penalty.of(penalty))]
    assert sorted(found) == sorted(part for part in expected if len(part) > 1)


def test_components_are_solved_apart_with_the_same_answer():
    R, penalty = correlations(200, 24), uniform(24, 0.47)
    assert len(lasso.components(R, Penalty.of(penalty))) > 2
    split, whole = (
        lasso.solve_lasso(R, Penalty.of(penalty), 1e-11)[0],
        newton_lasso(R, penalty, 1e-11),
    )
    np.testing.assert_allclose(split.precision, whole.precision, atol=1e-9)
    assert split.log_det == pytest.approx(whole.log_det)


@pytest.mark.parametrize("is_complex", [False, True])
def test_many_small_components_are_solved_in_bundles(is_complex, monkeypatch):
    order = np.random.default_rng(2).permutation(260)
    R, penalty = correlations(200, 260, is_complex)[np.ix_(order, order)], uniform(260, 0.46)
    sizes, solve = [], lasso._solve_whole
    monkeypatch.setattr(lasso, "_solve_whole", lambda R, *x: sizes.append(len(R)) or solve(R, *x))
    first, _ = lasso.solve_lasso(R, Penalty.of(1.05 * penalty), 1e-10)
    sizes.clear()
    result, _ = lasso.solve_lasso(R, Penalty.of(penalty), 1e-10, start=first)
    assert 1 < len(sizes) < 5 < len(lasso.components(R, Penalty.of(penalty))) / 4
    assert violation(result.precision, R, penalty) < 1.1e-10
    assert result.log_det == pytest.approx(np.linalg.slogdet(result.precision)[1])
    np.testing.assert_allclose(result.covariance @ result.precision, np.eye(260), atol=1e-12)


@pytest.mark.parametrize("size", [4, 8, 12])
@pytest.mark.parametrize("value", [0, 1e-4])
def test_a_slow_regression_is_solved_exactly_by_one_direct_step(size, value, monkeypatch):
    """A pass leaves its last regressor with no residual, and that one must still move."""
    monkeypatch.setattr(regression, "MOST_PASSES", 3)
    monkeypatch.setattr(regression, "SLOW", 0)
    G, slopes = 0.95 ** LAGS[:size, :size], np.ones(size)
    r, b = slopes @ G + value, slopes + np.linspace(0.1, 0.5, size)
    room = np.zeros((4, size)), np.zeros(size + 1, int), np.zeros(size + 1), np.zeros(200)
    with np.errstate(all="ignore"):
        regression.regress(G, np.arange(size), r, value * slopes, b, 1e-13, regression.Work(*room))
    np.testing.assert_allclose(b, slopes, atol=1e-10)


def test_sweeps_over_relax_again_after_a_careful_start(monkeypatch):
    rng, attempts, converge = np.random.default_rng(0), [], sweeps._Sweeps.converge
    monkeypatch.setattr(
        sweeps._Sweeps, "converge", lambda s, *x: attempts.append(s) or converge(s, *x)
    )
    R, mask = np.corrcoef(rng.normal(size=(200, 25))), random_mask(200, 0.1)
    K = sweep_graph(R, mask, 1e-8)
    assert abs(np.linalg.inv(K) - R)[mask].max() < 1e-8
    assert [attempt.careful for attempt in attempts] == [0, sweeps.FIRST_FEW]


def test_the_certificate_sees_each_kind_of_fault():
    R, penalty = np.array([[1, 0.5], [0.5, 1]]), uniform(2, 0.2)
    for fitted, error in [(0.3, 0), (0, 0.3), (0.7, 0.4), (-0.1, 0.8)]:
        K = np.linalg.inv([[1, fitted], [fitted, 1]])
        assert assess(*nonzero_part(K), R, Penalty.of(penalty)).error == pytest.approx(error)
    assert assess(*nonzero_part(-np.eye(2)), R, Penalty.of(penalty)) is None


@pytest.mark.parametrize("value", [0.3, 0.9])
def test_one_row_of_penalties_stands_for_the_whole_matrix(value):
    R, scale = correlations(200, 150), np.random.default_rng(0).uniform(1, 2, 150)
    matrix = uniform(150, value) / np.outer(scale, scale)
    penalty = Penalty(np.full((1, 150), value), scale)
    assert np.array_equal(penalty.dense(), matrix)
    assert violation(lasso.solve_lasso(R, penalty, 1e-9)[0].precision, R, matrix) < 1.1e-9
