"""The fitted scale, against its naive twin, and the links between features."""

import numpy as np
import pytest

from streamnovelty.features.fields import NUMBER, Fields
from streamnovelty.features.fit import fit_scale, has_moved
from tests.naive.novelty import scaled


def fitted(rows, derived=0):
    fields = Fields(derived)
    for name in range(rows.shape[1] // (1 + derived)):
        fields.add(name, NUMBER)
    return fit_scale(fields, rows)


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
    plain, series = fitted(window).apply(queries), fitted(window, 3).apply(queries)
    compared = [0, 1, 2, 4, 5, 6]
    for i, query in enumerate(queries):
        assert plain[i, 1:9] == pytest.approx(scaled(window, query))
        assert series[i, 1:7] == pytest.approx(scaled(window[:, compared], query[compared], 0.98))


def twins(seed=0):
    a, noise, other = np.random.default_rng(seed).normal(size=(3, 1000))
    return np.column_stack([a, other, 32 - 1e6 * (a + 0.05 * noise)])


def test_a_pair_is_linked_through_gaps_and_glitches():
    rows = twins()
    rows[::7, 0], rows[::200, 2] = np.nan, 1e150
    scale = fitted(rows)
    assert scale.links[["follower", "leader"]].tolist() == [(3, 1)]
    agreeing, apart, gap = scale.apply(np.array([[1, 0, -1e6], [1, 0, 1e6], [np.nan, 0, 1e6]]))
    assert abs(agreeing[-1]) < 1
    assert abs(apart[-1]) > 20
    assert gap[-1] == 0


def test_features_that_only_drift_or_shift_together_are_not_linked():
    noise, steps = np.random.default_rng(0).normal(size=(1000, 4)), np.arange(1000)[:, None]
    assert len(fitted(noise.cumsum(axis=0)).links) == 0
    assert len(fitted(noise + 50 * (steps > 600)).links) == 0


def test_a_scale_has_moved_for_a_new_unit_or_a_lost_link_but_not_for_chance():
    scale, unlinked = fitted(twins()), twins()
    unlinked[:, 0] = twins(1)[:, 0]
    assert not has_moved(scale, fitted(twins(1)))
    assert has_moved(scale, fitted(twins() * [1, 2, 1]))
    assert has_moved(scale, fitted(unlinked))
