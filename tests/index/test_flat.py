import numpy as np
import pytest
from scipy.spatial.distance import cdist

from streamnovelty.index import flat
from streamnovelty.index.flat import FlatIndex, PartialScreen, Screen
from streamnovelty.index.frame import RELATIVE_ERROR, Frame
from tests.vectors import stream


@pytest.mark.parametrize("kind", ["random", "offset", "far-apart", "drifting"])
@pytest.mark.parametrize("width", [1, 10, 20, 300])
@pytest.mark.parametrize("manhattan", [False, True])
def test_every_screen_keeps_within_its_stated_error(monkeypatch, kind, width, manhattan):
    monkeypatch.setattr(flat, "FEWEST_ROWS", 100)
    points = stream(kind, 220, width)
    stored, queries, slots = points[:200], points[200:], np.arange(199, 0, -3)
    index = FlatIndex(Frame.around(stored[:64]), manhattan, for_singles=True)
    index.grow(200)
    index.load(stored[:100])
    assert bool(index.strips()) == (width == 20 and not manhattan)
    true = (
        cdist(queries, stored, "cityblock" if manhattan else "euclidean") * index.frame.scale
    ) ** 2
    screen = Screen(index, 100)
    screen.run(stored[100:])
    index.store_many(np.arange(100, 199, dtype=np.int32), screen.projected[:99])
    index.store(199, screen.projected[99])

    def check(rows, slack, expected):
        assert (np.abs(rows - expected) <= expected * RELATIVE_ERROR + slack[:, None]).all()

    for count in (1, 3, 20):
        screen = Screen(index, count)
        screen.run(queries[:count])
        check(screen.rows, screen.slack, true[:count])
    partial = PartialScreen(index, 200)
    partial.slots[: len(slots)] = slots
    partial.run(queries[:1], len(slots))
    check(partial.rows[:, : len(slots)], partial.slack, true[:1, slots])
