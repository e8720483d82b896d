"""Increments against their naive twin, and which fields are taken for counters."""

import numpy as np
import pytest

from streamnovelty.features.fields import NUMBER, Fields
from streamnovelty.features.rates import Rates, past_rates
from tests.naive import features as naive

STEPS = np.arange(200)


def reviewed(values, name="x"):
    fields = Fields(0)
    fields.add(name, NUMBER)
    rates = Rates(fields)
    return fields, rates, rates.review(np.array(values, float)[:, None], STEPS, STEPS >= 0)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_increments_equal_the_twins(seed, timed):
    rng = np.random.default_rng(seed)
    totals = np.where(rng.random(400) < 0.1, np.nan, rng.poisson(30, 400).cumsum())
    times = rng.choice([10, 11, 0, -5, 600], 400, p=[0.6, 0.3, 0.03, 0.02, 0.05]).cumsum() * 1.0
    times[rng.random(400) < (0.05 if timed else 1)] = np.nan
    _, rates, _ = reviewed(7 * STEPS)
    rows = np.column_stack([totals, np.full(400, np.nan)])
    for at in map(slice, range(0, 400, 8), range(8, 408, 8)):
        peeked = rows[at].copy()
        rates.fill(peeked, times[at].tolist(), False)
        rates.fill(rows[at], times[at].tolist(), True)
        np.testing.assert_array_equal(peeked[0], rows[at][0])
    np.testing.assert_allclose(rows[:, 1], naive.rates(totals, times), rtol=1e-6)


def test_past_increments_are_means_between_the_records_held():
    found = past_rates(np.array([50, 10, np.nan, 14]), np.array([9, 1, 5, 3]))
    np.testing.assert_array_equal(found, [6, np.nan, np.nan, 2])


@pytest.mark.parametrize(
    ("values", "is_muted", "has_rate"),
    [
        (7 * STEPS, True, True),
        (7 * STEPS % 1000, True, True),
        (STEPS, True, False),
        (1.7e9 + STEPS, True, True),
        (STEPS % 5, False, False),
        (STEPS > 100, False, False),
    ],
    ids=["counter", "reset", "row number", "bytes", "cycle", "step"],
)
def test_which_fields_are_counters(values, is_muted, has_rate):
    fields, _, found = reviewed(values)
    assert (bool(fields.muted), bool(found)) == (is_muted, has_rate)


@pytest.mark.parametrize("name", ["created_at", "sentAt", "ts", "event.time", "epoch_ms"])
def test_a_clock_is_left_out(name):
    fields, _, found = reviewed(1.7e9 + STEPS, name)
    assert (bool(fields.muted), found) == (True, [])


def test_a_counter_that_begins_to_fall_is_a_number_again():
    fields, rates, _ = reviewed(7 * STEPS)
    rates.review(np.column_stack([STEPS % 5, STEPS * np.nan]), STEPS, STEPS >= 0)
    assert [field.kind for field in fields if fields.is_watched(field)] == [NUMBER]
