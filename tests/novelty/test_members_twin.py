"""What the detector measures at its one look-up, against naive twins on the scaled reference."""

import numpy as np
import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.novelty.members import LOF_NEIGHBORS
from streamnovelty.novelty.parameters import PLAIN
from tests.naive import members as naive
from tests.naive.lof import NaiveLOF
from tests.vectors import KINDS, stream


@pytest.mark.parametrize("window", [120, 500])
@pytest.mark.parametrize("kind", KINDS)
def test_the_geometry_follows_from_the_scaled_reference(kind, window):
    points, detector = stream(kind, 900), NoveltyDetector(window=window)
    for start in range(40, 900, 95):
        detector.learn_many(points[max(start - 95, 0) : start])
        reference = detector._intake.model.reference
        rows, notes = reference.records.take(np.arange(reference.first, reference.records.count))
        (part,) = detector._intake.parts([points[start]], None, None, False)
        stored, (point,) = map(reference.space.scale.apply, (rows, part.batch.rows))
        (geometry,), (prediction,) = part.batch.geometry, part.batch.predictions

        lof = NaiveLOF(stored, LOF_NEIGHBORS, limit=LOF_NEIGHBORS).score(point)
        assert geometry.lof == pytest.approx(lof, rel=1e-6)
        apart = naive.nearest(stored, point, 3)[1]
        assert (geometry.closest[1], geometry.closest[2]) == pytest.approx(apart[1:])
        mean, spread, variance = naive.local_model(stored, point)
        assert geometry.spread == pytest.approx(spread)
        if kind not in ("tied", "one-hot"):  # There, which tied records are walked is not defined.
            distance = naive.trusted_distance(stored, notes["trust"], point, PLAIN.trusted_weight)
            assert geometry.distance == pytest.approx(distance, rel=1e-5)
            assert geometry.variance == pytest.approx(variance, rel=1e-5)
            assert prediction == pytest.approx(mean)
