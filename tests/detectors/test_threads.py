"""Threads may share a detector or an estimator."""

import inspect
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamnovelty import LOF, LocalKNFST, NoveltyDetector
from streamnovelty.neighbors import engine
from streamnovelty.sklearn import LocalKNFSTEstimator, LOFEstimator, NoveltyEstimator
from tests.interrupts import Interrupt
from tests.vectors import as_dicts, loop, stream

every_detector = pytest.mark.parametrize("kind", [LOF, LocalKNFST, NoveltyDetector])
POINTS = stream("random", 900, 4)


@pytest.fixture(autouse=True)
def _switch_often():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def together(*works):
    with ThreadPoolExecutor(len(works)) as pool:
        return [future.result() for future in [pool.submit(work) for work in works]]


@every_detector
def test_threads_get_their_own_scores(kind):
    detector = kind()
    detector.learn_many(POINTS[:300])
    shares = np.split(POINTS[300:] * 2, 3)
    found = together(*(lambda own=own: list(map(detector.score_one, own)) for own in shares))
    assert_array_equal(found, list(map(detector.score_many, shares)))


@every_detector
def test_readers_see_the_model_between_records_and_do_not_disturb_it(kind):
    records, query = as_dicts(POINTS), {"f0": 3.0, "new": 1.0}
    alone, shared, expected = kind(window=200), kind(window=200), []
    possible = {alone.score_one(query)}
    for x in records:
        expected += [*loop(alone, [x])]
        possible.add(alone.score_one(query))
    scores, *seen = together(
        lambda: loop(shared, records),
        lambda: [shared.score_one(query) for _ in range(600)],
        lambda: [shared.score_many([query] * 9)[0] for _ in range(100)],
        lambda: [pickle.loads(pickle.dumps(shared)).score_one(query) for _ in range(30)],
    )
    assert_array_equal(scores, expected)
    assert set(np.concatenate(seen)) <= possible


@every_detector
def test_no_writer_loses_a_record(kind):
    detector = kind(window=None, **{"adapt_after": 0} if kind is NoveltyDetector else {})
    together(
        lambda: list(map(detector.learn_one, POINTS[:300])),
        lambda: list(map(detector.learn_many, np.split(POINTS[300:], 60))),
    )
    assert detector.n_samples == len(POINTS)


@every_detector
def test_every_public_call_waits_for_the_guard(kind):
    """A new method or property that forgets it fails here."""
    detector, given = kind(), {"x": POINTS[0], "X": POINTS[:2], "path": "/"}
    own = {
        name for base in kind.__mro__ if "streamnovelty" in base.__module__ for name in vars(base)
    }
    names = {name for name in own if name[0] != "_"} - {
        "from_state",
        "false_alarm_every",
        "adapt_after",
    }

    class Taken:
        def acquire(self):
            raise Interrupt

        def release(self):
            raise RuntimeError

    def use(name):
        member = getattr(detector, name)
        needed = [p for p in inspect.signature(member).parameters.values() if p.default is p.empty]
        member(*(given.get(parameter.name) for parameter in needed))

    detector._lock = Taken()
    for name in names:
        with pytest.raises(Interrupt):
            use(name)


@every_detector
def test_a_generator_of_rows_may_call_the_detector(kind):
    detector = kind()
    detector.learn_many(x for x in POINTS[:50] if not detector.learn_one(-x))
    assert detector.n_samples == 100


def test_an_interrupted_batch_stops_its_other_threads(monkeypatch):
    lof, calls, screened = LOF(), [], engine._screened
    lof.learn_many(POINTS)

    def fail_once(screen, points):
        calls.append(threading.get_ident())
        if np.array_equal(points[0], queries[0]):
            raise Interrupt
        return screened(screen, points)

    queries = stream("random", 200_000, 4, seed=1)
    monkeypatch.setattr(engine, "usable_cores", lambda: 2)
    monkeypatch.setattr(engine, "_screened", fail_once)
    with pytest.raises(Interrupt):
        lof.score_many(queries)
    assert threading.get_ident() != calls[-1]
    assert len(calls) < 700  # of some 1,500 in a thread's share


@pytest.mark.parametrize("kind", [LOFEstimator, LocalKNFSTEstimator, NoveltyEstimator])
def test_an_estimator_predicts_while_it_is_fitted(kind):
    batches, queries = np.split(POINTS[100:200], 5), POINTS[95:105] * 2

    def fit(estimator, after_each):
        for batch in batches:
            after_each(estimator.partial_fit(batch))
        after_each(estimator.fit(POINTS[200:300]))

    alone, shared = (kind().fit(POINTS[:100]) for _ in range(2))
    possible = [alone.decision_function(queries)]
    fit(alone, lambda fitted: possible.append(fitted.decision_function(queries)))
    _, *seen = together(
        lambda: fit(shared, id),
        lambda: [shared.decision_function(queries) for _ in range(30)],
        lambda: [pickle.loads(pickle.dumps(shared)).decision_function(queries) for _ in range(5)],
    )
    assert all(np.isclose(each, possible).all(axis=1).any() for each in np.concatenate(seen))
    assert_allclose(shared.decision_function(queries), possible[-1])
