"""What comes beside the samples: their labels, and the times that a time window runs on."""

import math
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from streamnovelty.detectors.parameters import WindowSize, check_window
from streamnovelty.errors import InputError, StateError
from streamnovelty.features.labels import Labels
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors.clock import Clock
from streamnovelty.schema.times import to_seconds
from streamnovelty.schema.values import is_present


class Context:
    def __init__(self, window: WindowSize) -> None:
        self.limit, self.duration = check_window(window)
        self.clock = Clock(self.duration) if self.duration else None
        self.labels = Labels()

    def check(self, labels: list[Any] | None, times: list[float]) -> None:
        """Raise whatever `codes` and `clocks` would, before anything has changed."""
        if self.clock and self.clock.newest is None and times and math.isnan(times[0]):
            raise InputError("a window given as a duration needs each sample's time: pass t=")
        try:
            if labels:
                set(labels)
        except TypeError as error:
            raise InputError(f"a label must be one hashable value: {error}") from None

    def codes(self, labels: list[Any], size: int, held: Callable[[], Array]) -> list[int]:
        """`held` gives the codes of the `size` samples in the window."""
        self.labels.prune(size, held)
        return list(map(self.labels.code, labels))

    def clocks(self, times: list[float]) -> list[float]:
        return list(map(self.clock.advance, times)) if self.clock else [0.0] * len(times)

    def to_state(self, checked: Callable[[Any], Any]) -> dict[str, Any]:
        return {
            "labels": [[code, checked(name)] for code, name in self.labels.names.items()],
            "clock": self.clock and msgspec.structs.asdict(self.clock),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.labels = Labels(
            (int(np.int32(code)), hashable(name)) for code, name in state["labels"]
        )
        if self.clock:
            self.clock = msgspec.convert(state["clock"] | {"duration": self.duration}, Clock)


def seconds(time: Any) -> float:
    """NaN if the sample has no time."""
    return to_seconds(time) if is_present(time) else math.nan


def savable(name: Any) -> Any:
    """A label or feature name, if what comes back from a file would be equal to it."""
    if isinstance(name, tuple):
        return [savable(part) for part in name]
    if name is None or isinstance(name, str | bytes | int | float | np.number | np.bool_):
        return name
    raise StateError(f"cannot save {name!r}: use text, numbers or tuples as names and labels")


def hashable(name: Any) -> Any:
    return tuple(map(hashable, name)) if isinstance(name, list) else name
