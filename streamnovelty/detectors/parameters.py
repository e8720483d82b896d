"""Checks of constructor parameters, with messages that say what to do."""

import numbers
from collections.abc import Collection
from datetime import timedelta
from typing import Any

import numpy as np

from streamnovelty.errors import SettingsError

WindowSize = int | timedelta | None
INDEXES = ("auto", "exact", "approximate")


def check_count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1:
        raise SettingsError(f"{name} must be a whole number of at least 1, not {value!r}")
    return min(int(value), 2**31 - 1)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise SettingsError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SettingsError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_between(name: str, value: Any, low: float, high: float, closed: bool = False) -> float:
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if low < number < high or (closed and number in (low, high)):
            return number
    raise SettingsError(f"{name} must be a number between {low:g} and {high:g}, not {value!r}")


def check_span(name: str, value: Any, least: int, words: Collection[str] = ()) -> Any:
    """None, a count of records, a duration, or one of `words`."""
    if value is None or (isinstance(value, str) and value in words):
        return value
    if isinstance(value, timedelta) and value > timedelta(0):
        return value
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= least:
        return min(int(value), 2**62)
    choices = ", ".join([f"a count of at least {least}", "a positive timedelta", *map(repr, words)])
    raise SettingsError(f"{name} must be {choices} or None, not {value!r}")


def check_window(window: Any) -> tuple[int | None, float | None]:
    """The window as a count of samples and as seconds, of which at most one is set."""
    if window is None:
        return None, None
    if isinstance(window, timedelta) and window > timedelta(0):
        return None, window.total_seconds()
    try:
        return check_count("window", window), None
    except SettingsError:
        raise SettingsError(
            f"window must be a count of at least 1, a positive timedelta or None, not {window!r}"
        ) from None
