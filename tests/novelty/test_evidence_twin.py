"""The charts, recurrence and the alarm rule against their naive twins."""

import math

import numpy as np
import pytest
from scipy.signal import lfilter

from streamnovelty.novelty import alarm, charts, evidence, quarantine
from streamnovelty.novelty.charts import SPANS
from streamnovelty.novelty.parameters import PLAIN, REVIEW_EVERY
from tests.compiled import exposed
from tests.naive import evidence as naive

t_surprise, chart_surprise, learn = map(
    exposed, (charts.t_surprise, charts.chart_surprise, charts.learn)
)
count_witnesses, two_sample_surprise = map(
    exposed, (quarantine.count_witnesses, evidence.two_sample_surprise)
)
SEEDS = pytest.mark.parametrize("seed", range(3))


def new_chart():
    return charts.new_charts(np.zeros(1), np.ones(1))[0]


@pytest.mark.parametrize(
    ("freedom", "tolerance"), [(1, 0.33), (2, 0.16), (4, 0.09), (10, 0.04), (100, 0.005)]
)
def test_students_t_is_scipys_within_the_approximation(freedom, tolerance):
    for t in (2.0, 3.0, 5.0, 10.0, 30.0):
        expected = naive.t_surprise(t, freedom)
        assert t_surprise(t, float(freedom)) == pytest.approx(expected, rel=tolerance)
    assert math.isfinite(t_surprise(1e200, float(freedom)))


@SEEDS
@pytest.mark.parametrize("least_error", [0.0, 0.2])
def test_averages_and_their_refutation_equal_the_twins(seed, least_error):
    shifts = np.repeat([0, 9, 0, -1, 0, -9, 2], 60)
    values, chart = np.random.default_rng(seed).normal(shifts), new_chart()
    errors = chart["error"] = 1.1 / np.sqrt(2 * np.array(SPANS) - 1)
    chart["freedom"] = 30
    expected, unrefuted = (
        naive.averages(values, np.array(SPANS), errors, PLAIN.clip, at)
        for at in (PLAIN.refutation, np.inf)
    )
    assert (expected != unrefuted).any()
    for value, averages in zip(values, expected, strict=True):
        peeked = chart_surprise(chart, value, least_error, PLAIN, False)
        assert chart_surprise(chart, value, least_error, PLAIN, True) == peeked
        assert chart.average == pytest.approx(averages)
        t = np.max(abs(averages) / np.hypot(errors, least_error))
        assert peeked == pytest.approx(naive.t_surprise(t, 30) if t > 2 else 0, rel=0.02)


@SEEDS
@pytest.mark.parametrize("memory", [0, 0.8])
def test_what_a_chart_learns_equals_the_twins(seed, memory):
    p, chart, averages = PLAIN._replace(winsor=np.inf, memory=1e6), new_chart(), []
    ends = np.arange(REVIEW_EVERY // 2, 1500, REVIEW_EVERY)
    noise = np.random.default_rng(seed).standard_t(5, ends[-1])
    values = 0.5 + lfilter([1], [1, -memory], noise)
    for value in values:
        z, unit = (value - chart.level) / chart.deviation, chart.deviation
        own = chart_surprise(chart, z, 0.0, p, True)
        averages.append(chart.average * unit)
        learn(chart, z, own, 0.0, True, p)
    sizes = np.diff(ends, prepend=0)
    weights = np.repeat(naive.block_weights(sizes, p.memory)[1] / sizes, sizes)
    level = weights @ values
    assert (chart.level, chart.deviation**2) == pytest.approx(
        (level, weights @ (values - level) ** 2)
    )
    for i, span in enumerate(SPANS):
        blocks = np.split(np.array(averages)[:, i] / chart.deviation, ends[:-1])
        expected = naive.learnt_error(blocks, span, p.memory)
        assert (chart.error[i], chart.freedom[i]) == pytest.approx(expected)


def test_an_alarmed_chart_drops_what_was_pending_and_learns_nothing_until_its_probation_ends():
    chart = new_chart()
    learn(chart, 1.0, 0.0, 0.0, False, PLAIN)
    for level in [PLAIN.alarm + 1] + [PLAIN.calm] * 100:
        learn(chart, 3.0, level, level, False, PLAIN)
    assert (chart.alarmed, chart.pending, chart.count, chart.level) == (True, 0, 0, 0)
    for _ in range(int(PLAIN.probation)):
        learn(chart, 0.0, 0.0, 0.0, False, PLAIN)
    assert (chart.alarmed, chart.pending) == (False, 1)


@SEEDS
@pytest.mark.parametrize("since", [0.0, 700.0])
def test_the_count_of_witnesses_equals_the_twins(seed, since):
    rng, entries = np.random.default_rng(seed), np.zeros(80, quarantine.ENTRY)
    entries["number"] = np.sort(rng.choice(1000, 80, replace=False))
    witness = entries["witness"] = rng.random(80) < 0.7
    points, queries = rng.normal(size=(2, 80, 3))
    held = quarantine.Quarantine.holding(entries, points, points, 5)
    witnesses = entries["number"][witness], points[witness]
    found = [count_witnesses(held, query, 1.0, since) for query in queries]
    assert found == [naive.witnesses_within(*witnesses, query, 1.0, since) for query in queries]
    assert min(found) == 0 < max(found)


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_the_two_sample_test_is_the_negative_binomials_tail(share):
    found = [two_sample_surprise(float(count), share) for count in range(40)]
    assert found == pytest.approx(naive.two_sample_surprise(np.arange(40), share))


@SEEDS
@pytest.mark.parametrize("every", [30, 300, 100_000])
def test_incidents_equal_the_twins_however_the_evidence_is_cut(seed, every):
    rng, state = np.random.default_rng(seed), np.zeros(1, alarm.ALARM)
    levels = rng.exponential(rng.choice([0.2, 0.43, 2], 100, p=[0.6, 0.3, 0.1]).repeat(40))
    rule = PLAIN.calm, PLAIN.extreme, PLAIN.calm_records, alarm._LONGEST_CALM
    expected = naive.incidents(levels, math.log10(every), *rule)
    found = [alarm.replay(state, part, every) for part in np.array_split(levels, 37)]
    assert np.concatenate(found).tolist() == expected.tolist()
    assert np.diff(expected).sum() >= 4
