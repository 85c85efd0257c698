import numpy as np

from graphcov import datasets


def test_frets_has_the_familiar_means():
    means = datasets.frets().mean()
    np.testing.assert_allclose(means[["l1", "b1", "l2", "b2"]], [185.72, 151.12, 183.84, 149.24])


def test_sachs_can_be_logged():
    assert (datasets.sachs() > 0).all(axis=None)


def test_pathway_is_on_the_columns_of_the_data():
    assert list(datasets.sachs_pathway()) == list(datasets.sachs().columns)


def test_each_call_returns_a_fresh_copy():
    changed = datasets.frets()
    changed.iloc[0, 0] = 0
    assert datasets.frets().iloc[0, 0] == 191
