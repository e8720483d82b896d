"""Which faults open an incident, how long it stays open, and how it ends."""

from datetime import timedelta

import numpy as np
import pytest
from scipy.signal import lfilter

from streamnovelty import NoveltyDetector
from streamnovelty.errors import SettingsError
from tests.novelty.streams import (
    DAY,
    MODES,
    SEEDS,
    incidents,
    noise,
    opened_within,
    random,
    records_of,
    replay,
)


@SEEDS
@MODES
@pytest.mark.parametrize("start", [700, 3 * DAY])
def test_a_long_stop_is_one_incident_that_closes_on_the_return(seed, timeseries, start):
    pressure = random(seed).normal(4, 0.05, start + 2400)
    pressure[start : start + 600] = 0
    found = replay(records_of(pressure=pressure), timeseries=timeseries)
    (stop,) = opened_within(found, start, 700)
    assert (stop.first, stop.ending) == (start, "calm")
    assert 600 <= stop.stop - start < 640
    assert all(each.novel for each in found[start : start + 600])
    assert stop.features[0].expected == pytest.approx(4, abs=0.2)


@SEEDS
@MODES
@pytest.mark.parametrize("later", [400, DAY])
def test_a_stop_does_not_hide_the_next(seed, timeseries, later):
    pressure, starts = random(seed).normal(4, 0.05, 5000), [3000, 3000 + later]
    for start in starts:
        pressure[start : start + 60] = 0
    found = replay(records_of(pressure=pressure), timeseries=timeseries)
    assert all(opened_within(found, start, 1) for start in starts)


@SEEDS
@MODES
def test_a_huge_burst_does_not_hide_small_ones(seed, timeseries):
    latency, bursts = random(seed).normal(100, 4, 2600), {2000: 50, 2080: 2, 2390: 2}
    for start, factor in bursts.items():
        latency[start : start + 10] *= factor
    found = replay(records_of(latency=latency), timeseries=timeseries)
    assert all(opened_within(found, start, 1) for start in bursts)


@SEEDS
def test_a_slow_climb_out_of_a_daily_swing_is_caught(seed):
    minutes, (heat, vibration) = np.arange(2 * DAY + 480), noise(2 * DAY + 480, 2, seed).T
    heat = 20 + 3 * np.sin(2 * np.pi * minutes / DAY) + heat / 2 + (minutes - 2 * DAY).clip(0) / 60
    found = replay(records_of(heat=heat, vibration=vibration))
    assert opened_within(found, 2 * DAY, 480)[0].features[0].name == "heat"


@SEEDS
def test_an_early_leap_of_a_quiet_field_among_noisy_ones_alerts(seed):
    for host in range(5):
        points = np.c_[noise(120, 20, 10 * seed + host), np.zeros(120)]
        points[100, 20] = 5000
        found = replay(points)
        assert found[100].in_incident
        assert found[100].explanation.features[0].name == "20"


@SEEDS
@pytest.mark.parametrize("width", [1, 8])
def test_a_faint_lasting_shift_opens_an_incident_and_is_explained(seed, width):
    points = noise(2100, width, seed)
    points[1500:1900, -1] += 1.5
    (shift,) = opened_within(replay(points), 1500, 500)
    assert shift.first < 1600
    assert (1900 < shift.stop < 2000, shift.ending) == (True, "calm")
    assert shift.features[0].name == str(width - 1)


@SEEDS
def test_ordinary_values_that_become_more_common_open_none(seed):
    points = noise(4000, 1, seed)
    points[2500::25] = 0.8 + points[2500::25] / 100
    assert not incidents(replay(points), 2500)


@SEEDS
def test_a_single_heavy_tailed_field_is_quiet(seed):
    assert len(incidents(replay(np.exp(noise(30_000, 1, seed)), step=1))) <= 3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("age", [100, 200])
def test_a_young_model_reports_a_lasting_change_of_category(seed, age):
    modes = np.where(np.arange(age + 300) < age, "auto", "manual")
    found = replay(records_of(mode=modes, load=random(seed).normal(size=len(modes))))
    assert opened_within(found, age, 50)


@SEEDS
def test_more_noise_opens_an_incident(seed):
    points = noise(1700, 3, seed)
    points[1500:] *= 2
    assert opened_within(replay(points), 1500, 100)


@SEEDS
def test_a_lone_mild_record_opens_none_and_a_gross_one_does_at_once(seed):
    detector = NoveltyDetector()
    detector.learn_many(noise(3000, 3, seed))
    mild, gross = detector.assess_many(np.array([[4.0, 0, 0], [12.0, 0, 0]]))
    assert mild.p_value < 0.02
    assert (mild.in_incident, gross.in_incident) == (False, True)


