import numpy as np
import pandas as pd
import pytest

import graphcov
from graphcov import InfeasibleError

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(30, 4)), columns=list("abcd"))


def test_graph_zeros_and_values_combine():
    fit = graphcov.fit(
        DATA,
        [list("abc"), list("cd")],
        zeros=[("b", "a")],
        fixed=[{("c", "a"): 0.3, ("c", "d"): 0}, graphcov.block(["d"], [[2]]), {("a", "c"): 0.3}],
    )
    K = fit.frame()
    assert (K.a.b, K.a.c, K.c.d, K.d.d) == (0, 0.3, 0, 2)
    assert K.b.c != 0
    assert fit.df == 6


def test_a_complex_value_sets_its_conjugate_across_the_diagonal():
    fit = graphcov.fit(DATA + 1j * RNG.normal(size=(30, 4)), fixed={("c", "a"): 0.1 + 0.2j})
    assert (fit.precision[2, 0], fit.precision[0, 2]) == (0.1 + 0.2j, 0.1 - 0.2j)
    assert fit.df == 2


def test_a_labelled_block_is_matched_by_label():
    values = pd.DataFrame([[1, 0], [0, 2]], index=["a", "b"], columns=["a", "b"])
    assert graphcov.block(["b", "a"], values)["b", "b"] == 2


FRUSTRATED = {("a", "b"): 0.9, ("b", "c"): 0.9, ("c", "d"): 0.9, ("d", "a"): -0.9}


@pytest.mark.parametrize(
    ("arguments", "variables"),
    [
        ({"fixed": graphcov.block(["b", "d"], [[1, 2], [2, 1]])}, "bd"),
        ({"fixed": graphcov.block(["b", "d"], [[1, 1], [1, 1]])}, "bd"),
        ({"fixed": FRUSTRATED | {(name, name): 1 for name in "abcd"}}, "abcd"),
        ({"fixed": {("a", "b"): 0.1, ("b", "a"): 0.2}}, "ab"),
        ({"fixed": [{("a", "a"): 1}, {("a", "a"): 2}]}, "a"),
        ({"fixed": {("a", "a"): 0}}, "a"),
        ({"fixed": {("a", "c"): 0.1}, "graph": [("a", "b")]}, "ac"),
        ({"fixed": {("a", "c"): 0.1}, "zeros": [("c", "a")]}, "ac"),
    ],
)
def test_constraints_that_cannot_hold_name_their_variables(arguments, variables):
    with pytest.raises(InfeasibleError, match=repr(variables[0])) as caught:
        graphcov.fit(DATA, **arguments)
    assert set(caught.value.variables) == set(variables)


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ({"a": 1}, "takes a dictionary"),
        (np.eye(4), "takes a dictionary"),
        ({("a", "b"): np.nan}, "not finite"),
        ({("a", "b"): 1j}, "the data is real"),
        ({("a", "e"): 1}, "Unknown label 'e'"),
    ],
)
def test_malformed_values_are_refused(fixed, message):
    with pytest.raises(ValueError, match=message):
        graphcov.fit(DATA, fixed=fixed)
