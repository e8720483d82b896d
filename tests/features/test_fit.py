"""The fitted scale, against its naive twin."""

import numpy as np
import pytest

from streamnovelty.features.fields import NUMBER, Fields
from streamnovelty.features.fit import fit_scale, has_moved
from streamnovelty.features.rhythm import ADJUSTED, DERIVED
from tests.naive.scale import scaled


def fitted(rows, derived=0, current=None):
    fields = Fields(derived)
    for name in range(rows.shape[1] // (1 + derived)):
        fields.add(name, NUMBER)
    return fit_scale(fields, rows, np.ones(len(rows), bool) if current is None else current)


def mixed(rng, count):
    columns = [
        rng.normal(1.7e9, 3, count),
        rng.standard_cauchy(count) * 1e-20,
        rng.poisson(0.3, count),
        rng.random(count) < 0.02,
        np.full(count, 0.3),
        (rng.random(count) < 0.05) + rng.normal(0, 1e-4, count),
        np.where(rng.random(count) < 0.3, np.nan, rng.lognormal(size=count)),
        rng.random(count),
    ]
    return np.column_stack(columns)


@pytest.mark.parametrize("count", [40, 200, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_coordinates_equal_the_twins(seed, count):
    rng = np.random.default_rng(seed)
    window, queries = mixed(rng, count), np.nan_to_num(mixed(rng, 20))
    queries[0] += 5
    expected = np.array([scaled(window, query) for query in queries])
    assert fitted(window).apply(queries)[:, 1:] == pytest.approx(expected)
    series = fitted(as_adjusted(window), DERIVED).apply(as_adjusted(queries))
    assert series[:, 1:] == pytest.approx(expected)


def as_adjusted(values):
    rows = np.random.default_rng(0).normal(size=(len(values), values.shape[1] * (1 + DERIVED)))
    rows[:, ADJUSTED :: 1 + DERIVED] = values
    return rows


def test_retained_records_set_no_unit_but_that_of_a_field_that_only_they_have():
    rows, current = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) >= 100
    rows[~current] *= 50
    rows[current, 1] = np.nan
    expected = *scaled(rows[current, :1], [3.0]), *scaled(rows[~current, 1:], [3.0])
    assert fitted(rows, 0, current).apply(np.full((1, 2), 3.0))[0, 1:] == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1e-200, 1e140])
def test_coordinates_are_free_of_units(unit):
    rows = np.random.default_rng(0).lognormal(size=(300, 3))
    assert fitted(rows * unit).apply(rows * unit) == pytest.approx(fitted(rows).apply(rows))


def test_a_scale_has_moved_for_a_new_unit_but_not_for_chance():
    rows, others = np.random.default_rng(0).normal(size=(2, 1000, 3))
    assert not has_moved(fitted(rows), fitted(others))
    assert has_moved(fitted(rows), fitted(rows * [1, 2, 1]))
