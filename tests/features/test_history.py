"""A series' derived columns, against their naive twin."""

import numpy as np
import pytest

from streamnovelty.features.fields import NUMBER, Fields
from streamnovelty.features.history import DERIVED, History
from tests.naive.novelty import context


@pytest.mark.parametrize("step", [np.nan, 1200, 3600, 9000])
def test_context_equals_the_twins(step):
    rng = np.random.default_rng(0)
    times = 1.7e9 + np.cumsum(step * rng.integers(0, 3, 900))
    hours = np.nan_to_num(times) // 3600
    values = 10 * (hours % 24 < 8) * (hours % 168 < 120) + rng.standard_t(3, 900)
    values[:15], values[0], values[400:403] = 1, -9999, 1e9
    values[700:] += 500
    values[rng.integers(5, 900, 30)] = np.nan

    fields = Fields(DERIVED)
    fields.add("x", NUMBER)
    history, rows = History(fields), np.full((900, 1 + DERIVED), np.nan)
    rows[:, 0] = values
    for i, time in enumerate(times):
        peeked = rows[i : i + 1].copy()
        history.fill(peeked, [time], False)
        history.fill(rows[i : i + 1], [time], True)
        np.testing.assert_array_equal(peeked[0], rows[i])

    present = ~np.isnan(values)
    assert np.isnan(rows[~present]).all()
    assert rows[present, 1:] == pytest.approx(context(values[present], times[present]), abs=1e-8)
