"""What the three detectors share: their place in River, and saving."""

import abc
import functools
import inspect
import os
from datetime import timedelta
from typing import Any, Self

from river import base

from streamnovelty import storage
from streamnovelty.detectors.parameters import INDEXES, WindowSize, check_choice
from streamnovelty.errors import StateError
from streamnovelty.scores.models import KNFST, GPVariance

_SAVABLE = {"timedelta": timedelta, "KNFST": KNFST, "GPVariance": GPVariance}


class Detector(base.AnomalyDetector):
    def __init__(self, window: WindowSize, index: str) -> None:
        self.window = window
        self.index = check_choice("index", index, INDEXES)

    @property
    @abc.abstractmethod
    def n_samples(self) -> int:
        """How many samples the window holds."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned, checksummed file that `streamnovelty.load` opens. It is atomic."""
        storage.write(path, self.to_state())

    def to_state(self) -> dict[str, Any]:
        """Everything about the detector, as plain data for `storage`."""
        return {
            "detector": self._saved_as(),
            "parameters": {name: _plain(name, getattr(self, name)) for name in _names(type(self))},
            **self._own_state(),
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

    @classmethod
    @abc.abstractmethod
    def _saved_as(cls) -> str: ...

    @abc.abstractmethod
    def _own_state(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def _restore(self, state: dict[str, Any]) -> None: ...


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
