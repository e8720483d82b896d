"""What the three detectors share: their place in River, saving and pickling."""

import abc
import functools
import inspect
import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, ClassVar, Self

from river import base

from streamnovelty import storage
from streamnovelty.detectors.context import savable
from streamnovelty.detectors.guard import Guarded, reads
from streamnovelty.detectors.parameters import INDEXES, WindowSize, check_choice
from streamnovelty.errors import StateError
from streamnovelty.scores.models import KNFST, GPVariance

_SAVABLE = {"timedelta": timedelta, "KNFST": KNFST, "GPVariance": GPVariance}


class Detector(Guarded, base.AnomalyDetector):
    # The attributes that `_restore` makes from `_own_state`.
    _working_parts: ClassVar[tuple[str, ...]]

    def __init__(self, window: WindowSize, index: str) -> None:
        super().__init__()
        self.window = window
        self.index = check_choice("index", index, INDEXES)

    @reads
    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Pickle reads this after the lock is released, so the working parts go as a copy."""
        left_out = ("_lock", "_condition", *self._working_parts)
        attributes = {name: value for name, value in vars(self).items() if name not in left_out}
        return attributes, self._snapshot()

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        if not isinstance(state, tuple):
            raise StateError("this pickle is from an earlier release: open it there and `save` it")
        Guarded.__init__(self)
        vars(self).update(state[0])
        self._restore(state[1])

    @property
    @abc.abstractmethod
    def n_samples(self) -> int:
        """How many samples the window holds."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned, checksummed file that `streamnovelty.load` opens. It is atomic."""
        storage.write(path, self.to_state())

    @reads
    def to_state(self) -> dict[str, Any]:
        """Everything about the detector, as plain data for `storage`."""
        return {
            "detector": self._saved_as(),
            "parameters": {name: _plain(name, getattr(self, name)) for name in _names(type(self))},
            **self._own_state(savable),
        }

    @classmethod
    def from_state(cls, state: Any) -> Self:
        try:
            if state["detector"] != cls._saved_as():
                raise StateError(f"the saved model is a {state['detector']}, not a {cls.__name__}")
            detector = cls(**{name: _rich(value) for name, value in state["parameters"].items()})
            detector._restore(state)
        except StateError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise StateError(f"this is not a whole saved {cls.__name__}: {error!r:.200}") from error
        return detector

    def _snapshot(self) -> dict[str, Any]:
        """A copy of the state that stays in Python, and so may hold any names and labels."""
        return self._own_state(lambda name: name)

    @classmethod
    @abc.abstractmethod
    def _saved_as(cls) -> str: ...

    @abc.abstractmethod
    def _own_state(self, checked: Callable[[Any], Any]) -> dict[str, Any]:
        """Names and labels go through `checked`."""

    @abc.abstractmethod
    def _restore(self, state: dict[str, Any]) -> None:
        """Make new working parts, which share no array with `state`."""


@functools.cache
def _names(kind: type) -> list[str]:
    """The constructor's parameters. River's `_get_params` would inspect them on every call."""
    return list(inspect.signature(kind).parameters)


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, timedelta):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    if type(value) in (KNFST, GPVariance):
        return {type(value).__name__: [value.noise]}
    if callable(value) or hasattr(value, "score"):
        raise StateError(f"{name} is your own code, which saved models never hold; use pickle")
    return value


def _rich(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, arguments),) = value.items()
    return _SAVABLE[kind](*arguments)
