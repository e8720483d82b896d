"""Seasonal adjustment against its naive twin."""

import numpy as np
import pytest

from streamnovelty.features.fields import NUMBER, Fields
from streamnovelty.features.rhythm import DERIVED, Rhythm
from tests.naive import features as naive


@pytest.mark.parametrize("seed", range(2))
def test_adjusted_values_equal_the_twins(seed):
    rng = np.random.default_rng(seed)
    times = 1.7e9 + rng.choice([900, 1500, 20_000], 1900, p=[0.5, 0.495, 0.005]).cumsum()
    hours = times // 3600
    values = 10 * np.sin(times * 2 * np.pi / 86_400) - 15 * (hours % 168 < 48)
    values += rng.normal(size=len(times)) * np.where(hours % 24 == 3, 9, 1)
    values[rng.random(len(times)) < 0.03] = np.nan
    fields, twin = Fields(DERIVED), naive.Rhythm()
    fields.add("x", NUMBER)
    rows, expected = np.full((2, len(times), 1 + DERIVED), np.nan)
    rows[:, 0] = values
    Rhythm(fields).fill(rows, times.tolist(), True)
    for i in np.flatnonzero(~np.isnan(values)):
        expected[i] = values[i], *twin.adjust(values[i], times[i])
        twin.observe(values[i], times[i])
    np.testing.assert_allclose(rows, expected, atol=1e-9)
    assert twin.errors[2] < twin.errors[1] < twin.errors[0]
