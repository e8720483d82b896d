import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamnovelty.kernels import cholesky, vectors
from streamnovelty.kernels.compile import entry

factor_and_solve = entry(cholesky.factor_and_solve.py_func)
exp_of_negative = entry(cholesky.exp_of_negative.py_func)


@entry
def measures(a, b):
    return (
        vectors.dot(a, b),
        vectors.euclidean(a, b),
        vectors.manhattan(a, b),
        vectors.intersection(a, b),
    )


@pytest.mark.parametrize("width", [1, 3, 8, 33, 100])
def test_vector_measures_equal_numpys_and_ignore_a_longer_tail(width):
    a, b = np.random.default_rng(width).normal(size=(2, width))
    expected = a @ b, np.linalg.norm(a - b), np.abs(a - b).sum(), np.minimum(a, b).sum()
    assert_allclose(measures(a, np.append(b, np.nan)), expected, rtol=1e-12)


@pytest.mark.parametrize("unit", [1e-300, 1e-160, 1e160, 1e299])
def test_distances_neither_overflow_nor_underflow(unit):
    assert_allclose(measures(np.array([3.0, 0]) * unit, np.array([0, 4.0]) * unit)[1], 5 * unit)


def test_the_exponential_equals_numpys():
    values = -np.r_[0, np.geomspace(1e-20, 1e3, 500), np.inf]
    assert_allclose(list(map(exp_of_negative, values.tolist())), np.exp(values), rtol=0, atol=1e-15)


@pytest.mark.parametrize("size", [1, 2, 5, 20, 51])
def test_the_factorisation_equals_numpys(size):
    rng = np.random.default_rng(size)
    root, sides = rng.normal(size=(size, 2 * size)), rng.normal(size=(3, size))
    system, factor = np.vstack([root @ root.T, sides]), np.linalg.cholesky(root @ root.T)
    solved = np.zeros_like(system)
    factor_and_solve(system, solved, size, size + 3)
    assert_allclose(solved, np.vstack([factor, np.linalg.solve(factor, sides.T).T]), atol=1e-10)


@pytest.mark.parametrize("matrix", [np.ones((4, 4)), np.zeros((4, 4)), 1 - np.eye(4)])
def test_a_singular_or_indefinite_matrix_gets_a_ridge(matrix):
    solved = np.zeros((4, 4))
    factor_and_solve(matrix.copy(), solved, 4, 4)
    added = solved @ solved.T - matrix
    assert (np.diag(solved) > 0).all()
    assert_allclose(added, added[0, 0] * np.eye(4), atol=1e-12)
