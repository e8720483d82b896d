import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamnovelty import LOF, LocalKNFST
from streamnovelty.index import sketch
from tests.vectors import stream


@pytest.fixture(autouse=True)
def _sketch_early(monkeypatch):
    monkeypatch.setattr(sketch, "NARROWEST", 64)
    monkeypatch.setattr(sketch, "FEWEST_ROWS", 100)
    monkeypatch.setattr(sketch, "QUERIES_TO_PAY", 100)


def embedded(kind, count):
    """Six dimensions turned into 96, with a little noise in all."""
    rng = np.random.default_rng(1)
    points = stream(kind, count, 6)[:, :6] @ rng.normal(size=(6, 96))
    return points + rng.normal(size=(count, 96)) * 0.02 * (kind not in ("tied", "duplicated"))


@pytest.mark.parametrize("kind", ["random", "drifting", "tied", "duplicated", "offset"])
@pytest.mark.parametrize("make", [LOF, LocalKNFST])
def test_sketches_prune_and_change_no_score(kind, make):
    points, detector = embedded(kind, 3400), make(window=2600)
    queries = np.vstack([points[::29], points[-3:] * 1.5])
    for learnt in (points[:3000], points[3000:]):
        detector.learn_many(learnt)
        assert_array_equal(detector.score_many(queries), list(map(detector.score_one, queries)))
        assert detector._engine._sketches.prune or kind == "offset"


@pytest.mark.parametrize("kind", ["random", "far-apart"])
def test_data_without_leading_directions_goes_back_to_the_product(kind):
    points, lof = stream(kind, 700, 96), LOF()
    lof.learn_many(points[:500])
    assert_array_equal(lof.score_many(points[500:]), list(map(lof.score_one, points[500:])))
    assert not lof._engine._sketches.prune
