"""`NoveltyDetector(timeseries=True)`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamnovelty import NoveltyDetector
from tests.novelty.streams import incidents, random, replay

DAY = 96
TIMES = 1_700_006_400 + 900.0 * np.arange(14 * DAY)


def office_hours():
    busy = (np.arange(len(TIMES)) % DAY // 4 - 9) % 24 < 8
    return (20 + 60 * busy + random().normal(size=len(TIMES)))[:, None]


def trained(rows, timeseries=True):
    detector = NoveltyDetector(timeseries=timeseries)
    detector.learn_many([{"load": value} for value in office_hours()[:rows, 0]], t=TIMES[:rows])
    return detector


def novelties(values):
    found = NoveltyDetector(timeseries=True).assess_learn_many(values)
    return np.array([assessment.novel for assessment in found])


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
    values = random().normal(size=(3000, 1))
    values[2500:] += 2
    found = NoveltyDetector(timeseries=True).assess_learn_many(values)
    assert any(assessment.novel for assessment in found[2500:2530])


@pytest.mark.parametrize(("at", "length"), [(100, 1), (2000, 1), (2000, 5)])
def test_a_glitch_hides_neither_a_later_spike_nor_a_small_shift(at, length):
    values = random().normal(size=(at + 840, 1))
    values[at : at + length], values[at + 300] = 1e9, 9
    values[at + 800 :] += 3
    novel = novelties(values)
    assert novel[[at, at + 300]].all()
    assert novel[at + 800 :].any()


@pytest.mark.parametrize("glitch", [slice(1), slice(4), slice(2, 3), slice(20, 24)], ids=str)
def test_an_early_glitch_blinds_nothing(glitch):
    values = random().normal(size=(1040, 1))
    values[: glitch.start or 0], values[glitch], values[700] = 0, 1e6, 9
    values[1000:] += 3
    novel = novelties(values)
    assert novel[700]
    assert novel[1000:].any()


@pytest.mark.parametrize("noise", [0, 1])
def test_a_lone_spike_has_no_echo(noise):
    values = noise * random().normal(size=(1600, 1))
    values[1500] = 100
    assert np.flatnonzero(novelties(values)[1500:]).tolist() == [0]


@pytest.mark.parametrize("start", [1506, 1512, 1531])
@pytest.mark.parametrize("fault", ["flat", "phase"])
def test_a_broken_cycle_is_an_incident_without_timestamps(fault, start):
    steps = np.arange(start + 300)
    steps[start:] = start if fault == "flat" else steps[start:] + 25
    values = random().normal(np.sin(2 * np.pi * steps / 50), 0.05)
    found = replay(values[:, None], times=[None] * len(values), timeseries=True)
    assert [each.first >= start for each in incidents(found)] == [True]


def test_false_alarms_stay_near_the_budget_on_heavy_tails():
    assert 20 <= novelties(random().standard_t(3, (40_000, 1))).sum() <= 100


def test_repeated_backward_and_missing_times_do_no_harm():
    times = TIMES.astype(object)
    times[700:703], times[800], times[900] = times[699], times[800] - 7200, None
    values = random().normal(size=(len(TIMES), 1))
    found = NoveltyDetector(timeseries=True).assess_learn_many(values, t=times)
    assert not any(assessment.novel for assessment in found[695:950])


def test_score_many_takes_each_row_as_the_next():
    detector, rows = trained(500), [{"load": value} for value in (20.0, 90.0, 20.0)]
    scores = detector.score_many(rows, t=[TIMES[500]] * 3)
    assert_array_equal(scores, [detector.score_one(row, t=TIMES[500]) for row in rows])


def test_a_frozen_detector_still_advances_its_history():
    detector, high = trained(500), {"load": 23.0}
    detector.freeze()
    before = detector.assess_one(high).evidence
    for _ in range(20):
        detector.learn_one(high)
    assert detector.n_samples == 500
    assert detector.assess_one(high).evidence > before
