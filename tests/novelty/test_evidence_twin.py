"""The charts, recurrence and the alarm rule against their naive twins."""

import math

import numpy as np
import pytest
from scipy.signal import lfilter

from streamnovelty.novelty import alarm, charts, quarantine
from streamnovelty.novelty.charts import SPANS
from streamnovelty.novelty.parameters import PLAIN, REVIEW_EVERY
from tests.compiled import exposed
from tests.naive import evidence as naive

t_surprise, chart_surprise, learn, recurrence = map(
    exposed, (charts.t_surprise, charts.chart_surprise, charts.learn, quarantine.recurrence)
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
@pytest.mark.parametrize("one_sided", [False, True])
def test_averages_and_their_refutation_equal_the_twins(seed, one_sided):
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
        peeked = chart_surprise(chart, value, 0.75, one_sided, PLAIN, False)
        assert chart_surprise(chart, value, 0.75, one_sided, PLAIN, True) == peeked
        assert chart.average == pytest.approx(averages)
        t = np.max(0.75 * (averages if one_sided else abs(averages)) / errors)
        assert peeked == pytest.approx(naive.t_surprise(t, 30) if t > 2 else 0, rel=0.02)


@SEEDS
@pytest.mark.parametrize("memory", [0, 0.8])
def test_what_a_chart_learns_equals_the_twins(seed, memory):
    # Without winsorising, and with room for them all, level and deviation are the sample's.
    p, chart, averages = PLAIN._replace(winsor=np.inf, memory=1e6), new_chart(), []
    ends = np.arange(REVIEW_EVERY // 2, 1500, REVIEW_EVERY)
    noise = np.random.default_rng(seed).standard_t(5, ends[-1])
    values = 0.5 + lfilter([1], [1, -memory], noise)
    for value in values:
        z = (value - chart.level) / chart.deviation
        learn(chart, z, chart_surprise(chart, z, 1.0, False, p, True), 0.0, True, p)
        averages.append(chart.average.copy())
    assert (chart.level, chart.deviation) == pytest.approx((values.mean(), values.std()))
    for i, span in enumerate(SPANS):
        blocks = np.split(np.array(averages)[:, i], ends[:-1])
        expected = naive.learnt_error(blocks, span, p.memory)
        assert (chart.error[i], chart.freedom[i]) == pytest.approx(expected)


def test_an_alarmed_chart_drops_what_was_pending_and_learns_nothing():
    chart = new_chart()
    learn(chart, 1.0, 0.0, 0.0, False, PLAIN)
    for evidence in [PLAIN.alarm + 1] + [PLAIN.calm] * 100:
        learn(chart, 3.0, evidence, evidence, False, PLAIN)
    assert (chart.alarmed, chart.pending, chart.count, chart.level) == (True, 0, 0, 0)
    learn(chart, 0.0, 0.0, 0.0, False, PLAIN)
    assert (chart.alarmed, chart.pending) == (False, 1)


@SEEDS
@pytest.mark.parametrize(("window", "run_length"), [(300, 1.0), (2000, 2.5)])
def test_recurrence_equals_the_twins(seed, window, run_length):
    rng, entries = np.random.default_rng(seed), np.zeros(80, quarantine.ENTRY)
    entries["number"] = np.sort(rng.choice(1000, 80, replace=False))
    witness = entries["witness"] = rng.random(80) < 0.7
    points, queries = rng.normal(size=(2, 80, 3))
    held = quarantine.Quarantine.holding(entries, points, points, 5)
    witnesses, rest = (entries["number"][witness], points[witness]), (1.6, 1000, window, run_length)
    found = [recurrence(held, query, *rest) for query in queries]
    assert found == pytest.approx([naive.recurrence(*witnesses, query, *rest) for query in queries])
    assert min(found) == 0 < max(found)


@SEEDS
@pytest.mark.parametrize("every", [30, 300, 100_000])
def test_incidents_equal_the_twins_however_the_evidence_is_cut(seed, every):
    rng, state = np.random.default_rng(seed), np.zeros(1, alarm.ALARM)
    evidence = rng.exponential(rng.choice([0.2, 0.43, 2], 100, p=[0.6, 0.3, 0.1]).repeat(40))
    rule = PLAIN.calm, PLAIN.extreme, PLAIN.calm_records, alarm._LONGEST_CALM
    expected = naive.incidents(evidence, math.log10(every), *rule)
    found = [alarm.replay(state, part, every) for part in np.array_split(evidence, 37)]
    assert np.concatenate(found).tolist() == expected.tolist()
    assert np.diff(expected).sum() >= 4
