import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from streamnovelty import LOF, GPVariance, LocalKNFST
from streamnovelty.sklearn import LocalKNFSTEstimator, LOFEstimator, NoveltyEstimator
from tests.naive.knfst import kernel_matrix, local_knfst
from tests.naive.lof import distances

ESTIMATORS = [LOFEstimator(), LocalKNFSTEstimator(), NoveltyEstimator()]
GP = GPVariance()
KINDS = ["random", "tied", "duplicated", "mostly one value", "constant"]
REFERENCE = Path(__file__).parents[1] / "reference"
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)


def samples(kind, count=90, seed=0):
    random = np.random.default_rng(seed)
    points = np.abs(random.normal(size=(count, 6)))
    if kind == "tied":
        return random.integers(4, size=(count, 6)) * 0.5
    if kind == "duplicated":
        return points[random.integers(count // 4, size=count)]
    if kind != "random":
        points[random.random(count) < (0.8 if kind == "mostly one value" else 1)] = 0.7
    return points


def split(kind):
    """A training set, and queries that are new, of its kind, and in it."""
    train = samples(kind)
    return train, np.vstack([samples("random", 10, 1), samples(kind, 20, 2), train[:20]])


def blobs(count, seed=0):
    """Three classes, sorted by class as training sets often are."""
    classes = np.arange(count) * 3 // count
    return np.random.default_rng(seed).normal(size=(count, 8)) + 6 * np.eye(8)[classes], classes


@every_estimator
@pytest.mark.filterwarnings("ignore:too few samples")
def test_passes_the_checks_of_scikit_learn(estimator, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Or one check skips itself.
    assert {result["status"] for result in check_estimator(estimator)} == {"passed"}


def test_lof_agrees_with_scikit_learn():
    train, queries = samples("random"), samples("random", seed=1)
    theirs = LocalOutlierFactor(novelty=True).fit(train).score_samples(queries)
    assert_allclose(LOFEstimator().fit(train).score_samples(queries), theirs, rtol=1e-8)


def test_keeps_more_than_a_default_window_and_passes_labels():
    (train, classes), (queries, _) = blobs(1300), blobs(30, 1)
    pairs = (LOFEstimator(), LOF(window=None)), (LocalKNFSTEstimator(), LocalKNFST(window=None))
    for estimator, detector in pairs:
        detector.learn_many(train, classes)
        scores = estimator.fit(train, classes).score_samples(queries * 0.5)
        assert_array_equal(scores, -detector.score_many(queries * 0.5))


@every_estimator
@pytest.mark.parametrize("labelled", [False, True])
def test_rejects_about_the_stated_share_of_new_samples(estimator, labelled):
    (train, classes), (queries, _) = blobs(900), blobs(1500, 1)
    estimator = clone(estimator).fit(train, classes if labelled else None)
    assert 0.02 < np.mean(estimator.predict(queries) == -1) < 0.08
    assert np.mean(estimator.predict(queries - 5) == -1) > 0.95


@pytest.mark.parametrize("kernel", ["rbf", "poly", "hik", "exphik"])
def test_a_training_sample_is_scored_without_itself(kernel):
    train, classes = samples("random", 40), np.arange(40) % 3
    estimator = LocalKNFSTEstimator(5, kernel=kernel, gamma=0.3, reject_fraction=0.1)
    twins = [
        local_knfst(np.delete(train, i, 0), np.delete(classes, i), train[i], 5, kernel, 0.3)
        for i in range(40)
    ]
    assert_allclose(-estimator.fit(train, classes).score_samples(train), twins, rtol=1e-6)
    assert_array_equal(estimator.fit_predict(train, classes) == -1, twins > np.sort(twins)[-5])


def test_repeated_training_samples_are_not_novel():
    train = np.repeat(samples("random", 30), 3, axis=0)
    estimator = LocalKNFSTEstimator()
    assert set(estimator.fit_predict(train)) == {1}
    assert set(estimator.predict(train + 0.3)) == {-1}


@pytest.mark.parametrize("estimator", ESTIMATORS[:2], ids=repr)
def test_partial_fit_equals_fit(estimator):
    (train, classes), (queries, _) = blobs(200), blobs(30, 1)
    whole, pieces = clone(estimator).fit(train, classes), clone(estimator)
    for rows in np.split(np.arange(200), [1, 50, 51]):
        pieces.partial_fit(train[rows], classes[rows]).predict(queries)
    assert_allclose(pieces.decision_function(queries), whole.decision_function(queries))


def test_novelty_learns_more_with_partial_fit():
    train, _ = blobs(600)
    estimator = NoveltyEstimator().fit(train[:200])
    assert np.mean(estimator.predict(train[500:]) == -1) > 0.9
    assert np.mean(estimator.partial_fit(train[:500]).predict(train[500:]) == -1) < 0.2


def test_novelty_takes_a_frame_with_text_and_gaps():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"bytes": random.normal(1e9, 1e8, 300), "state": ["on", "off"] * 150})
    frame.loc[::17, "bytes"] = np.nan
    queries = pd.DataFrame({"bytes": [1e9, np.nan, 1e9, 5e9], "state": ["on", "on", "melt", "on"]})
    estimator = NoveltyEstimator().fit(frame)
    assert estimator.predict(queries)[[0, 2, 3]].tolist() == [1, -1, -1]
    with pytest.raises(ValueError, match="feature names"):
        estimator.predict(queries[["state", "bytes"]])


def test_novelty_says_when_it_has_too_few_samples():
    with pytest.warns(UserWarning, match="too few samples"):
        NoveltyEstimator().fit(samples("random", 20))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("k", [1, 6, 200])
def test_distances_give_the_results_of_features(kind, metric, k):
    train, queries = (points + 0.25 for points in split(kind))
    features = LOFEstimator(k, metric=metric).fit(train)
    matrix = LOFEstimator(k, metric="precomputed").fit(distances(train, train, metric))
    scores = pickle.loads(pickle.dumps(matrix)).score_samples(distances(queries, train, metric))
    assert_allclose(scores, features.score_samples(queries), rtol=1e-9)
    assert matrix.offset_ == pytest.approx(features.offset_, rel=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", ["rbf", "poly", "hik", "exphik"])
@pytest.mark.parametrize("classes", [None, np.arange(90) % 3], ids=["one class", "three"])
def test_a_kernel_matrix_gives_the_results_of_features(kind, kernel, classes):
    train, queries = split(kind)
    features = LocalKNFSTEstimator(5, kernel=kernel, gamma=0.3).fit(train, classes)
    matrix = LocalKNFSTEstimator(5, kernel="precomputed")
    matrix.fit(kernel_matrix(kernel, train, train, 0.3), classes)
    scores = matrix.score_samples(kernel_matrix(kernel, queries, train, 0.3))
    assert_allclose(scores, features.score_samples(queries), rtol=1e-6, atol=1e-7)
    assert matrix.offset_ == pytest.approx(features.offset_, rel=1e-6, abs=1e-7)


def test_copies_are_found_through_the_rounding_of_scikit_learns_matrices():
    train, queries = (points + 3.3 for points in split("duplicated"))
    features = LOFEstimator(2).fit(train)
    noisy = pairwise_distances(train) + 1e-8 * (distances(train, train) + np.eye(90) == 0)
    scores = LOFEstimator(2, metric="precomputed").fit(noisy).score_samples(noisy)
    assert_allclose(scores, features.score_samples(train), rtol=1e-6)
    features = LocalKNFSTEstimator(5, gamma=0.3, one_class=GP).fit(train)
    matrix = clone(features).set_params(kernel="precomputed").fit(rbf_kernel(train, gamma=0.3))
    scores = matrix.score_samples(rbf_kernel(queries, train, gamma=0.3))
    assert_allclose(scores, features.score_samples(queries), rtol=1e-6)


def test_one_far_sample_does_not_make_the_others_copies():
    train, queries = split("random")
    train[0] = 1e15
    matrix = LOFEstimator(metric="precomputed").fit(distances(train, train))
    expected = LOFEstimator().fit(train).score_samples(queries[:30])
    assert_allclose(matrix.score_samples(distances(queries[:30], train)), expected)


@pytest.mark.parametrize(
    ("estimator", "matrix", "message"),
    [
        (LOFEstimator(metric="precomputed"), np.ones((3, 2)), "square"),
        (LOFEstimator(metric="precomputed"), np.eye(3), "is this a kernel"),
        (LOFEstimator(metric="precomputed"), np.eye(3) - 1, "Negative"),
        (LOFEstimator(metric="hamming"), np.eye(3), "manhattan, precomputed"),
        (LocalKNFSTEstimator(kernel="precomputed"), np.ones((3, 2)), "square"),
        (LocalKNFSTEstimator(kernel="precomputed"), np.tri(3), "symmetric"),
        (LocalKNFSTEstimator(kernel="precomputed"), 1 - np.eye(3), "are these distances"),
        (LocalKNFSTEstimator(kernel="precomputed", one_class=GP), np.diag([1, 2]), "itself"),
    ],
)  # fmt: skip
def test_a_wrong_matrix_is_refused(estimator, matrix, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(matrix)
    with pytest.raises(NotFittedError):
        estimator.predict(matrix)


def test_kernel_matrices_match_the_published_program():
    for case in json.loads((REFERENCE / "local_knfst.json").read_text()):
        train, queries = np.array(case["train"]), np.array(case["queries"])
        gram, rows = (
            kernel_matrix(case["kernel"], X, train, case["gamma"]) for X in (train, queries)
        )
        estimator = LocalKNFSTEstimator(case["k"], kernel="precomputed").fit(gram, case["labels"])
        assert_allclose(-estimator.score_samples(rows), case["scores"], rtol=1e-6)


def ranking(estimator, X, classes):
    """The share of shifted rows that score below their unshifted selves."""
    return np.mean(estimator.score_samples(X + 3) < estimator.score_samples(X))


@every_estimator
def test_works_in_a_pipeline_under_a_grid_search(estimator):
    train, classes = blobs(300)
    name = "alert_rate" if isinstance(estimator, NoveltyEstimator) else "n_neighbors"
    grid = {
        f"{type(estimator).__name__.lower()}__{name}": [0.01, 0.1] if "_rate" in name else [5, 9]
    }
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), estimator), grid, scoring=ranking, cv=folds
    )
    assert search.fit(train, classes).cv_results_["mean_test_score"].min() > 0.95
    assert np.mean(search.predict(train + 9) == -1) > 0.95


def test_a_grid_search_cuts_precomputed_matrices_both_ways():
    train = samples("random")

    def searched(estimator, X):
        def mean_score(estimator, X, y=None):
            return estimator.score_samples(X).mean()

        search = GridSearchCV(estimator, {"n_neighbors": [3, 9]}, scoring=mean_score, cv=3)
        return search.fit(X).cv_results_["mean_test_score"]

    by_matrix = searched(LOFEstimator(metric="precomputed"), distances(train, train))
    assert_allclose(by_matrix, searched(LOFEstimator(), train))
    by_matrix = searched(LocalKNFSTEstimator(kernel="precomputed"), rbf_kernel(train, gamma=0.3))
    assert_allclose(by_matrix, searched(LocalKNFSTEstimator(gamma=0.3), train))


def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import streamnovelty.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install '.[sklearn]'" in done.stderr.splitlines()[-1]
