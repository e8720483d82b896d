"""What holds for all three detectors."""

import copy
import doctest
import pickle
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from river import checks, datasets

from streamnovelty import LOF, GPVariance, LocalKNFST, NoveltyDetector, load
from streamnovelty.errors import InputError, SettingsError, StateError
from tests.vectors import as_dicts, loop, stream

every_detector = pytest.mark.parametrize("kind", [LOF, LocalKNFST, NoveltyDetector])
published = pytest.mark.parametrize("kind", [LOF, LocalKNFST])
POINTS = stream("random", 400, 4)
NAMES = list(as_dicts(POINTS)[0])


def trained(kind, **parameters):
    detector = kind(**parameters)
    detector.learn_many(as_dicts(POINTS[:300]))
    return detector


@every_detector
def test_passes_rivers_checks(kind, monkeypatch):
    # River would download CreditCard. Shuttle has the same shape of rows and comes with it.
    monkeypatch.setattr(datasets, "CreditCard", datasets.Shuttle)
    assert not kind()._unit_test_skips()
    checks.check_estimator(kind())


@every_detector
def test_the_docstring_is_true(kind):
    failed, tried = doctest.testmod(sys.modules[kind.__module__])
    assert tried > failed == 0


@every_detector
def test_an_empty_or_tiny_window_gives_finite_scores(kind):
    detector = kind()
    for _ in range(3):
        assert np.isfinite([detector.score_one({"x": 1.0}), detector.score_one({"x": 9.0})]).all()
        detector.learn_one({"x": 1.0})
    assert len(detector.score_many(np.zeros((0, 1)))) == len(detector.score_learn_many([])) == 0


@every_detector
@pytest.mark.parametrize("window", [1, 2, 5, 30])
def test_the_smallest_windows_work(kind, window):
    detector = kind(window=window)
    assert np.isfinite(detector.score_learn_many(POINTS)).all()
    assert detector.n_samples == window


@every_detector
def test_a_row_scores_alike_alone_twice_and_in_any_batch(kind):
    detector, queries = trained(kind), POINTS[300:] * 3
    alone = [detector.score_one(x) for x in queries for _ in range(2)]
    assert_array_equal(alone, np.repeat(detector.score_many(queries), 2))
    assert_array_equal(alone[:6:2], detector.score_many(np.r_[queries[:3], [[1e12] * 4]])[:3])


@every_detector
def test_scoring_changes_nothing(kind):
    probed, untouched = trained(kind), trained(kind)
    for x in as_dicts(POINTS[300:]):
        probed.score_one({"new": 3.0, **x})
        probed.score_many([{"f0": 50.0}, x])
        probed.score_one(x)
        probed.learn_one(x)
        untouched.learn_one(x)
    assert pickle.dumps(probed.to_state()) == pickle.dumps(untouched.to_state())


@every_detector
@pytest.mark.parametrize(
    "wrap",
    [
        lambda X: X,
        lambda X: np.asfortranarray(X),
        lambda X: np.broadcast_to(X, X.shape),
        lambda X: X.tolist(),
        lambda X: pd.DataFrame(X, columns=NAMES),
        lambda X: pl.DataFrame(X, NAMES, orient="row"),
        lambda X: pl.DataFrame(X, NAMES, orient="row").lazy(),
    ],
)
def test_every_kind_of_batch_equals_the_loop(kind, wrap):
    assert_array_equal(kind().score_learn_many(wrap(POINTS)), loop(kind(), as_dicts(POINTS)))


@every_detector
def test_columns_are_matched_by_name(kind):
    detector, frame = trained(kind), pd.DataFrame(POINTS[300:], columns=NAMES)
    assert_array_equal(detector.score_many(frame[NAMES[::-1]]), detector.score_many(POINTS[300:]))
    assert detector.score_one(frame.iloc[0][::-1]) == detector.score_one(POINTS[300])


@every_detector
def test_the_callers_data_is_not_kept(kind):
    detector, sample, array = kind(), {}, np.zeros(4)
    for i, x in enumerate(POINTS[:300]):
        sample.update(zip(NAMES, x, strict=True))
        array[:] = x
        detector.learn_one(array if i % 2 else sample)
    assert_array_equal(detector.score_many(POINTS[300:]), trained(kind).score_many(POINTS[300:]))


