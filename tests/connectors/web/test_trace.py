import numpy as np
import pytest

from streamnovelty.connectors.web.describe import Clock, rounded
from streamnovelty.connectors.web.spool import Chunk
from streamnovelty.connectors.web.trace import Trace


@pytest.mark.parametrize("key", [None, 1])
@pytest.mark.parametrize("seed", range(8))
def test_each_point_holds_the_extremes_of_its_records_however_they_are_batched(seed, key):
    random, count = np.random.default_rng(seed), 3000
    ids, keys = 2 * np.arange(count), random.integers(3, size=count)
    places = np.array([np.sum(keys[:i] == keys[i]) for i in range(count)])
    scores, values = random.integers(1000, size=(2, count)).astype(float)
    values[random.random(count) < 0.3] = np.nan
    labelled = random.random(count) < 0.01
    unused = np.zeros((3, count))
    wanted = range(17, int(random.integers(18, 900)))

    trace = Trace(key, wanted, int(random.integers(1, 200)), [0])
    cuts = [0, *sorted(set(random.integers(1, count, size=20))), count]
    for part in map(slice, cuts, cuts[1:]):
        columns = ids, keys, places, ids.astype(str), scores, *unused, labelled, values[:, None]
        trace.add(Chunk(part.start, *(column[part] for column in columns)))
    found = trace.describe(["v"], Clock())

    rows = [i for i in range(count) if key in (None, keys[i])][wanted.start : wanted.stop]
    groups = [rows[i : i + found["step"]] for i in range(0, len(rows), found["step"])]
    present = [[v for v in values[group] if v == v] for group in groups]
    (signal,) = found["signals"]
    assert found["x"] == [ids[group[0]] for group in groups]
    assert found["times"] == [str(id) for id in found["x"]]
    assert found["scores"] == [max(scores[group]) for group in groups]
    assert found["labelled"] == [i for i, group in enumerate(groups) if any(labelled[group])]
    assert signal["low"] == [min(some, default=None) for some in present]
    assert signal.get("high", signal["low"]) == [max(some, default=None) for some in present]


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1.7e9, 1e-3), (0, 1e-200), (-1e290, 1e285)])
def test_rounding_keeps_a_signals_shape_beside_an_offset_and_a_spike(offset, unit):
    values = offset + unit * np.append(np.random.default_rng(0).normal(size=200), 1e9)
    assert np.abs(np.array(rounded(values)) - values)[:-1].max() < unit / 100
