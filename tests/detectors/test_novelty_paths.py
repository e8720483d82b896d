"""Every way through `NoveltyDetector` gives the same answers, and they are the formulas'."""

from datetime import timedelta

import numpy as np
import pytest

from streamnovelty import NoveltyDetector, storage
from tests.naive.lof import NaiveLOF
from tests.naive.novelty import raw_score, tail_score
from tests.vectors import KINDS, in_pieces, stream


def messy(count):
    """Drift, gaps, blanks, fields that come and go, ids, categories, vectors and faults."""
    rng, records = np.random.default_rng(0), []
    for i in range(count):
        record = {"level": rng.normal() * (1 + i / 100), "n": int(rng.poisson(0.1)), "id": f"r{i}"}
        record["mode"] = str(rng.choice(["a", "b", "c", f"odd{i}"], p=[0.5, 0.3, 0.19, 0.01]))
        record["vector"] = rng.normal(size=16).tolist() if rng.random() < 0.9 else None
        record |= {f"guest{i // 250}": rng.normal()} if i % 250 > 180 else {}
        record |= {"level": 500.0 + i} if i % 170 == 169 else {}
        records.append({"level": None} if i % 97 == 96 else record)
    return records


SETTINGS = [
    {"window": 300},
    {"window": timedelta(minutes=20)},
    {"window": 300, "timeseries": True},
    {"window": None, "alert_rate": 0.02},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_batches_and_reloads_equal_the_loop(settings):
    records, times = messy(1100), (np.arange(1100) * 5 + (np.arange(1100) > 520) * 9000).tolist()
    labels = [None] * 600 + ["a"] * 50 + ["b", "a"] * 225
    looped, batched = NoveltyDetector(**settings), NoveltyDetector(**settings)
    expected, found = [], []
    for x, y, t in zip(records, labels, times, strict=True):
        expected += looped.assess_many([x], t=[t])
        assert looped.score_one(x, t=t) == expected[-1].score
        looped.learn_one(x, y, t=t)
    for rows in [*in_pieces(500), *map(slice, range(500, 1100, 4), range(504, 1104, 4))]:
        found += batched.assess_learn_many(records[rows], labels[rows], times[rows])
        if rows.start % 3:
            batched = NoveltyDetector.from_state(storage.loads(storage.dumps(batched.to_state())))
    assert found == expected
    assert sum(bool(assessment.explanation) for assessment in found) >= 4
    assert batched.nbytes == looped.nbytes


@pytest.mark.parametrize("kind", KINDS)
def test_scores_follow_from_the_scaled_window(kind):
    points, detector = stream(kind, 560), NoveltyDetector(window=120)
    reference = detector._intake.reference
    for start in range(20, 560, 60):
        detector.learn_many(points[max(start - 60, 0) : start])
        rows, notes = reference.records.take(np.arange(reference.first, start))
        window, query = reference.space.scale.apply(rows), points[start]
        scaled = reference.space.scale.apply(np.array([query]))[0]
        (verdict,) = detector._intake.judge_one(query, None)
        assert verdict.lof == pytest.approx(NaiveLOF(window, 20, limit=20).score(scaled), rel=1e-6)
        if kind not in ("tied", "one-hot"):  # There, which tied records are walked is not defined.
            assert verdict.raw == pytest.approx(raw_score(window, notes["rank"], scaled), rel=1e-5)
        if verdict.ready:
            state = reference.to_state()
            plain = tail_score(state["plain"]["values"], verdict.raw)
            lone = tail_score(state["lone"]["values"], verdict.nearest_distance, 0.08)
            assert verdict.score == pytest.approx(max(plain, lone - 2), rel=1e-4)


def test_an_earlier_burst_is_not_what_a_later_one_is_expected_to_be():
    points = np.random.default_rng(0).normal(size=(1600, 3))
    points[1000:1025, 1] += 44
    points[1500:1525, 1] += 44
    found = NoveltyDetector().assess_learn_many(points)[1500:1525]
    blames = [assessment.explanation.features[0] for assessment in found if assessment.novel]
    assert blames
    assert all(blame.name == "1" and abs(blame.expected) < 3 for blame in blames)
