"""The detector that keys start from: a new one, or the file that `fit` wrote."""

import hashlib
from dataclasses import replace
from typing import Any

import msgspec

from streamnovelty import NoveltyDetector, storage
from streamnovelty.connectors.cli.settings import Settings
from streamnovelty.errors import SettingsError, StateError

_READING = "reading"
_FIXED = ("window", "alert_rate", "timeseries", "index")
_ADJUSTABLE = ("false_alarm_every", "adapt_after")


class _Reading(msgspec.Struct):
    """How the reference set was read. Records read otherwise would all look novel."""

    left_out: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    time: str | None = None


def save_model(path: str, detector: NoveltyDetector, settings: Settings) -> None:
    """Write what `detector.save` does, and the flags for fields beside it."""
    left_out = (*settings.ignore, *filter(None, [settings.label]))
    reading = _Reading(left_out, settings.text, settings.time)
    storage.write(path, detector.to_state() | {_READING: reading})


def make_detector(settings: Settings) -> tuple[NoveltyDetector, Settings]:
    """Return the detector, and the settings with what a saved one adds to them."""
    given: dict[str, Any] = {
        name: None if value == "all" else value
        for name in (*_FIXED, *_ADJUSTABLE)
        if (value := getattr(settings, name)) is not None
    }
    if settings.model is None:
        if settings.freeze:
            raise SettingsError("--freeze needs --model: a model that learns nothing knows nothing")
        return NoveltyDetector(**given), settings
    state = storage.read(settings.model)
    try:
        detector = NoveltyDetector.from_state(state)
        reading = msgspec.convert(state.get(_READING, {}), _Reading)
    except (StateError, msgspec.ValidationError) as error:
        raise StateError(f"cannot use {settings.model} as --model: {error}") from error
    for name, value in given.items():
        if name in _ADJUSTABLE:
            setattr(detector, name, value)
        elif value != (saved := getattr(detector, name)):
            flag = f"--{name.replace('_', '-')}"
            made = f"without {flag}" if saved is False else f"with {flag} {saved or 'all'}"
            raise SettingsError(f"{settings.model} was made {made}; give {flag} to fit instead")
    if settings.freeze:
        detector.freeze()
    return detector, _inherit(settings, reading)


def digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _inherit(settings: Settings, reading: _Reading) -> Settings:
    """A field that this run gives a role keeps that role."""
    taken = {name.casefold() for _, name in settings.roles.given()}

    def free(*names: str | None) -> tuple[str, ...]:
        return tuple(name for name in names if name and name.casefold() not in taken)

    time, *other_time = (*filter(None, [settings.time]), *free(reading.time)) or [None]
    ignore = (*settings.ignore, *free(*reading.left_out, *other_time))
    return replace(settings, time=time, ignore=ignore, text=(*settings.text, *free(*reading.text)))