@published
@pytest.mark.parametrize("bad", [np.nan, np.inf, None, "1.5", 10**400, [1.0], 1j])
def test_a_bad_value_is_named_and_changes_nothing(kind, bad):
    detector = trained(kind)
    good = as_dicts(POINTS[300:302])
    before, sample = pickle.dumps(detector.to_state()), good[0] | {"new": 1.0, "f2": bad}
    for call in (detector.learn_one, detector.score_one):
        with pytest.raises(InputError, match="'f2'"):
            call(sample)
    for batch in ([*good, sample], pd.DataFrame([*good, sample], dtype=object).drop(columns="new")):
        with pytest.raises(InputError, match="'f2'"):
            detector.learn_many(batch)
    assert pickle.dumps(detector.to_state()) == before


@every_detector
def test_an_array_of_another_width_is_refused(kind):
    detector = trained(kind)
    with pytest.raises(InputError, match="'f3' is missing"):
        detector.learn_one(np.ones(3))
    with pytest.raises(InputError, match="expected 4 features and got 5"):
        detector.score_many(np.ones((2, 5)))
    assert detector.n_samples == 300


@published
def test_an_absent_key_is_zero(kind):
    sparse, dense = kind(), kind()
    points = np.where(POINTS > 0, POINTS, 0)
    points[:200, 3] = 0
    samples = [{name: value for name, value in x.items() if value} for x in as_dicts(points)]
    assert loop(sparse, samples) == pytest.approx(loop(dense, points), rel=1e-6, abs=1e-6)


@every_detector
@pytest.mark.parametrize("window", [100, None, timedelta(seconds=150)])
@pytest.mark.parametrize("learnt", [0, 5, 300])
def test_copies_go_on_as_the_original_does(kind, window, learnt, tmp_path):
    points, labels, times = stream("tied", 500), list("aab") * 200, np.arange(500)
    detector = kind(window=window)
    detector.learn_many(points[:learnt], labels[:learnt], times[:learnt])
    detector.save(tmp_path / "model")
    copies = [
        load(tmp_path / "model"),
        pickle.loads(pickle.dumps(detector)),
        copy.deepcopy(detector),
    ]
    rest = points[learnt:], labels[learnt:500], times[learnt:]
    expected = detector.score_learn_many(*rest)
    for other in copies:
        assert repr(other) == repr(detector)
        assert_array_equal(other.score_learn_many(*rest), expected)
    assert detector.clone().n_samples == 0


@every_detector
def test_a_pickle_of_an_earlier_release_says_what_to_do(kind, monkeypatch):
    monkeypatch.setattr(kind, "__getstate__", lambda self: {"window": self.window})
    with pytest.raises(StateError, match="earlier release"):
        pickle.loads(pickle.dumps(kind()))


def test_a_saved_model_can_be_given_a_kernel_of_the_users():
    """The way to bring over a model that only pickle could hold."""

    def kernel(a, b):
        return float(np.exp(-((a - b) ** 2).sum()))

    plain, own = LocalKNFST(5), LocalKNFST(5, kernel=kernel)
    plain.learn_many(POINTS[:30])
    own.learn_many(POINTS[:30])
    state = plain.to_state()
    state["parameters"]["kernel"] = kernel
    assert LocalKNFST.from_state(state).score_one(POINTS[30]) == own.score_one(POINTS[30])


def test_built_in_local_models_are_saved_and_code_is_not(tmp_path):
    LocalKNFST(one_class=GPVariance(0.5)).save(tmp_path / "model")
    with pytest.raises(StateError, match="kernel is your own code"):
        LocalKNFST(kernel=np.dot).save(tmp_path / "model")
    assert load(tmp_path / "model").one_class == GPVariance(0.5)


def test_a_damaged_file_is_refused(tmp_path):
    trained(LOF).save(tmp_path / "model")
    data = bytearray((tmp_path / "model").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "model").write_bytes(data)
    with pytest.raises(StateError, match="damaged"):
        load(tmp_path / "model")


@every_detector
@pytest.mark.parametrize("parameters", [{"window": 0}, {"window": 1.5}, {"index": "fast"}])
def test_bad_parameters_are_named(kind, parameters):
    with pytest.raises(SettingsError, match=next(iter(parameters))):
        kind(**parameters)


@every_detector
def test_a_time_window_asks_for_times(kind):
    with pytest.raises(InputError, match="pass t="):
        kind(window=timedelta(hours=1)).learn_one({"x": 1.0})
