import numpy as np
import pytest

from streamnovelty.features.columns import Columns
from streamnovelty.features.tables import Table


@pytest.mark.parametrize("count", [1, 3, 100])
def test_the_quick_way_packs_as_a_table_does(count):
    columns, values = Columns(range(count), count + 2), np.arange(count)
    expected = columns.encode(Table(None, values[None].astype(float)))[0].tobytes()
    without_the_zero = dict(list(enumerate(values.tolist()))[:0:-1])
    strided = np.repeat(values, 2).astype(float)[::2]
    for sample in (values, values.astype("f4"), strided, values.tolist(), without_the_zero):
        assert columns.packed(sample) == expected


@pytest.mark.parametrize("count", [3, 100])
def test_the_quick_way_declines_anything_doubtful(count):
    columns, ones = Columns(range(count)), [1.0] * (count - 1)
    for odd in (np.nan, np.inf, -1e301, None, "1", 1j):
        values = [*ones, odd]
        for sample in (values, np.array(values), dict(enumerate(values)), {0: odd}):
            assert columns.packed(sample) is None
    for sample in (ones, np.array(ones), np.ones(count + 1), {"unknown": 1.0}):
        assert columns.packed(sample) is None