@SEEDS
def test_a_fault_that_comes_and_goes_is_few_incidents(seed):
    points = noise(3500, 3, seed)
    points[1500::12, 0] += 15
    found = replay(points)
    assert len(incidents(found, 1500)) <= 3
    assert all(each.novel for each in found[1500::12])


@SEEDS
def test_an_incident_closes_although_a_healthy_field_has_drifted_meanwhile(seed):
    points = noise(2400, 3, seed)
    points[:, 1] = points[:, 1] / 10 + np.arange(2400) / 200
    points[1200:1700, 0] += 20
    stop = opened_within(replay(points), 1200, 1)[0]
    assert (1700 <= stop.stop < 1800, stop.ending) == (True, "calm")


@SEEDS
@pytest.mark.parametrize(
    ("adapt_after", "records"), [(None, 1000), (200, 200), (timedelta(hours=5), 300)]
)
@pytest.mark.parametrize("change", [lambda x: x + 25, lambda x: x + 2.5, lambda x: 10 * x])
def test_a_lasting_change_is_adopted_and_reported(seed, adapt_after, records, change):
    points = noise(3600, 2, seed)
    points[1500:, 0] = change(points[1500:, 0])
    points[3500, 1] = 50
    found = replay(points, adapt_after=adapt_after)
    lasting, *later = incidents(found, 1500)
    assert lasting.ending == "adapted"
    assert 0.9 * records <= lasting.stop - 1500 < 1.2 * records + 64
    assert len(later) <= 2
    assert opened_within(found, 3500, 1)


def test_a_recurring_change_is_adopted_once_there_is_enough_of_it():
    points, starts = noise(4500, 2), range(1500, 4500, 400)
    for start in starts:
        points[start : start + 80, 0] += 25
    found = replay(points, adapt_after=230)
    endings = [each.ending for start in starts for each in opened_within(found, start, 80)]
    assert endings == ["calm", "calm", "adapted"]


def test_a_change_is_never_adopted_on_request():
    points = noise(5000, 2)
    points[1000:, 0] += 25
    found = replay(points, adapt_after="never")
    assert all(each.novel and each.in_incident for each in found[1000:])


def test_durations_fall_back_on_counts_without_times():
    points, hour = noise(3000, 2), timedelta(hours=1)
    points[1500:, 0] += 25
    found = NoveltyDetector(false_alarm_every=hour, adapt_after=hour).assess_learn_many(points)
    assert found == NoveltyDetector().assess_learn_many(points)


@pytest.mark.parametrize("every", [500, timedelta(minutes=500)])
def test_false_incidents_keep_to_their_budget(every):
    assert 15 <= len(incidents(replay(noise(25_000, 3), false_alarm_every=every))) <= 75


@SEEDS
def test_healthy_machines_are_quiet_from_their_first_day(seed):
    total = 0
    for host in range(5):
        day = np.sin(2 * np.pi * np.arange(3000) / DAY + host)[:, None]
        wander = lfilter([0.44], [1, -0.9], noise(3000, 3, 5 * seed + host), axis=0)
        total += len(incidents(replay(day * [3, 1, 0] + wander / 2)))
    assert total <= 3


def test_no_alerting_setting_changes_what_is_learnt():
    points = noise(3000, 3)
    points[1500:1600, 0] += 3
    strict, loose = NoveltyDetector(), NoveltyDetector(alert_rate=0.1, false_alarm_every=50)
    np.testing.assert_array_equal(strict.score_learn_many(points), loose.score_learn_many(points))


def test_a_frozen_detector_still_adds_up_evidence():
    detector = NoveltyDetector()
    detector.learn_many(noise(1500, 3))
    detector.freeze()
    found = detector.assess_learn_many(noise(1500, 3, 1) + np.array([2, 0, 0]))
    assert all(each.in_incident for each in found[100:])
    detector.restart()
    assert not detector.assess_one(np.zeros(3)).in_incident


@pytest.mark.parametrize("name", ["false_alarm_every", "adapt_after"])
@pytest.mark.parametrize("value", [-1, 1.5, True, "often", timedelta(0)])
def test_bad_spans_are_named(name, value):
    with pytest.raises(SettingsError, match=name):
        NoveltyDetector(**{name: value})


def test_a_wrong_first_time_does_not_loosen_the_budget():
    times = 1.7e9 + np.arange(5000.0)
    times[:9] = 0
    assert len(incidents(replay(noise(5000, 2), times=times))) <= 1


def test_a_restart_leaves_nothing_of_the_stream_before():
    detector, points = (
        NoveltyDetector(timeseries=True),
        lfilter([1], [1, -0.9], noise(1700, 2), axis=0),
    )
    detector.learn_many(points[:1500])
    detector.freeze()
    detector.learn_many(points[1500:1600] + 60)
    detector.restart()
    assert not any(each.in_incident for each in detector.assess_learn_many(points[:50]))
