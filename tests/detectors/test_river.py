"""River's own habits: its evaluators, pipelines and filters."""

from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from river import anomaly, datasets, evaluate, linear_model, metrics, preprocessing

from streamnovelty import LOF, LocalKNFST, NoveltyDetector, load
from streamnovelty.errors import SettingsError
from tests.fixtures.make_models import path_of
from tests.vectors import as_dicts, loop, stream

THRESHOLDS = {LOF: 2.0, LocalKNFST: 0.3, NoveltyDetector: 3.0}
FILTERS = {
    "quantile": lambda kind: anomaly.QuantileFilter(kind(), 0.95),
    "threshold": lambda kind: anomaly.ThresholdFilter(kind(), THRESHOLDS[kind]),
}
every_detector = pytest.mark.parametrize("kind", THRESHOLDS)
with_classes = pytest.mark.parametrize("kind", [LocalKNFST, NoveltyDetector])
POINTS = stream("random", 400, 4)
SAMPLES, CLASSES = as_dicts(POINTS), ["low" if x[0] < 0 else "high" for x in POINTS]


@every_detector
def test_progressive_validation_equals_the_unlabelled_loop(kind):
    rows, detector, expected = list(datasets.Shuttle().take(3000)), kind(), metrics.ROCAUC()
    for x, y in rows:
        expected.update(y, detector.score_one(x))
        detector.learn_one(x)
    found = evaluate.progressive_val_score(rows, evaluated := kind(), metrics.ROCAUC())
    assert found.get() == expected.get()
    assert evaluated.score_one(rows[0][0]) == detector.score_one(rows[0][0])


@every_detector
def test_a_regressors_targets_are_not_classes(kind):
    piped, direct = kind(), kind()
    model = anomaly.ThresholdFilter(piped, np.inf) | linear_model.LinearRegression()
    for x in SAMPLES[:300]:
        model.learn_one(x, 2 * x["f0"])
        direct.learn_one(x)
    assert_array_equal(piped.score_many(POINTS[300:]), direct.score_many(POINTS[300:]))
    assert model.predict_one(SAMPLES[0]) == pytest.approx(2 * SAMPLES[0]["f0"], abs=0.5)


@with_classes
@pytest.mark.parametrize("supervised", [False, True])
def test_a_pipeline_passes_classes_only_on_request(kind, supervised):
    piped, direct, scaler = kind(supervised=supervised), kind(), preprocessing.MaxAbsScaler()
    pipeline = scaler.clone() | anomaly.ThresholdFilter(piped, np.inf)
    for x, y in zip(SAMPLES[:300], CLASSES, strict=False):
        pipeline.learn_one(x, y)
        scaler.learn_one(x)
        direct.learn_one(scaler.transform_one(x), y if supervised else None)
    assert_array_equal(piped.score_many(POINTS[300:]), direct.score_many(POINTS[300:]))


@with_classes
def test_a_direct_call_always_takes_classes(kind):
    scores = kind().score_learn_many(SAMPLES, CLASSES)
    assert_array_equal(scores, loop(kind(supervised=True), SAMPLES, CLASSES))
    assert (scores != kind().score_learn_many(SAMPLES)).any()


@with_classes
def test_supervised_is_checked_cloned_and_saved(kind, tmp_path):
    with pytest.raises(SettingsError, match="supervised"):
        kind(supervised="yes")
    kind(supervised=True).clone().save(tmp_path / "model")
    assert load(tmp_path / "model").supervised


@pytest.mark.parametrize("name", ["local", "novelty"])
def test_a_format_1_model_is_unsupervised(name):
    assert not load(path_of(name, 1)).supervised


@every_detector
@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(("width", "unit"), [(1, 1e-6), (2, 1e6), (5, 1), (40, 1e3)])
def test_a_filter_started_empty_goes_on_learning(kind, name, width, unit):
    for seed in range(3):
        guarded = FILTERS[name](kind)
        for x in as_dicts(unit * np.random.default_rng(seed).normal(5, 1, (1000, width))):
            guarded.learn_one(x)
        assert guarded.anomaly_detector.n_samples > 700


@pytest.mark.parametrize(
    ("kind", "k", "needed"), [(LOF, 8, 9), (LocalKNFST, 8, 8), (LocalKNFST, 99, 20)]
)
@pytest.mark.parametrize("window", [5, 100, None, timedelta(seconds=4)])
def test_scores_are_zero_only_during_warm_up(kind, k, needed, window):
    scores = kind(k, window).score_learn_many(POINTS[:30], t=range(30))
    assert_array_equal(scores > 0, np.arange(30) >= (5 if window == 5 else needed))
