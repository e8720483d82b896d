"""`NoveltyDetector(timeseries=True)`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamnovelty import NoveltyDetector

DAY = 96
TIMES = 1_700_006_400 + 900.0 * np.arange(14 * DAY)


def office_hours():
    busy = (np.arange(len(TIMES)) % DAY // 4 - 9) % 24 < 8
    return (20 + 60 * busy + np.random.default_rng(0).normal(size=len(TIMES)))[:, None]


def trained(rows, timeseries=True):
    detector = NoveltyDetector(timeseries=timeseries)
    detector.learn_many([{"load": value} for value in office_hours()[:rows, 0]], t=TIMES[:rows])
    return detector


def test_the_default_window_is_longer_and_a_stated_one_is_kept():
    windows = [NoveltyDetector(timeseries=True, **given).window for given in ({}, {"window": 1000})]
    assert (NoveltyDetector().window, *windows) == (1000, 5000, 1000)


def test_a_usual_value_at_the_wrong_hour_is_novel_and_explained():
    morning = 13 * DAY + 9 * 4
    quiet, time = {"load": 20.0}, TIMES[morning]
    assert not trained(morning, timeseries=False).assess_one(quiet).novel
    detector = trained(morning)
    assert detector.assess_one(quiet, t=time).novel
    assert not detector.assess_one({"load": 80.0}, t=time).novel
    assert detector.explain_one(quiet, t=time).features[0].expected == pytest.approx(80, abs=5)


def test_a_small_lasting_shift_shows_in_the_averages():
    values = np.random.default_rng(0).normal(size=(3000, 1))
    values[2500:] += 2
    found = NoveltyDetector(timeseries=True).assess_learn_many(values)
    assert any(assessment.novel for assessment in found[2500:2530])


def test_a_glitch_does_not_hide_a_later_spike():
    values = np.random.default_rng(0).normal(size=(2400, 1))
    values[2000], values[2300] = 1e9, 9
    found = NoveltyDetector(timeseries=True).assess_learn_many(values)
    assert found[2000].novel
    assert found[2300].novel


def test_repeated_backward_and_missing_times_do_no_harm():
    times = TIMES.astype(object)
    times[700:703], times[800], times[900] = times[699], times[800] - 7200, None
    values = np.random.default_rng(0).normal(size=(len(TIMES), 1))
    found = NoveltyDetector(timeseries=True).assess_learn_many(values, t=times)
    assert not any(assessment.novel for assessment in found[695:950])


def test_score_many_takes_each_row_as_the_next():
    detector, rows = trained(500), [{"load": value} for value in (20.0, 90.0, 20.0)]
    scores = detector.score_many(rows, t=[TIMES[500]] * 3)
    assert_array_equal(scores, [detector.score_one(row, t=TIMES[500]) for row in rows])


def test_a_frozen_detector_still_advances_its_history():
    detector, high = trained(500), {"load": 150.0}
    detector.freeze()
    before = detector.score_one(high)
    for _ in range(20):
        detector.learn_one(high)
    assert detector.n_samples == 500
    assert detector.score_one(high) > before
