import itertools
import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import LocalOutlierFactor

from streamnovelty import LOF
from tests.naive.lof import NaiveLOF
from tests.vectors import KINDS, as_dicts, in_pieces, loop, stream

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/lof.json").read_text())
METRICS = ["euclidean", "manhattan", "cosine"]


def fitted(values, k, **parameters):
    lof = LOF(k, **parameters)
    for value in values:
        lof.learn_one({"x": value})
    return lof


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["name"])
def test_matches_the_published_program(case):
    lof = LOF(case["k"], window=None, reject_fraction=case["fracrej"])
    lof.learn_many(case["train"])
    assert_allclose(lof.score_many(case["queries"]), case["query_lof"], rtol=1e-6)
    assert_allclose(lof.window_scores(), case["train_lof"], rtol=1e-6)
    assert_allclose(lof.threshold, case["threshold"], rtol=1e-6)
    assert_allclose(lof._engine.window.entries["kdist"].max(), max(case["k_distance"]), rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("k", "window", "metric"),
    [(1, 30, "euclidean"), (4, 60, "euclidean"), (3, 50, "manhattan"), (9, 6, "euclidean")],
)
@pytest.mark.parametrize("every", [1, 37])
def test_equals_a_refit_after_every_operation(kind, k, window, metric, every):
    # Reading the whole window refreshes every cache, so it is also tried seldom.
    points, lof = stream(kind, 220, seed=k), LOF(k, window, metric)
    for i, x in enumerate(points):
        twin = NaiveLOF(points[max(0, i - window) : i], k, metric, window)
        if i % every == 0:
            assert_allclose(lof.window_scores(), twin.window_scores(), rtol=1e-9)
        assert lof.score_one(x) == pytest.approx(twin.score(x), rel=1e-9)
        lof.learn_one(x)


@pytest.mark.parametrize("kind", ["random", "tied", "duplicated"])
def test_cosine_equals_a_refit_whatever_the_lengths(kind):
    points = stream(kind, 200)
    lengths = np.random.default_rng(0).uniform(0.1, 9, (200, 1))
    scores = LOF(4, 60, "cosine").score_learn_many(points * lengths)
    twins = [
        NaiveLOF(points[max(0, i - 60) : i], 4, "cosine").score(x) for i, x in enumerate(points)
    ]
    assert_allclose(scores, twins, rtol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_a_time_window_equals_a_refit(kind):
    points, lof = stream(kind, 250), LOF(3, timedelta(seconds=40))
    steps, gaps = np.random.default_rng(1).choice([0, 1, 2], 250), np.array([60, 100, 190])
    steps[gaps] = 30, 99, 30
    times = steps.cumsum()
    # A gap counts from the eighth record after it on, whose time the seven before it take.
    doubted = gaps[:, None] + np.arange(7)
    counted = times.copy()
    counted[doubted] = times[gaps + 7, None]
    for i, x in enumerate(points):
        lof.learn_one(x, t=times[i])
        now = times[np.setdiff1d(range(i + 1), doubted)[-1]]
        twin = NaiveLOF(points[: i + 1][counted[: i + 1] > now - 40], 3)
        assert_allclose(lof.window_scores(), twin.window_scores(), rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric", METRICS)
def test_batches_equal_the_loop_exactly(kind, metric):
    points, batched = stream(kind, 900, 5), LOF(6, 300, metric)
    scores = [batched.score_learn_many(points[rows]) for rows in in_pieces(900)]
    assert_array_equal(np.concatenate(scores), loop(LOF(6, 300, metric), as_dicts(points)))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("width", [1, 10, 200])
def test_agrees_with_scikit_learn_without_ties(metric, width):
    points = stream("random", 1700, width + (metric == "cosine") * 2)
    lof, peer = LOF(metric=metric), LocalOutlierFactor(novelty=True, metric=metric)
    lof.learn_many(points[:1500])
    peer.fit(points[500:1500])
    assert_allclose(lof.score_many(points[1500:]), -peer.score_samples(points[1500:]), rtol=1e-6)
    assert_allclose(lof.window_scores(), -peer.negative_outlier_factor_, rtol=1e-6)


@pytest.mark.parametrize(
    ("scale", "offset"), [(1, 0), (1, 1.7e9), (1e-12, 0), (1e150, 0), (1e-200, 0), (1e250, 0)]
)
def test_the_unit_and_the_origin_do_not_matter(scale, offset):
    lof = fitted([value * scale + offset for value in (0, 1, 3, 7, 20)], 2)
    assert lof.score_one({"x": 60 * scale + offset}) == pytest.approx(6.2)


def test_a_stored_copy_of_the_query_is_a_neighbor():
    assert fitted([0, 1, 3, 7, 20], 2).score_one({"x": 20}) == pytest.approx(2.0)


def test_ties_do_not_depend_on_the_order_of_arrival():
    for order in itertools.permutations([-1, -1.1, 1, 5]):
        assert fitted(order, 1).score_one({"x": 0}) == pytest.approx(7.875)


def test_more_than_k_duplicates_do_not_blow_up():
    assert fitted([20, 20, 20, 20, 21, 22, 23], 3).score_one({"x": 20.1}) < 2


def test_copies_that_differ_by_rounding_are_duplicates():
    assert fitted([0.3, 0.1 + 0.2, 0.3, 0.1 * 3, 0.4, 0.5], 3).score_one({"x": 0.31}) < 2


def test_a_rescaled_grid_keeps_its_ties():
    grid, queries = np.indices((9, 9)).reshape(2, -1).T, np.indices((12, 12)).reshape(2, -1).T / 2
    whole, scaled = LOF(5), LOF(5)
    whole.learn_many(grid)
    scaled.learn_many(0.1 * grid + 20)
    assert_allclose(whole.score_many(queries), scaled.score_many(0.1 * queries + 20), rtol=1e-9)


def test_a_constant_window():
    lof = fitted([4.0] * 50, 3)
    assert lof.score_one({"x": 4.0}) == 1
    assert 1000 < lof.score_one({"x": 4.1}) < np.inf


def test_the_zero_vector_is_at_right_angles_to_everything():
    points = np.vstack([stream("random", 40), np.zeros(3)])
    lof, padded = LOF(5, metric="cosine"), np.c_[points, ~points.any(axis=1)]
    lof.learn_many(points)
    assert_allclose(lof.window_scores(), NaiveLOF(padded, 5, "cosine").window_scores())


def test_keys_that_never_stop_appearing_keep_memory_bounded():
    rng, lof = np.random.default_rng(0), LOF(3, 20)
    points = np.zeros((1200, 1202))
    for i, point in enumerate(points):
        point[i : i + 3] = rng.random(3)
        lof.learn_one({j: point[j] for j in range(i, i + 3)})
    assert lof._engine.width < 400
    assert_allclose(lof.window_scores(), NaiveLOF(points[-20:], 3).window_scores())
