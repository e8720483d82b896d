"""An interrupt or an exception at any point leaves a model whole, as of some record."""

import copy
import signal
import threading
from datetime import timedelta
from itertools import cycle
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamnovelty import LOF, LocalKNFST, NoveltyDetector, storage
from streamnovelty.detectors import journal, novelty, numeric
from streamnovelty.errors import InputError
from streamnovelty.neighbors import engine
from streamnovelty.sklearn import LocalKNFSTEstimator, LOFEstimator, NoveltyEstimator
from tests.interrupts import Interrupt, break_in, chosen_points, interrupt, run_out_of_memory
from tests.novelty.messy import messy
from tests.vectors import as_dicts, stream

every_detector = pytest.mark.parametrize("kind", [LOF, LocalKNFST, NoveltyDetector])


def saved(detector):
    return storage.dumps(detector.to_state())


def loaded(kind, data):
    return kind.from_state(storage.loads(data))


class Run:
    """Mixed calls over a stream from row `first` on. `done` counts the rows of those that ended."""

    def __init__(self, start, columns, first):
        self.detector, self.columns, self.done = copy.deepcopy(start), columns, first

    def __call__(self):
        detector, (records, labels, times) = self.detector, self.columns
        for size in cycle([1, 1, 20, 1, 45]):
            if (i := self.done) >= len(records):
                return
            if size == 1:
                detector.score_one(records[i] | {"borrowed": 1.0})
                detector.score_one(records[i], t=times[i])
                detector.learn_one(records[i], labels[i], times[i])
            else:
                detector.score_many(records[i : i + 9])
                detector.score_learn_many(*(column[i : i + size] for column in self.columns))
            self.done = min(i + size, len(records))


def begun(detector, columns, first):
    detector.learn_many(*(column[:first] for column in columns))
    return detector


def broken_runs(start, columns, first):
    """Runs that were cut short. Every third was cut short again as it mended."""
    Run(start, columns, first)()  # Compile first.
    for i, point in enumerate(chosen_points(Run(start, columns, first))):
        run = Run(start, columns, first)
        break_in(run, point, interrupt if i % 2 else run_out_of_memory)
        if i % 3 == 0:
            break_in(run.detector.__getstate__, point % 997 % (10 + i), interrupt)
        yield run


