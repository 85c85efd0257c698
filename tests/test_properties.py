"""Random problems, judged without the package's own certificates.

GRAPHCOV_CASES sets how many are tried.
"""

import os

import cvxpy as cp
import mpmath
import networkx as nx
import numpy as np
import pytest
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

import graphcov

CASES = settings(
    max_examples=int(os.environ.get("GRAPHCOV_CASES", 150)),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
SEEDS = st.integers(0, 2**32)
GRAPHS = {
    "small": lambda rng: nx.gnp_random_graph(int(rng.integers(1, 10)), rng.random(), rng),
    "nearly complete": lambda rng: nx.gnp_random_graph(int(rng.integers(3, 26)), 0.97, rng),
    "tree": lambda rng: nx.random_labeled_tree(int(rng.integers(2, 80)), seed=rng),
    "band": lambda rng: nx.power(nx.path_graph(int(rng.integers(5, 60))), int(rng.integers(1, 5))),
    "grid": lambda rng: nx.grid_2d_graph(*rng.integers(6, 11, 2)),
    "geometric": lambda rng: nx.random_geometric_graph(int(rng.integers(50, 90)), 0.17, seed=rng),
    "dense": lambda rng: nx.gnp_random_graph(int(rng.integers(28, 36)), rng.uniform(0.3, 0.6), rng),
}


def normal(rng, shape, is_complex):
    values = rng.normal(size=shape)
    return values + 1j * rng.normal(size=shape) if is_complex else values


def graph_mask(kind, rng):
    mask = nx.to_numpy_array(GRAPHS[kind](rng)) > 0
    order = rng.permutation(len(mask))
    return mask[np.ix_(order, order)] | np.eye(len(mask), dtype=bool)


def feasible_values(rng, mask, is_complex, kind):
    """Some entries of a positive definite matrix on the graph."""
    K = normal(rng, mask.shape, is_complex) * mask
    K += K.conj().T
    K += (rng.uniform(0.05, 2) - np.linalg.eigvalsh(K)[0]) * np.eye(len(K))
    chosen = {
        "none": np.zeros_like(mask),
        "few": rng.random(mask.shape) < 2 / mask.sum(),
        "many": rng.random(mask.shape) < 0.4,
        "block": np.outer(*[rng.random(len(K)) < 0.4] * 2),
    }[kind]
    return {(i, j): K[i, j] for i, j in np.argwhere(np.triu(chosen & mask))}


def assert_is_the_estimate(K, S, free):
    """K is definite, its inverse matches S, and a definite completion shows that it exists."""
    scale = np.outer(*[np.sqrt(S.diagonal().real)] * 2)
    covariance = np.linalg.inv(K * scale)
    assert np.array_equal(K, K.conj().T)
    assert np.linalg.eigvalsh(K * scale)[0] > 0
    assert (abs(covariance - S / scale) * free).max() < 2e-8
    assert np.linalg.eigvalsh(np.where(free, S / scale, covariance))[0] > 0


def fit_random_problem(seed, kind, prescribed, is_complex, common, spread, spare_rows):
    rng = np.random.default_rng(seed)
    mask = graph_mask(kind, rng)
    # More rows than any vertex has neighbours give an estimate, however many columns there are.
    n, size = mask.sum(axis=1).max() + spare_rows, len(mask)
    units = 10 ** rng.uniform(-spread, spread, size)
    X = (normal(rng, (n, size), is_complex) + common * normal(rng, (n, 1), is_complex)) * units
    values = feasible_values(rng, mask, is_complex, prescribed)
    fixed = {(i, j): value / units[i] / units[j] for (i, j), value in values.items()}

    fit = graphcov.fit(X, mask, fixed=fixed)
    assert not fit.precision[~mask].any()
    for (i, j), value in fixed.items():
        assert fit.precision[i, j] == value
        mask[i, j] = mask[j, i] = False
    assert_is_the_estimate(fit.precision, np.atleast_2d(np.cov(X.T, bias=True)), mask)
    return fit


@CASES
@given(
    seed=SEEDS,
    kind=st.sampled_from(list(GRAPHS)),
    prescribed=st.sampled_from(["none", "none", "few", "many", "block"]),
    is_complex=st.booleans(),
    common=st.sampled_from([0, 1, 10]),
    spread=st.sampled_from([0, 8]),
    spare_rows=st.sampled_from([3, 10, 200]),
)
def test_an_estimate_that_exists_is_found(**case):
    event(fit_random_problem(**case).method + (", complex" if case["is_complex"] else ""))


def test_a_block_prescribed_far_from_the_data_s_scale_is_reached():
    # Newton's method needs over 500 steps here.
    case = {"kind": "grid", "prescribed": "block", "common": 10, "spread": 0, "spare_rows": 3}
    fit_random_problem(seed=11186, is_complex=True, **case)


def best_completion(S, mask):
    """The largest least eigenvalue of a matrix that agrees with S on the mask."""
    W = (
        cp.Variable(S.shape, hermitian=True)
        if np.iscomplexobj(S)
        else cp.Variable(S.shape, symmetric=True)
    )
    least = cp.Variable()
    agree = [cp.multiply(np.triu(mask), W - S) == 0, W >> least * np.eye(len(S))]
    return cp.Problem(cp.Maximize(least), agree).solve(cp.CLARABEL)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@settings(CASES, max_examples=CASES.max_examples // 3)
@given(seed=SEEDS, is_complex=st.booleans(), from_rows=st.booleans())
def test_no_estimate_is_claimed_only_when_there_is_none(seed, is_complex, from_rows):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(4, 9))
    mask = nx.to_numpy_array(nx.gnp_random_graph(size, 0.55, rng)) + np.eye(size) > 0
    if from_rows:
        S = np.corrcoef(normal(rng, (size, int(rng.integers(3, 6))), is_complex))
    else:
        S = np.triu(normal(rng, mask.shape, is_complex), 1)
        S = np.eye(size) + (S + S.conj().T) / abs(S).max() * 0.99
    try:
        fit = graphcov.fit(graphcov.Moments.from_covariance(S, 10), mask)
    except graphcov.NoEstimateError:
        event("no estimate")
        assert best_completion(S, mask) < 1e-6
    except graphcov.ConvergenceError:
        event("too near the boundary")
        assert best_completion(S, mask) < 1e-6
    else:
        event("an estimate")
        assert_is_the_estimate(fit.precision, S, mask)


SIDE = np.indices((8, 8)).reshape(2, -1).T
ILL_CONDITIONED = {
    "equicorrelation": 0.9999 + 1e-4 * np.eye(64),
    "smooth kernel": np.exp(-((SIDE[:, None] - SIDE) ** 2).sum(axis=2) / 200) + 1e-6 * np.eye(64),
}


@pytest.mark.parametrize("name", ILL_CONDITIONED)
@pytest.mark.parametrize(
    "graph",
    [
        nx.convert_node_labels_to_integers(nx.grid_2d_graph(8, 8)),
        nx.power(nx.path_graph(20), 3),
        nx.cycle_graph(12),
        nx.gnp_random_graph(20, 0.9, seed=1),
        nx.gnp_random_graph(30, 0.5, seed=1),
    ],
    ids=["grid", "band", "cycle", "nearly complete", "dense"],
)
def test_ill_conditioned_fits_meet_their_certificate_in_exact_arithmetic(name, graph):
    size = len(graph)
    S = ILL_CONDITIONED[name][:size, :size]
    fit = graphcov.fit(graphcov.Moments.from_covariance(S, 100), graph)
    with mpmath.workdps(40):
        exact = np.array((mpmath.matrix(fit.precision.tolist()) ** -1).tolist(), float)
    mask = nx.to_numpy_array(graph) + np.eye(size) > 0
    assert abs(exact - S)[mask].max() <= 1.1e-8
