"""What the three detectors share: labels, time, and saving."""

import abc
import dataclasses
import functools
import inspect
import os
from datetime import timedelta
from typing import Any, Self

import msgspec
import numpy as np
from river import base

from streamnovelty import storage
from streamnovelty.detectors.parameters import INDEXES, WindowSize, check_choice, check_window
from streamnovelty.errors import StateError
from streamnovelty.features.labels import Labels
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors.arrays import held_samples
from streamnovelty.neighbors.clock import Clock
from streamnovelty.neighbors.engine import Engine
from streamnovelty.scores.models import KNFST, GPVariance

_SAVABLE = {"timedelta": timedelta, "KNFST": KNFST, "GPVariance": GPVariance}


class Detector(base.AnomalyDetector):
    _engine: Engine

    def __init__(self, window: WindowSize, index: str) -> None:
        self.window = window
        self.index = check_choice("index", index, INDEXES)
        self._limit, self._duration = check_window(window)
        self._clock = Clock(self._duration) if self._duration else None
        self._labels = Labels()

    @property
    def _supervised(self) -> bool:
        # River's pipelines pass labels only to steps that say this.
        return True

    @property
    def n_samples(self) -> int:
        """How many samples the window holds."""
        return len(self._engine)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned, checksummed file that `streamnovelty.load` opens. It is atomic."""
        storage.write(path, self.to_state())

    def to_state(self) -> dict[str, Any]:
        """Everything about the detector, as plain data for `storage`."""
        return {
            "detector": self._saved_as(),
            "parameters": {name: _plain(name, getattr(self, name)) for name in _names(type(self))},
            "labels": [[code, savable(name)] for code, name in self._labels.names.items()],
            "clock": self._clock and dataclasses.asdict(self._clock),
            **self._own_state(),
        }

    @classmethod
    def from_state(cls, state: Any) -> Self:
        try:
            if state["detector"] != cls._saved_as():
                raise StateError(f"the saved model is a {state['detector']}, not a {cls.__name__}")
            detector = cls(**{name: _rich(value) for name, value in state["parameters"].items()})
            named = [(int(np.int32(code)), hashable(name)) for code, name in state["labels"]]
            detector._labels = Labels(named)
            if detector._clock:
                clock = state["clock"] | {"duration": detector._clock.duration}
                detector._clock = msgspec.convert(clock, Clock)
            detector._restore(state)
        except StateError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise StateError(f"this is not a whole saved {cls.__name__}: {error!r:.200}") from error
        return detector

    @classmethod
    @abc.abstractmethod
    def _saved_as(cls) -> str: ...

    @abc.abstractmethod
    def _own_state(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def _restore(self, state: dict[str, Any]) -> None: ...

    def _label_codes(self, labels: list[Any] | None, count: int) -> Array:
        if labels is None:
            return np.zeros(count, np.int32)
        self._prune_labels()
        return np.fromiter(map(self._labels.code, labels), np.int32, count)

    def _prune_labels(self) -> None:
        self._labels.prune(len(self._engine), lambda: held_samples(self._engine.window)["label"])


@functools.cache
def _names(kind: type) -> list[str]:
    """The constructor's parameters. River's `_get_params` would inspect them on every call."""
    return list(inspect.signature(kind).parameters)


def savable(name: Any) -> Any:
    """A label or feature name, if it would come back from a file as it is."""
    if isinstance(name, tuple):
        return [savable(part) for part in name]
    if name is None or type(name) in (str, bytes, int, float, bool) or isinstance(name, np.generic):
        return name
    raise StateError(f"cannot save {name!r}: use text, numbers or tuples as names and labels")


def hashable(name: Any) -> Any:
    return tuple(map(hashable, name)) if isinstance(name, list) else name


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
