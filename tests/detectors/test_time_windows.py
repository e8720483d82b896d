"""A window that is a duration keeps its size under wrong stamps, and follows right ones."""

from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamnovelty import LOF, LocalKNFST, NoveltyDetector, storage
from streamnovelty.neighbors.clock import UNDATED, Clock
from tests.novelty.streams import MIDNIGHT, noise, random

HOUR, YEAR = 3600, 31_536_000
COUNT, FROM = 16_000, 4000


def each_second():
    return MIDNIGHT + np.arange(COUNT, dtype=float)


def shifted(rows, seconds):
    times = each_second()
    times[rows] += seconds
    return times


def stuck(rows, at):
    times = each_second()
    times[rows] = MIDNIGHT + at
    return times


def sizes(times, duration=HOUR):
    """The size of the window after each record, by the clock alone."""
    readings = np.array(list(map(Clock(duration).advance, times)))
    dated = np.flatnonzero(readings != UNDATED)
    assert (np.diff(readings[dated]) > -1e-5).all()
    ages = np.append(readings[dated], np.inf)[np.searchsorted(dated, range(len(times)))]
    now = np.maximum.accumulate(readings)
    return np.arange(1, len(times) + 1) - np.searchsorted(ages, now - duration, side="right")


FAULTS = {
    "one years ahead": shifted(FROM, 5 * YEAR),
    "every twentieth an hour ahead": shifted(slice(7, None, 20), HOUR),
    "stuck": stuck(slice(FROM, None), FROM),
    "the first years ahead": shifted(0, 5 * YEAR),
    "seven years ahead": shifted(slice(FROM, FROM + 7), 5 * YEAR),
    "one in twenty half an hour ahead": shifted(random().random(COUNT) < 0.05, HOUR / 2),
    "a second host a day ahead": shifted(slice(1, None, 2), 24 * HOUR),
    "one years behind": shifted(FROM, -5 * YEAR),
    "set back for good": shifted(slice(FROM, None), -3 * HOUR),
    "set back an hour": shifted(slice(FROM, None), 10 - HOUR),
    "years behind for a while": shifted(slice(FROM, FROM + 100), -20 * YEAR),
    "stuck years behind for a while": stuck(slice(FROM, 9000), -20 * YEAR),
    "stuck for a while": stuck(slice(FROM, 9000), FROM),
    "stuck early": stuck(slice(100, None), 100),
    "stuck, but for some far ahead": stuck((np.arange(COUNT) % 20 > 0) * range(COUNT) > FROM, 0),
    "missing": shifted(slice(FROM, None), np.nan),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_stamps_leave_the_window_its_size(fault):
    found = sizes(FAULTS[fault])[FROM - 1 :]
    assert 0.92 * HOUR < found.min() <= found.max() < 1.08 * HOUR


@pytest.mark.parametrize("fault", list(FAULTS)[:3])
@pytest.mark.parametrize("kind", [LOF, LocalKNFST, NoveltyDetector])
def test_so_they_do_in_each_detector(kind, fault):
    detector, points = kind(window=timedelta(hours=1)), noise(9000, 2)
    for start in range(0, len(points), 500):
        detector.learn_many(points[start : start + 500], t=FAULTS[fault][start : start + 500])
        # Witnesses, half of the last 1,000 records, join the window late and so leave it late.
        waiting = 500 * isinstance(detector, NoveltyDetector)
        assert start < HOUR or 0.95 * HOUR < detector.n_samples < 1.1 * HOUR + waiting


def test_stamps_that_never_move_leave_it_bounded():
    found = sizes(np.zeros(30_000))
    assert found.max() <= 10_001
    assert found[-1] == pytest.approx(5000, abs=1)


@pytest.mark.parametrize(
    "times",
    [
        random().exponential(1, COUNT).cumsum(),
        np.arange(COUNT) // 1000 * 600,
        np.arange(COUNT) // 50 * 60 + np.arange(COUNT) % 50 / 1024,
        np.arange(300) * 600,
        np.arange(300) * 2 * HOUR,
        np.r_[np.arange(5000), 5000 + np.arange(5000) / 100, 5050 + np.arange(5000)],
    ],
    ids=["irregular", "coarse", "bursts", "sparse", "sparser than the window", "a flood"],
)
def test_right_stamps_give_exactly_the_last_hour(times):
    expected = np.arange(1, len(times) + 1) - np.searchsorted(times, times - HOUR, side="right")
    assert_array_equal(sizes(times)[-len(times) // 2 :], expected[-len(times) // 2 :])


@pytest.mark.parametrize("gap", [HOUR // 2, 2 * HOUR, 5 * YEAR])
@pytest.mark.parametrize("stragglers", [slice(0), slice(FROM + 2, None, 4)])
def test_a_real_gap_expires_old_records(gap, stragglers):
    times = shifted(slice(FROM, None), gap)
    times[stragglers] = MIDNIGHT + FROM - 1
    assert sizes(times)[FROM + 199] == pytest.approx(max(HOUR - gap, 200), abs=16)


@pytest.mark.parametrize("kind", [LOF, LocalKNFST, NoveltyDetector])
def test_a_real_gap_does_so_in_each_detector_however_it_is_batched_and_saved(kind):
    points, times = noise(1400, 2), np.r_[:1000, 9000:9400]
    whole, pieced = kind(window=timedelta(hours=1)), kind(window=timedelta(hours=1))
    expected, found = whole.score_learn_many(points, t=times), []
    for rows in np.split(np.arange(1400), range(999, 1010)):
        found.append(pieced.score_learn_many(points[rows], t=times[rows]))
        pieced = kind.from_state(storage.loads(storage.dumps(pieced.to_state())))
    assert_array_equal(np.concatenate(found), expected)
    assert whole.n_samples == pytest.approx(400, abs=20 * (kind is NoveltyDetector))
