"""A stream that takes `NoveltyDetector` down as many of its paths as one can."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np

from streamnovelty import NoveltyDetector, storage

COUNT, FAULT, LASTING, FROZEN = 2600, range(700, 800), 1700, range(1450, 1530)


def messy(step=5):
    """Records, labels and times, which change their zone and have a gap.

    There are drift, gaps, blanks, fields that come and go, ids, categories, vectors, a counter that
    restarts, spikes, a fault during which another field drifts, and a change that lasts.
    """
    rng, records, times, total, slow = np.random.default_rng(0), [], [], 0, 0.0
    for i in range(COUNT):
        total = 0 if i == 1250 else total + int(rng.poisson(20))
        slow = 0.98 * slow + rng.normal(0, 0.1) + 0.08 * (i in FAULT)
        record = {"level": rng.normal() + 12 * (i in FAULT) + 40 * (i >= LASTING), "slow": slow}
        record |= {"n": int(rng.poisson(0.1)), "id": f"r{i}", "total": total if i % 41 else None}
        record["mode"] = str(rng.choice(["a", "b", "c", f"odd{i}"], p=[0.5, 0.3, 0.19, 0.01]))
        record["vector"] = rng.normal(size=16).tolist() if rng.random() < 0.9 else None
        record |= {"tied": 2 * slow + rng.normal(0, 0.1), "gone": 3 * i} if i < 400 else {}
        record |= {f"guest{i // 500}": rng.normal()} if i % 500 > 480 else {}
        record |= {"level": 500.0 + i} if i % 170 == 169 else {}
        records.append({"level": None} if i % 97 == 96 else record)
        time = datetime(2024, 3, 1, tzinfo=UTC) + timedelta(seconds=step * (i + 1800 * (i > 520)))
        times.append(time.astimezone(timezone(timedelta(hours=1 + (i > 1100)))))
    labels = [None] * 1000 + ["a"] * 50 + ["b", "a"] * 100
    return records, labels + [None] * (COUNT - len(labels)), times


def reloaded(detector):
    return NoveltyDetector.from_state(storage.loads(storage.dumps(detector.to_state())))