def sparse(count):
    """Words that come and go, so that columns are added and swept, and a gap in time."""
    records = as_dicts(stream("duplicated", count))
    records = [x | {f"word{i // 3}": 1.0} if i % 2 else x for i, x in enumerate(records)]
    return records, [i // 7 % 3 for i in range(count)], np.r_[:120, 500 : 380 + count].tolist()


@pytest.mark.parametrize(
    ("detector", "first"),
    [
        (LOF(3, 30), 0),
        (LOF(3, timedelta(seconds=30), "cosine"), 70),
        (LocalKNFST(4, timedelta(seconds=30)), 70),
        (LocalKNFST(4, None, lambda a, b: a @ b.T), 120),
    ],
    ids=["empty", "cosine", "labelled", "in python"],
)
def test_a_published_method_goes_on_from_some_record(detector, first, monkeypatch):
    monkeypatch.setattr(numeric, "_COLUMNS_BEFORE_A_SWEEP", 16)
    columns = sparse(150)
    expected = detector.clone().score_learn_many(*columns)
    for run in broken_runs(begun(detector.clone(), columns, first), columns, first):
        learnt = run.detector.__getstate__()[1]["window"]["learnt"]
        assert learnt >= run.done
        for each in (copy.deepcopy(run.detector), run.detector):
            rest = each.score_learn_many(*(column[learnt:] for column in columns))
            assert_allclose(rest, expected[learnt:], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("first", "window"), [(0, 60), (240, 300)], ids=["hand-over", "split"])
def test_an_approximate_window_goes_on_from_some_record(first, window, monkeypatch):
    monkeypatch.setitem(engine.MOST_EXACT, "approximate", 20)
    records = as_dicts(stream("drifting", first + 140))
    records[-30:] = [x | {"late": 1.0} for x in records[-30:]]
    columns = records, [None] * len(records), [None] * len(records)
    expected = LOF(3, window, index="exact").score_learn_many(records)
    start = begun(LOF(3, window, index="approximate"), columns, first)
    for run in broken_runs(start, columns, first):
        learnt = run.detector.to_state()["window"]["learnt"]
        assert learnt >= run.done
        # So small a window is searched whole, unless the cells have lost an entry.
        for each in (loaded(LOF, saved(run.detector)), run.detector):
            assert_allclose(each.score_learn_many(records[learnt:]), expected[learnt:], rtol=1e-9)


@pytest.mark.parametrize(
    ("settings", "first"),
    [
        ({}, 0),
        ({"window": 100, "adapt_after": 40}, 700),
        ({"window": timedelta(minutes=20), "timeseries": True}, 460),
    ],
    ids=["empty", "adapting", "series"],
)
def test_a_novelty_detector_is_exactly_as_after_some_record(settings, first, monkeypatch):
    monkeypatch.setattr(novelty, "_ROWS_AT_RISK", 8)
    columns = [column[: first + 100] for column in messy()]
    start = begun(NoveltyDetector(**settings), columns, first)
    looped, rows_learnt = copy.deepcopy(start), {saved(start): first}
    for i in range(first, first + 100):
        looped.learn_one(*(column[i] for column in columns))
        rows_learnt[saved(looped)] = i + 1
    for run in broken_runs(start, columns, first):
        learnt = rows_learnt[saved(run.detector)]
        assert learnt >= run.done
        run.detector.learn_many(*(column[learnt:] for column in columns))
        assert saved(run.detector) == saved(looped)


def fail_while_scoring(detector):
    class Unreadable:
        def items(self):
            raise Interrupt

    with pytest.raises(Interrupt):
        detector.score_one(Unreadable())


def test_mending_repeats_every_kind_of_call_on_what_was_given_then(monkeypatch):
    monkeypatch.setattr(journal, "_LEAST_ROOM", 10**9)
    points, detector = stream("random", 400), NoveltyDetector(None)
    flat, nested, array = {}, {"f0": 0.0, "in": {"list": [0.0, 0.0]}}, np.zeros(3)
    for i, x in enumerate(as_dicts(points[:50])):
        flat |= x
        nested["in"]["list"][0], array[:] = x["f1"], points[50 + i]
        for sample in (flat, nested, array, pd.Series(x), MappingProxyType(flat)):
            detector.learn_one(sample, i % 2, 60 * i)
        detector.learn_many([flat, flat | {"text": "a"}])
        detector.learn_many([nested, {"f0": np.float64(i)}])
        detector.learn_many(array[None])
    detector.adapt_after, detector.false_alarm_every = 5, 50
    with pytest.raises(InputError):
        detector.learn_many([flat, [1.0], flat])
    detector.learn_many(points[100:200] + 30)
    detector.freeze()
    detector.learn_many(points[200:])
    detector.restart()
    before = saved(detector)
    fail_while_scoring(detector)
    assert saved(detector) == before


def test_a_record_that_holds_itself_is_survived():
    detector, record = NoveltyDetector(), {}
    record["self"] = record
    detector.learn_many(stream("random", 100))
    with pytest.raises(InputError):
        detector.learn_one(record)
    fail_while_scoring(detector)
    assert detector.n_samples == 100


def test_a_local_model_that_fails_keeps_the_rows_before():
    class Brittle:
        def score(self, neighborhood):
            return np.nan if neighborhood.similarity.max() < 1e-9 else 1.0

    points, detector = stream("random", 40), LocalKNFST(3, gamma=0.01, one_class=Brittle())
    points[30] = 1e3
    with pytest.raises(InputError, match="finite"):
        detector.score_learn_many(points)
    assert (detector.n_samples, detector.score_one(points[0])) == (30, 1.0)


@every_detector
def test_a_signal_handler_may_save_in_the_middle_of_a_call(kind):
    columns = sparse(150)
    start = begun(kind(window=60), columns, 100)
    undisturbed = Run(start, columns, 100)
    points = chosen_points(undisturbed)
    for point in points:
        run, files = Run(start, columns, 100), []
        break_in(run, point, lambda run=run, files=files: files.append(saved(run.detector)))
        assert saved(run.detector) == saved(undisturbed.detector)
        assert np.isfinite(loaded(kind, *files).score_learn_many(columns[0][:20])).all()


def test_a_change_from_inside_a_call_is_refused():
    detector = LocalKNFST(2, kernel=lambda a, b: detector.learn_one([0.0]))
    detector.learn_many([[1.0], [2.0]])
    with pytest.raises(RuntimeError, match="inside one of its own calls"):
        detector.score_one([3.0])
    assert detector.n_samples == 2


@every_detector
def test_ctrl_c_stops_a_long_batch_and_keeps_its_first_rows(kind, monkeypatch):
    points, detector, chunks = stream("random", 200_000), kind(window=None), iter(range(10**6))
    screened = engine._screened

    def press_in_time(*arguments):
        if next(chunks) == 300:
            threading.Thread(target=signal.raise_signal, args=[signal.SIGINT]).start()
        return screened(*arguments)

    monkeypatch.setattr(engine, "_screened", press_in_time)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        detector.learn_many(points)
    signal.signal(signal.SIGINT, before)
    assert next(chunks) < 450
    assert 1000 < detector.n_samples < len(points) / 3
    assert_array_equal(
        *(d.score_many(points[:9]) for d in (detector, loaded(kind, saved(detector))))
    )


@pytest.mark.parametrize("kind", [LOFEstimator, LocalKNFSTEstimator, NoveltyEstimator])
def test_an_estimator_keeps_some_of_the_rows_that_it_was_adding(kind, monkeypatch):
    monkeypatch.setattr(engine.Engine, "_chunk_length", lambda *_: 10)
    points, labels = stream("random", 100), np.arange(100) % 2
    start, queries = kind().fit(points[:70], labels[:70]), np.r_[points[65::5], points[:3] * 3]

    def adding(stop=100):
        estimator = copy.deepcopy(start)
        return estimator, lambda: estimator.partial_fit(points[70:stop], labels[70:stop])

    expected = [start, *(adding(stop)[1]() for stop in (80, 90, 100))]
    expected = [each.decision_function(queries) for each in expected]
    for point in chosen_points(adding()[1]):
        estimator, work = adding()
        break_in(work, point, interrupt)
        found = copy.deepcopy(estimator).decision_function(queries)
        assert any(np.allclose(found, each, rtol=1e-6) for each in expected)
        assert_allclose(estimator.decision_function(queries), found)
