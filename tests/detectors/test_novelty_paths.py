"""Every way through `NoveltyDetector` gives the same answers, bit for bit."""

import functools
import os
import pickle
import subprocess
import sys
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.neighbors import engine
from tests.novelty.messy import COUNT, FAULT, FROZEN, LASTING, messy, reloaded

SETTINGS = {
    "count": {"window": 300},
    "tiny": {"window": 24, "adapt_after": 100},
    "duration": {"window": timedelta(minutes=20)},
    "series": {"window": 300, "timeseries": True},
    "all": {"window": None, "alert_rate": 0.02, "adapt_after": 300},
    "approximate": {"window": 300, "index": "approximate"},
}
every_setting = pytest.mark.parametrize("name", SETTINGS)


@pytest.fixture(autouse=True)
def _approximate_early(monkeypatch):
    monkeypatch.setitem(engine.MOST_EXACT, "approximate", 100)


@functools.cache
def stream(name):
    return messy(600 if name == "series" else 5)


@functools.cache
def looped(name):
    """The assessments of the plain loop, and the detector after it."""
    detector, found = NoveltyDetector(**SETTINGS[name]), []
    for i, (x, y, t) in enumerate(zip(*stream(name), strict=True)):
        detector.freeze(i in FROZEN)
        found += detector.assess_learn_many([x], [y], [t])
    return found, detector


def pieces(longest):
    cuts = np.random.default_rng(longest).integers(1, longest, COUNT).cumsum()
    cuts = sorted({0, FROZEN.start, FROZEN.stop, COUNT, *cuts[cuts < COUNT].tolist()})
    return [slice(*each) for each in pairwise(cuts)]


def test_the_stream_takes_the_paths_that_it_is_meant_to():
    found, detector = looped("count")
    model = detector._intake.model
    assert found[FAULT.stop - 1].in_incident
    assert any(each.adapted for each in found[LASTING:])
    assert model.reference.room == 0
    assert model.fields.muted
    assert "gone" not in looped("tiny")[1].fields
    assert looped("approximate")[1]._intake.model.reference.space.engine.header.approximate


@every_setting
@pytest.mark.parametrize(
    ("copied", "longest"),
    [(lambda same: same, 400), (reloaded, 20), (lambda d: pickle.loads(pickle.dumps(d)), 90)],
    ids=["batches", "reloads", "pickles"],
)
def test_batches_and_copies_equal_the_loop(name, copied, longest):
    (expected, original), detector = looped(name), NoveltyDetector(**SETTINGS[name])
    for rows in pieces(longest):
        detector.freeze(rows.start in FROZEN)
        found = detector.assess_learn_many(*(column[rows] for column in stream(name)))
        assert found == expected[rows], rows
        detector = copied(detector)
    assert detector.nbytes == original.nbytes


@every_setting
def test_questions_between_the_records_change_nothing(name):
    (records, labels, times), detector = stream(name), NoveltyDetector(**SETTINGS[name])
    for i, (x, expected) in enumerate(zip(records, looped(name)[0], strict=True)):
        detector.freeze(i in FROZEN)
        t, other = times[i], {"stranger": 1.0, **records[i // 2]}
        if i % 3 == 0:
            assert detector.score_one(x, t=t) == expected.score, i
        if i % 7 == 0:
            assert detector.score_many([other, x], t=[times[-1], t])[1] == expected.score, i
        if i % 11 == 0:
            detector.explain_one(other, t=times[0])
        if i % 5 == 0:
            assert detector.assess_many([x], t=[t]) == [expected], i
        detector.learn_one(x, labels[i], t=t)


def test_no_index_is_out_of_bounds_with_the_jit_off():
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", "tests.novelty.uncompiled"]
    environment, root = os.environ | {"NUMBA_DISABLE_JIT": "1"}, Path(__file__).parents[2]
    done = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_earlier_burst_is_not_what_a_later_one_is_expected_to_be():
    points = np.random.default_rng(0).normal(size=(1600, 3))
    points[1000:1025, 1] += 44
    points[1500:1525, 1] += 44
    found = NoveltyDetector().assess_learn_many(points)[1500:1525]
    blames = [assessment.explanation.features[0] for assessment in found if assessment.novel]
    assert blames
    assert all(blame.name == "1" and abs(blame.expected) < 3 for blame in blames)
