"""Saved models of every format open whole, and damaged ones are refused without harm."""

import contextlib
import copy

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from streamnovelty import NoveltyDetector, load, storage
from streamnovelty.errors import InputError, StateError
from tests.fixtures.make_models import MODELS, SAVED, feed, path_of, records

every_model = pytest.mark.parametrize("name", MODELS)
# Format 1 held another method's statistics, so only their records carry over.
MIGRATED = ("novelty", "series")
migrated = pytest.mark.parametrize("name", MIGRATED)


@pytest.mark.parametrize(
    ("name", "version"),
    [
        (name, version)
        for name in MODELS
        for version in range(2 if name in MIGRATED else 1, storage.VERSION + 1)
    ],
)
def test_a_saved_model_goes_on_as_a_fresh_replay_does(name, version):
    expected = feed(name, MODELS[name](), 0, SAVED + 100)[SAVED:]
    scores = feed(name, load(path_of(name, version)), SAVED, SAVED + 100)
    assert scores == pytest.approx(expected, rel=1e-4, abs=1e-6)


@migrated
@pytest.mark.parametrize("frozen", [False, True])
def test_a_detector_of_format_1_opens_whole(name, frozen):
    old = storage.read(path_of(name, 1)) | {"frozen": frozen}
    detector = NoveltyDetector.from_state(old)
    new, stored = detector.to_state(), old["records"]
    order = np.argsort(new["records"]["notes"]["number"])
    for note in ("time", "label"):
        assert_array_equal(new["records"]["notes"][note][order], stored[note])
    for before, now in zip(old["fields"], new["fields"], strict=True):
        assert list(before[:2]) == now[:2]
        assert_array_equal(new["records"]["rows"][order, now[2]], stored["rows"][:, before[2]])
    assert (new["texts"], detector.frozen) == (old["texts"], frozen)
    assert [detector.assess_one(x).label for x in records(name, SAVED, SAVED + 2)] == [0, 1]


@migrated
def test_a_detector_of_format_1_judges_at_once(name):
    detector, steps = load(path_of(name, 1)), np.arange(SAVED, SAVED + 100)
    ordinary = records(name, SAVED, SAVED + 100)
    gross = detector.assess_one(ordinary[0] | {"a": 50.0}, t=60.0 * SAVED)
    assert (gross.ready, gross.novel, gross.in_incident) == (True, True, True)
    found = detector.assess_learn_many(ordinary, t=60.0 * steps)
    assert all(each.ready and not each.in_incident for each in found)
    assert sum(each.novel for each in found) <= 3  # A fresh replay marks two as well.


@migrated
def test_a_detector_of_format_1_is_saved_in_todays(name, tmp_path):
    detector = load(path_of(name, 1))
    detector.save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes()[len(storage.MAGIC)] == storage.VERSION
    scores = [feed(name, each, SAVED, SAVED + 200) for each in (detector, load(tmp_path / "model"))]
    assert_array_equal(*scores)


def test_a_later_format_asks_for_an_upgrade(monkeypatch):
    monkeypatch.setattr(storage, "VERSION", storage.VERSION + 1)
    data = storage.dumps({})
    monkeypatch.undo()
    with pytest.raises(StateError, match="upgrade"):
        storage.loads(data)


def places(tree):
    for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(child, dict | list):
            yield from places(child)


ODD = st.sampled_from([None, -1, 0, 1, 7, 10**6, 2**62, np.nan, np.inf, 1e300, "x", [], {}, True])


@every_model
@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.data())
def test_a_wrong_state_with_a_right_checksum_is_refused_or_harmless(name, data):
    sound = load(path_of(name, storage.VERSION))
    state = copy.deepcopy(sound.to_state())
    parent, key = data.draw(st.sampled_from(list(places(state))))
    old, odd = parent[key], data.draw(ODD)
    if isinstance(old, np.ndarray) and old.size and isinstance(odd, int | float):
        parent[key] = old[:-1] if odd is True else old.copy()
        with np.errstate(all="ignore"), contextlib.suppress(OverflowError, ValueError, IndexError):
            parent[key].flat[data.draw(st.integers(0, old.size - 1))] = odd
    else:
        parent[key] = odd
    with contextlib.suppress(StateError, InputError), np.errstate(all="ignore"):
        model = type(sound).from_state(storage.loads(storage.dumps(state)))
        assert len(feed(name, model, SAVED, SAVED + 120)) == 120
