"""What is called novel, over seeds, widths and ages of the stream."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from streamnovelty import NoveltyDetector
from tests.novelty.streams import SEEDS, incidents, noise, random, records_of, replay, trained

WIDTHS = pytest.mark.parametrize("width", [1, 3, 10])
AGES = pytest.mark.parametrize("age", [300, 1500])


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
def test_a_lasting_change_is_one_incident_that_stays_open(change, width, age):
    points = noise(age + 500, width)
    points[age:, 0] += CHANGES[change](np.arange(500))
    assert all(found.in_incident for found in replay(points)[age + 100 :])


@SEEDS
def test_a_local_outlier_is_novel(seed):
    points = noise(2000, 2, seed)
    points = np.where(np.arange(2000)[:, None] % 2, 10 + 2 * points, 0.02 * points)
    found = trained(points).assess_one(np.array([0.3, 0.3]))
    assert found.lof > 10
    assert found.novel


@SEEDS
@pytest.mark.parametrize("others", [0, 5])
def test_a_broken_sum_is_novel(seed, others):
    points = noise(1500, 3 + others, seed)
    points[:, 2] = points[:, 0] + points[:, 1] + 0.02 * points[:, 2]
    detector, query = trained(points), np.r_[0.5, -1.0, -0.5, np.zeros(others)]
    assert not detector.assess_one(query).novel
    assert not detector.assess_one(np.where(np.arange(len(query)) == 1, np.nan, query)).novel
    query[2] += 0.5
    assert detector.assess_one(query).novel
    assert detector.explain_one(query).features[0].name in "012"


def test_a_blockage_is_blamed_on_flow_beside_normal_records(capsys):
    pump = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "pump_readings.py"))
    found = replay(records_of(**pump["signals"]))
    assert [each.first for each in incidents(found)] == pytest.approx(
        [760, 1380, 1990, 2460], abs=9
    )
    features, neighbors = found[2460].explanation.features, found[2460].explanation.neighbors
    assert [feature.name for feature in features[:2]] == ["flow", "current"]
    assert features[0].expected == pytest.approx(features[0].value + 35, abs=6)
    assert not any(pump["fault"][2459 - neighbor.age] for neighbor in neighbors)


@SEEDS
@pytest.mark.parametrize("width", [2, 10])
def test_rare_normal_behaviour_is_remembered_for_many_windows(seed, width):
    points = noise(30_040, width, seed)
    points[:1000:20, 0] += 12
    points[30_000:, 0] += 12
    found = replay(points)[30_000:]
    assert not any(each.in_incident for each in found)
    assert sum(each.novel for each in found) <= 10


@SEEDS
def test_many_categories_stay_in_budget_from_the_end_of_warm_up(seed):
    values = random(seed).integers(100, size=(3000, 30)).tolist()
    found = replay([{f"c{j}": f"v{value}" for j, value in enumerate(row)} for row in values])
    assert sum(each.novel for each in found) <= 8


@SEEDS
def test_similar_mild_outliers_add_up(seed):
    points, is_new = noise(2500, 8, seed), np.arange(2500) % 15 == 0
    is_new[:1500] = False
    points[is_new] = points[is_new] / 2 + np.r_[3.2, 3.2, np.zeros(6)]
    novel = np.array([each.novel for each in replay(points)])
    assert novel[is_new][20:].mean() > 0.3
    assert novel[1500:][~is_new[1500:]].mean() < 0.01


@WIDTHS
@AGES
@pytest.mark.parametrize("slack", [0, 0.05])
def test_a_pair_broken_inside_its_ranges_is_novel_and_blamed(width, age, slack):
    points = noise(age, width + 1)
    points[:, 1] = 2 * (points[:, 0] + slack * points[:, 1])
    detector, query = trained(points), np.r_[1.0, -2.0, np.zeros(width - 1)]
    assert detector.assess_one(query).novel
    blame = detector.explain_one(query).features[0]
    assert blame.name in ("0", "1")
    assert (blame.expected - blame.value) * {"0": -1, "1": 1}[blame.name] > 1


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
def test_a_setpoint_with_jitter_and_rare_steps_comes_into_budget(width):
    rng, shape = random(), (20_000, width)
    points = rng.choice([0, -0.5, 0.5, 1], shape, p=[0.95, 0.02, 0.02, 0.01])
    # A step that warm-up happened not to see is reported until it has come back a dozen times.
    assert (novel_rows(points + rng.normal(0, 1e-3, shape)) >= 8000).sum() <= 48


def regimes(count, spreads, seed):
    regime = np.arange(count)[:, None] * len(spreads) // count
    return noise(count, 3, seed) * np.array(spreads)[regime] + 20 * regime


@pytest.mark.parametrize("spreads", [(3, 0.3), (3, 1, 0.3), (0.3, 1, 3), (1,) * 6], ids=str)
def test_a_frozen_detector_is_calibrated_on_a_sorted_reference(spreads):
    detector = trained(regimes(1800, spreads, 0), window=None)
    detector.freeze()
    assert novel_share(detector, regimes(3000, spreads, 1)) < 0.004
    assert detector.assess_one(np.array([0.0, 0.0, -15 * max(spreads)])).novel
    assert NoveltyDetector.from_state(detector.to_state()).frozen


@SEEDS
def test_a_long_fault_costs_a_window_of_all_no_record(seed):
    points = noise(5000, 3, seed)
    points[3000:3900, 0] += 25
    assert trained(points, window=None).n_samples == len(points)


def test_freezing_lets_the_waiting_records_into_the_reference():
    points = noise(1600, 3)
    detector = trained(points, window=2000)
    detector.freeze()
    known = [detector.explain_one(point).neighbors[0].distance == 0 for point in points[-100:]]
    assert np.mean(known) > 0.9


def test_a_frozen_detector_is_calibrated_on_a_slow_signal():
    points = lfilter([1], [1, -0.95], noise(6000, 10), axis=0)
    detector = trained(points[:1000])
    detector.freeze()
    assert novel_share(detector, points[1000:]) < 0.01
