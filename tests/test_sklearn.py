import numpy as np
import pytest
from sklearn.covariance import EmpiricalCovariance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import graphcov
from graphcov.sklearn import GraphicalModel, GraphSelector

HEADS = graphcov.datasets.frets()


@pytest.mark.parametrize(
    "estimator", [GraphicalModel(), GraphicalModel(missing="em"), GraphSelector()], ids=repr
)
def test_scikit_learns_own_checks_pass(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_the_saturated_model_is_the_empirical_covariance():
    ours, theirs = (kind().fit(HEADS[:20]) for kind in (GraphicalModel, EmpiricalCovariance))
    for name in ("location_", "covariance_", "precision_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name))
    assert ours.score(HEADS[20:]) == pytest.approx(theirs.score(HEADS[20:]))


def test_a_grid_search_finds_the_true_graph_despite_gaps():
    X = np.random.default_rng(0).normal(size=(90, 3)).cumsum(axis=1)
    X[::7, 1] = np.nan
    graphs = [[], [(0, 1), (1, 2)], [(0, 2), (1, 2)]]
    search = GridSearchCV(GraphicalModel(missing="em"), {"graph": graphs}, cv=3).fit(X)
    assert search.best_params_ == {"graph": graphs[1]}


def test_labels_and_options_reach_the_selection_through_a_pipeline():
    selector = GraphSelector("stepwise", keep=[("l1", "b2")])
    make_pipeline(StandardScaler().set_output(transform="pandas"), selector).fit(HEADS)
    expected = graphcov.select(HEADS, "stepwise", keep=[("l1", "b2")]).to_networkx()
    assert selector.model_.to_networkx().edges == expected.edges


def test_integer_labels_are_matched():
    X = HEADS.set_axis([3, 2, 1, 0], axis=1)
    estimator = GraphicalModel([(3, 2)]).fit(X)
    for rows in (X, X[[0, 1, 2, 3]], X.to_numpy()):
        assert estimator.score(rows) * len(X) == pytest.approx(estimator.model_.log_likelihood)


def test_masked_values_are_missing():
    X = np.ma.masked_equal(np.vstack([HEADS, [-999, 150, 180, 150]]), -999)
    estimator = GraphicalModel(missing="drop").fit(X)
    np.testing.assert_allclose(estimator.location_, HEADS.mean())
    with pytest.raises(ValueError, match="NaN"):
        GraphicalModel().fit(X)
