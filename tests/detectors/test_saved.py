"""Saved models of every format open whole, and damaged ones are refused without harm."""

import contextlib
import copy

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamnovelty import load, storage
from streamnovelty.errors import InputError, StateError
from tests.fixtures.make_models import MODELS, SAVED, feed, path_of

every_model = pytest.mark.parametrize("name", MODELS)


@every_model
@pytest.mark.parametrize("version", range(1, storage.VERSION + 1))
def test_a_saved_model_goes_on_as_a_fresh_replay_does(name, version):
    expected = feed(name, MODELS[name](), 0, SAVED + 100)[SAVED:]
    scores = feed(name, load(path_of(name, version)), SAVED, SAVED + 100)
    assert scores == pytest.approx(expected, rel=1e-4, abs=1e-6)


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
