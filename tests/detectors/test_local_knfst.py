import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamnovelty import KNFST, GPVariance, LocalKNFST
from tests.naive.knfst import kernel_matrix, local_knfst, local_variance
from tests.vectors import KINDS, as_dicts, in_pieces, loop, stream

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/local_knfst.json").read_text())
KERNELS = ["rbf", "poly", "hik", "exphik"]


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["name"])
def test_matches_the_published_program(case):
    model = LocalKNFST(case["k"], None, case["kernel"], case["gamma"])
    model.learn_many(case["train"], case["labels"])
    assert_allclose(model.score_many(case["queries"]), case["scores"], rtol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [1, 4])
def test_equals_a_refit_after_every_operation(kernel, classes):
    points, labels = np.abs(stream("random", 120, 9)), np.arange(120) % classes
    scores = loop(LocalKNFST(7, 40, kernel, 0.3), points, labels)
    for i in range(1, 120):
        held = slice(max(0, i - 40), i)
        twin = local_knfst(points[held], labels[held], points[i], 7, kernel, 0.3)
        assert scores[i] == pytest.approx(twin, rel=1e-6)


@pytest.mark.parametrize("kind", ["tied", "one-hot", "duplicated", "bursts", "offset"])
def test_ties_and_copies_go_to_the_oldest(kind):
    points = stream(kind, 200)
    scores = LocalKNFST(6, 50, gamma=0.4, one_class=GPVariance(0.1)).score_learn_many(points)
    twins = [
        local_variance(points[max(0, i - 50) : i], points[i], 6, 0.4, 0.1) for i in range(1, 200)
    ]
    assert_allclose(scores[1:], twins, rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_batches_equal_the_loop_and_stay_finite(kind, kernel):
    points, labels, batched = stream(kind, 400), np.arange(400) % 3, LocalKNFST(12, 150, kernel)
    scores = np.concatenate(
        [batched.score_learn_many(points[s], labels[s]) for s in in_pieces(400)]
    )
    assert_array_equal(scores, loop(LocalKNFST(12, 150, kernel), as_dicts(points), labels))
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("kernel", ["rbf", "exphik"])
def test_singular_kernel_matrices_still_tell_novel_from_known(kernel):
    line = np.repeat(np.linspace(0, 1, 200), 2)[:, None]
    model = LocalKNFST(kernel=kernel)
    model.learn_many(line)
    assert model.score_one([3.0]) > 100 * model.score_many(line + 1e-3).max()


def test_copies_with_conflicting_labels_do_not_hide_an_outlier():
    points, model = stream("random", 30), LocalKNFST()
    model.learn_many(np.vstack([points, points]), np.r_[np.arange(30) % 2, np.zeros(30)])
    assert model.score_one([9, 9, 9]) > 100 * model.score_many(points).max()


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_the_default_gamma_follows_the_unit_and_the_window_alone(kernel):
    points, small, large = stream("random", 400, 8), *(LocalKNFST(8, 100, kernel) for _ in "ab")
    small.learn_many(points[:350] * 1e-9)
    large.learn_many(points[250:350] * 1e9)
    assert_allclose(
        small.score_many(points[350:] * 1e-9), large.score_many(points[350:] * 1e9), 1e-6
    )


@pytest.mark.parametrize(
    "kernel",
    [lambda a, b: (0.2 * a @ b + 1) ** 3, lambda a, b: kernel_matrix("poly", a, b, 0.2)],
    ids=["on vectors", "on matrices"],
)
def test_a_callable_kernel_equals_its_built_in_twin(kernel):
    points, labels = stream("random", 60, 6), np.arange(60) % 2
    expected = LocalKNFST(5, 30, "poly", 0.2).score_learn_many(points, labels)
    assert_allclose(LocalKNFST(5, 30, kernel).score_learn_many(points, labels), expected, rtol=1e-7)


class CountsClasses:
    def score(self, neighborhood):
        return 100 + len(set(neighborhood.classes))


def test_each_local_model_is_pluggable():
    points, labels = [[0.0], [1.0], [2.0], [10.0], [11.0], [12.0]], list("aaabcd")
    plain, mixed = LocalKNFST(3), LocalKNFST(3, one_class=KNFST(), multi_class=CountsClasses())
    for model in (plain, mixed):
        model.learn_many(points, labels)
    assert mixed.score_one([11.5]) == 103
    assert mixed.score_one([-3.0]) == pytest.approx(plain.score_one([-3.0]))
