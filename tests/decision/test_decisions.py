"""What is called novel, over seeds, widths and ages of the stream."""

import numpy as np
import pytest
from scipy.signal import lfilter

from streamnovelty import NoveltyDetector
from streamnovelty.monitor.incidents import CALM_RECORDS

WIDTHS = pytest.mark.parametrize("width", [1, 3, 10])
AGES = pytest.mark.parametrize("age", [300, 1500])


def noise(count, width, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width))


def trained(points, **parameters):
    detector = NoveltyDetector(**parameters)
    detector.learn_many(points)
    return detector


def novel_rows(points):
    found = NoveltyDetector().assess_learn_many(points)
    return np.flatnonzero([assessment.novel for assessment in found])


def novel_share(detector, points):
    return np.mean([assessment.novel for assessment in detector.assess_many(points)])


@WIDTHS
@AGES
def test_a_fault_is_novel_five_times(width, age):
    faults = age + 150 * np.arange(5)
    for seed in range(3):
        points = noise(age + 601, width, seed)
        points[faults, 0] = 8
        assert set(faults) <= set(novel_rows(points))


CHANGES = {
    "step": lambda steps: 10 + 0 * steps,
    "huge step": lambda steps: 1e4 + 0 * steps,
    "step and drift": lambda steps: 10 + 0.05 * steps,
    "ramp": lambda steps: 0.3 * steps,
}


@WIDTHS
@AGES
@pytest.mark.parametrize("change", CHANGES)
def test_a_lasting_change_is_one_incident_that_closes(change, width, age):
    points = noise(age + 500, width)
    by_chance = np.flatnonzero(NoveltyDetector().score_learn_many(points) > 2)
    points[age:, 0] += CHANGES[change](np.arange(500))
    rows = np.setdiff1d(novel_rows(points), by_chance) - age
    rows = rows[rows >= 0]
    assert rows[0] < 40
    assert np.diff(rows).max(initial=0) <= CALM_RECORDS
    assert rows[-1] < 500 - CALM_RECORDS


@WIDTHS
@AGES
@pytest.mark.parametrize("slack", [0, 0.05])
def test_a_pair_broken_inside_its_ranges_is_novel_and_blamed(width, age, slack):
    points = noise(age, width + 1)
    points[:, 1] = 2 * (points[:, 0] + slack * points[:, 1])
    detector, query = trained(points), np.r_[1.0, -2.0, np.zeros(width - 1)]
    assert detector.assess_one(query).novel
    blame = detector.explain_one(query).features[0]
    assert blame.expected == pytest.approx({"0": -1, "1": 2}[blame.name], abs=0.4)


@pytest.mark.parametrize("odd", range(3))
def test_of_three_that_agree_the_odd_one_is_blamed(odd):
    points, query = noise(1000, 1) + 0.02 * noise(1000, 3, 1), np.full(3, 1.5)
    query[odd] = 0
    blame = trained(points).explain_one(query).features[0]
    assert (blame.name, blame.expected) == (str(odd), pytest.approx(1.5, abs=0.3))


@WIDTHS
def test_a_regular_rare_mode_does_not_hide_a_new_fault(width):
    points, faults = noise(1500, width), noise(20, width, 1)
    points[::50, 0] += 30
    faults[:, -1] = -12
    detector = trained(points)
    assert novel_share(detector, faults) == 1
    assert not detector.assess_one(points[-50]).novel


@pytest.mark.parametrize("width", [1, 5])
def test_a_setpoint_with_jitter_and_rare_steps_stays_in_budget(width):
    rng, shape = np.random.default_rng(0), (20_000, width)
    points = rng.choice([0, -0.5, 0.5, 1], shape, p=[0.95, 0.02, 0.02, 0.01])
    assert len(novel_rows(points + rng.normal(0, 1e-3, shape))) <= 30


def regimes(count, spreads, seed):
    regime = np.arange(count)[:, None] * len(spreads) // count
    return noise(count, 3, seed) * np.array(spreads)[regime] + 20 * regime


@pytest.mark.parametrize("spreads", [(3, 0.3), (3, 1, 0.3), (0.3, 1, 3), (1,) * 6], ids=str)
def test_a_frozen_detector_is_calibrated_on_a_sorted_reference(spreads):
    detector = trained(regimes(1800, spreads, 0), window=None)
    detector.freeze()
    assert novel_share(detector, regimes(3000, spreads, 1)) < 0.004
    assert detector.assess_one(np.array([0.0, 0.0, -8 * max(spreads)])).novel
    assert NoveltyDetector.from_state(detector.to_state()).frozen


def test_a_frozen_detector_is_calibrated_on_a_slow_signal():
    points = lfilter([1], [1, -0.95], noise(6000, 10), axis=0)
    detector = trained(points[:1000])
    before = novel_share(detector, points[1000:])
    detector.freeze()
    assert novel_share(detector, points[1000:]) < min(0.01, before)


@WIDTHS
def test_freezing_leaves_a_sound_calibration_alone(width):
    detector, queries = trained(noise(1000, width)), 2 * noise(50, width, 1)
    before = detector.score_many(queries)
    detector.freeze()
    np.testing.assert_array_equal(detector.score_many(queries), before)
