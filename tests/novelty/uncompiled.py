"""A short messy stream, for a process with the JIT off, where NumPy checks every index."""

from datetime import timedelta

import numpy as np

from streamnovelty import NoveltyDetector
from tests.novelty.messy import messy, reloaded

if __name__ == "__main__":
    # Fields vanish, time jumps and a fault is adopted within these.
    records, labels, times = (column[300:1100:3] for column in messy(600))
    records = [{name: x[name] for name in x if name != "vector"} for x in records]
    for settings in ({"window": 2}, {"window": 24, "timeseries": True}, {"window": timedelta(1)}):
        detector = NoveltyDetector(adapt_after=20, **settings)
        for at in (slice(100), slice(100, None)):
            found = detector.assess_learn_many(records[at], labels[at], times[at])
            assert np.isfinite([each.score for each in found]).all()
            detector = reloaded(detector)
            assert np.isfinite(detector.score_many([{"level": 1.0}, {"new": 1.0}])).all()
