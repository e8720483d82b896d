import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamnovelty.kernels import select
from streamnovelty.kernels.compile import entry

SIZES = [1, 2, 7, 8, 9, 63, 64, 65, 256, 257, 1500]
cutoff, kth_smallest, sort_links, flagged_places, order_roughly = (
    entry(getattr(select, name).py_func)
    for name in ("cutoff", "kth_smallest", "sort_links", "flagged_places", "order_roughly")
)


def samples(size):
    rng = np.random.default_rng(size)
    spread = rng.random(size)
    return [spread, np.sort(spread), 10 ** (60 * spread - 30), (spread * 3).round(), 0 * spread]


@pytest.mark.parametrize("size", SIZES)
def test_a_cutoff_lets_enough_through_and_few_more(size):
    for kind, values in enumerate(samples(size)):
        values = values.astype(np.float32)
        for count in (1, 20, 100):
            within = (values <= cutoff(values, count, np.empty(size, np.float32))).sum()
            assert within >= min(count, size)
            assert within <= 1.5 * count or kind > 2


@pytest.mark.parametrize("size", SIZES)
def test_selection_and_sorting_equal_numpys(size):
    for values in samples(size):
        for k in {0, size // 2, size - 1}:
            assert kth_smallest(values.copy(), k) == np.sort(values)[k]
        links = np.zeros(size, select.LINK)
        links["distance"], links["slot"] = values, np.random.default_rng(0).permutation(size)
        expected = links[np.lexsort((links["slot"], links["distance"]))]
        sort_links(links)
        assert_array_equal(links, expected)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("share", [0, 0.05, 1])
def test_flagged_places_equal_numpys(size, share):
    flags, places = np.ones(size // 8 * 8 + 16, np.uint8), np.empty(size + 16, np.int32)
    flags[:size] = np.random.default_rng(size).random(size) < share
    expected = np.flatnonzero(flags[:size])
    assert_array_equal(places[: flagged_places(flags, size, places)], expected)


@pytest.mark.parametrize("size", SIZES)
def test_a_rough_order_loses_no_place(size):
    for values in samples(2 * size):
        places, links = np.arange(0, 2 * size, 2, dtype=np.int32), np.zeros(size, select.LINK)
        order_roughly(values.astype(np.float32), places, np.empty(size + 64, np.int32), links)
        assert_array_equal(np.sort(links["slot"]), places)
        ordered = values[links["slot"]]
        assert size > select.RANKED or (ordered[:-1] <= ordered[1:] * (1 + 1e-4)).all()
