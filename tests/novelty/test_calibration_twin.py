"""Calibration against its naive twin."""

import numpy as np
import pytest
from scipy.signal import lfilter

from streamnovelty.novelty import calibration
from streamnovelty.novelty.calibration import Calibration
from streamnovelty.novelty.members import BY_CLASS, MEMBERS, SUM
from streamnovelty.novelty.parameters import PLAIN
from tests.compiled import exposed
from tests.naive import calibration as naive

surprise, combine, surprise_of_sum = map(
    exposed, (calibration.surprise, calibration.combine, calibration.surprise_of_sum)
)


def histories(count):
    noise = np.random.default_rng(count).normal(size=(5, count))
    gappy = np.where(noise[4] > 0, noise[0], np.nan)
    kinds = noise[0], lfilter([1], [1, -0.9], noise[1]), noise[2].round(), np.exp(noise[3])
    return np.resize(np.array([*kinds, np.ones(count), gappy], np.float32), (MEMBERS, count))


@pytest.mark.parametrize("count", [0, 11, 12, 48, 500, 6000])
def test_surprises_equal_the_twins_and_never_fall(count):
    history = histories(count)
    fitted = Calibration.fit(history, False)
    for member, own in enumerate(history):
        values = np.sort(np.r_[np.sort(own)[-20:], own[:10], -9, 1.001, 3, 5, 9, 200, np.nan])
        values = values.astype(np.float32)
        found = np.array([surprise(fitted, member, v, PLAIN.least_spread) for v in values])
        expected = [naive.surprise(own, value, PLAIN.least_spread) for value in values]
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-9)
        assert (np.diff(found[~np.isnan(values)]) >= 0).all()


@pytest.mark.parametrize("count", [100, 3000])
def test_run_lengths_equal_the_twins(count):
    history = histories(count)
    fitted = Calibration.fit(history, False)
    assert fitted.tails["run_length"] == pytest.approx(list(map(naive.run_length, history)))


@pytest.mark.parametrize(("serial", "run"), [(0.0, 0), (0.4, 1), (1.0, 9)])
def test_the_members_combine_as_the_twins_do(serial, run):
    rng = np.random.default_rng(0)
    history = lfilter([1], [1, -0.5], rng.normal(size=(MEMBERS, 900))).astype(np.float32) / 10
    fitted = Calibration.fit(history, False)
    for raw in rng.normal(0.1, 0.3, (50, MEMBERS)).astype(np.float32):
        expected = naive.combined(history[:BY_CLASS], raw[:BY_CLASS], serial, run, PLAIN)
        found = combine(fitted, raw, serial, run, PLAIN)
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-6)
        expected = naive.surprise_of_sum(history[SUM], raw[SUM])
        assert surprise_of_sum(fitted, raw[SUM]) == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_scores_that_each_come_eight_times_have_that_run_length():
    history = np.random.default_rng(0).normal(size=(MEMBERS, 3000)).astype(np.float32)
    fitted = Calibration.fit(history.repeat(8, axis=1), False)
    assert fitted.tails["run_length"] == pytest.approx(8, rel=0.1)
