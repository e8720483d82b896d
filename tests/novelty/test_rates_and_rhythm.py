"""Fields that only rise, and fields that keep the hours."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from tests.novelty.streams import (
    DAY,
    MIDNIGHT,
    MODES,
    SEEDS,
    incidents,
    opened_within,
    random,
    records_of,
    replay,
)


@SEEDS
@MODES
@pytest.mark.parametrize("rate", [0.2, 5])
def test_a_total_that_rises_faster_alerts(seed, timeseries, rate):
    rng = random(seed)
    total = rng.poisson(np.where(np.arange(2100) < 2000, rate, 20 * rate)).cumsum()
    found = replay(
        records_of(load=rng.normal(size=2100), errors_total=total), timeseries=timeseries
    )
    assert opened_within(found, 2000, 20)[0].features[0].name == "errors_total"
    assert len(incidents(found[:2000], 300)) <= 1


@SEEDS
@pytest.mark.parametrize("factor", [1000, 0])
@pytest.mark.parametrize("steady", [False, True])
def test_a_growing_gauge_that_leaps_or_falls_alerts(seed, factor, steady):
    rng = random(seed)
    used = 50_000 + (np.full(1600, 3) if steady else rng.integers(0, 5, 1600)).cumsum()
    before, used[1500:] = used[1499], factor * used[1500:]
    found = replay(records_of(load=rng.normal(size=1600), disk_used_mb=used))
    feature = opened_within(found, 1500, 1)[0].features[0]
    assert (feature.name, feature.value) == ("disk_used_mb", used[1500])
    assert feature.expected == pytest.approx(before, abs=10)


@SEEDS
def test_a_gap_in_a_total_is_no_leap(seed):
    total = random(seed).poisson(50, 2400).cumsum().astype(float)
    total[1200:1230] = np.nan
    kept = np.r_[:1600, 1900:2400]
    found = replay(records_of(load=0 * kept, sent=total[kept]), times=MIDNIGHT + 60 * kept)
    assert not any(found[row].novel for row in (1230, 1600))


@SEEDS
def test_a_daily_batch_is_learnt_and_alerts_at_another_hour(seed):
    day = 288
    counts = random(seed).poisson(5, 9 * day)
    counts[96::day] = counts[8 * day + 24] = 200
    found = replay(records_of(jobs=counts), 300, timeseries=True)
    assert not any(each.in_incident for each in found[3 * day + 96 :: day])
    assert opened_within(found, 8 * day + 24, 1)
    assert np.mean([each.in_incident for each in found[3 * day :]]) < 0.1


@SEEDS
def test_rhythm_follows_the_written_hour(seed):
    start, change, day = datetime(2024, 3, 18, tzinfo=UTC), 13, 288
    zones = [timezone(timedelta(hours=1 + (i >= change * day))) for i in range(17 * day)]
    times = [(start + timedelta(minutes=5 * i)).astimezone(zone) for i, zone in enumerate(zones)]
    load = random(seed).normal([80 if 8 <= time.hour < 18 else 20 for time in times], 2)
    found = replay(records_of(load=load), times=[t.isoformat() for t in times], timeseries=True)
    assert sum(each.in_incident for each in found[change * day :]) < 30


@SEEDS
def test_weekends_are_learnt(seed):
    hours = np.arange(5 * 168)
    busy = (hours % 24 >= 8) & (hours % 24 < 18) & (hours % 168 < 120)
    load, saturday_noon = random(seed).normal(20 + 60 * busy, 2), 4 * 168 + 5 * 24 + 12
    load[saturday_noon] = 80
    found = replay(records_of(load=load), 3600, timeseries=True)
    assert sum(each.novel for each in found[3 * 168 : saturday_noon]) <= 4
    assert found[saturday_noon].explanation.features[0].expected == pytest.approx(20, abs=10)


@SEEDS
def test_gaps_in_a_series_do_no_harm(seed):
    minutes = np.arange(0, 12 * DAY, 5)
    minutes = minutes[(minutes < 7.2 * DAY) | (minutes > 9.7 * DAY)]
    load = random(seed).normal(50 + 30 * np.sin(2 * np.pi * minutes / DAY), 2)
    found = replay(records_of(load=load), times=MIDNIGHT + 60 * minutes, timeseries=True)
    assert sum(each.in_incident for each in found[7 * 288 :]) < 30


@pytest.mark.parametrize("start", [0, 2_500_000_000])
def test_a_total_of_any_size_is_watched(start):
    total = start + random().poisson(np.where(np.arange(1010) < 1000, 100, 5000)).cumsum()
    assert opened_within(replay(records_of(bytes_sent=total)), 1000, 1)


def test_a_steady_total_may_skip_a_step_but_not_stall():
    steps = np.full(1100, 60)
    steps[900], steps[1000:] = 120, 0
    found = replay(records_of(load=random().normal(size=1100), uptime=5000 + steps.cumsum()))
    assert not found[900].in_incident
    assert opened_within(found, 1000, 10)


def test_a_field_that_runs_away_is_not_taken_for_a_total():
    queue = random().integers(5, size=3000) + 3 * (np.arange(3000) - 2000).clip(0)
    queue[2000:] = np.maximum.accumulate(queue[2000:])
    found = replay(records_of(queue=queue), adapt_after="never")
    assert all(each.in_incident for each in found[2020:])
