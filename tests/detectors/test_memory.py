"""Passing fields leave no cost behind, and `nbytes` says what is held."""

import contextlib
import gc
import re
import tracemalloc
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamnovelty import NoveltyDetector
from streamnovelty.features import fields
from streamnovelty.novelty import upkeep
from tests.novelty.messy import reloaded
from tests.novelty.streams import MODES, noise
from tests.vectors import as_dicts, in_pieces, loop

# numba may compile a kernel meanwhile.
_OURS = re.compile(r"[\\/](streamnovelty|numpy)[\\/]").search


def swarm(count):
    return {f"x{i}": 1.0 for i in range(count)}


def width(detector):
    return detector._intake.model.fields.width


@contextlib.contextmanager
def traced():
    """Gives a function for the bytes allocated since. FAISS's own copy is not among them."""
    NoveltyDetector(timeseries=True).learn_many(as_dicts(noise(300, 2)), t=range(300))  # Compile.

    def held():
        gc.collect()
        by_file = tracemalloc.take_snapshot().statistics("filename")
        return sum(each.size for each in by_file if _OURS(each.traceback[0].filename))

    tracemalloc.start()
    try:
        yield held
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("settings", "count", "features", "ids"),
    [
        ({}, 10, 10, False),
        ({}, 200, 10, False),
        ({}, 2500, 10, False),
        ({}, 1500, 3, True),
        ({}, 1100, 100, False),
        ({"window": 100}, 1000, 10, False),
        ({"window": None}, 1500, 10, False),
        ({"window": timedelta(hours=10), "timeseries": True}, 1500, 10, False),
    ],
)
def test_nbytes_is_near_what_is_allocated(settings, count, features, ids):
    records = as_dicts(noise(count, features))
    records = [x | {"id": f"request-{i}"} for i, x in enumerate(records)] if ids else records
    with traced() as held:
        detector = NoveltyDetector(**settings)
        detector.learn_many(records[1:], t=range(60, 60 * count, 60))
        detector.learn_one(records[0], t=60 * count)
        assert 0.7 < detector.nbytes / held() < 1.5


@pytest.mark.parametrize(("before", "learn"), [(0, loop), (128, NoveltyDetector.learn_many)])
def test_a_record_with_19000_extra_fields_leaves_no_cost(before, learn):
    records, wide = as_dicts(noise(600, 10)), swarm(19_000)
    plain = NoveltyDetector(100)
    plain.learn_many(records)
    with traced() as held:
        detector = NoveltyDetector(100)
        learn(detector, [*records[:before], records[before] | wide, *records[before:][1:64]])
        assert 0.7 < detector.nbytes / held() < 3  # It counts a snapshot that is still to come.
        assert detector.nbytes > 50 * plain.nbytes
        learn(detector, records[before + 64 :])
        assert 0.7 < detector.nbytes / held() < 1.5
        assert width(detector) <= 11
        assert detector.nbytes < 1.1 * plain.nbytes


@pytest.mark.parametrize("frozen", [False, True])
def test_nor_does_one_that_is_only_scored(frozen):
    records, wide = as_dicts(noise(600, 10)), swarm(19_000)
    with traced() as held:
        detector = NoveltyDetector()
        detector.learn_many(records[:512])
        detector.freeze(frozen)
        assert detector.assess_one(records[0] | wide).novel
        detector.learn_many(records[512:])
        assert 0.7 < detector.nbytes / held() < 1.5


def after_a_swarm(count=1700):
    """A level, a counter and a category come to stay, in columns behind a swarm's."""
    records = as_dicts(noise(count, 3))
    records[300] |= swarm(300)
    for i, (level, step) in enumerate(noise(count - 301, 2, seed=1).tolist(), 301):
        records[i] |= {"level": level, "total": 20 * i + round(step), "mode": "ab"[step > 0]}
    return records, np.arange(count) * 600


@MODES
def test_fields_behind_a_swarm_move_up_and_no_score_changes(timeseries, monkeypatch):
    def new():
        return NoveltyDetector(500, timeseries=timeseries, adapt_after=50)

    (records, times), packed, pieced, gapped = after_a_swarm(), new(), new(), new()
    expected, scores = packed.score_learn_many(records, t=times), []
    for rows in in_pieces(len(records)):
        scores.append(pieced.score_learn_many(records[rows], t=times[rows]))
        pieced = reloaded(pieced)
    assert_array_equal(np.concatenate(scores), expected)
    monkeypatch.setattr(upkeep, "_close_gaps", lambda *_: None)
    assert_array_equal(gapped.score_learn_many(records, t=times), expected)
    assert width(packed) < 25 < 300 < width(gapped)
    for name, value in (("level", 40.0), ("total", 10**6), ("mode", "c")):
        odd = records[-1] | {"total": records[-1]["total"] + 20, name: value}
        assert packed.explain_one(odd, t=times[-1] + 600).features[0].name == name


def test_a_class_keeps_its_own_fields_while_it_is_away():
    records, detector = as_dicts(noise(2500, 3)), NoveltyDetector()
    detector.learn_many(records[:1500])
    detector.learn_many([x | swarm(100) for x in records[:10]], ["wide"] * 10)
    detector.learn_many(records[1500:])
    assert len(detector.fields) == 103


def test_a_large_window_limits_the_columns_that_one_record_adds(monkeypatch):
    monkeypatch.setattr(fields, "_MOST_CELLS_ADDED", 100_000)
    detector, wide = NoveltyDetector(), {"f0": 0.0} | swarm(5000)
    detector.learn_many(as_dicts(noise(300, 1)))
    assert detector.assess_one(wide).novel
    detector.learn_one(wide)
    assert width(detector) == 1 + 1024


def test_stray_fields_cost_no_more_for_each_record_in_a_larger_window(monkeypatch):
    read, sightings = [], upkeep._sightings

    def counting(held, strays):
        read.append(sum(len(places) for *_, places in held))
        return sightings(held, strays)

    records, detector = as_dicts(noise(20_000, 1)), NoveltyDetector(None, adapt_after=0)
    records[100] |= swarm(5)
    monkeypatch.setattr(upkeep, "_sightings", counting)
    detector.learn_many(records)
    assert len(detector.fields) == 6
    assert sum(read) < 8 * len(records)  # At each review it would be 39 times.


def test_a_time_window_gives_back_the_room_of_a_flood():
    detector = NoveltyDetector(timedelta(seconds=200), adapt_after=0)
    detector.learn_many(noise(4000, 2), t=np.r_[np.arange(3000) / 100, 30:1030])
    assert len(detector._intake.model.reference.records.rows) < 4 * 250
