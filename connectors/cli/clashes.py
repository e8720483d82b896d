"""Refuses a run that would write over something that it reads, or write twice to one place."""

import os
import re
import stat
import sys
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import IO, Any

from streamnovelty.connectors.kafka.address import Address, is_kafka
from streamnovelty.errors import SettingsError

# A login gives away a URL that lacks its two slashes. One letter before the colon is a drive.
_URL = re.compile(r"://|^[a-z][a-z0-9+.-]+:.*@", re.IGNORECASE)


def check_clashes(
    reads: Mapping[str, str | None], writes: Mapping[str, str | None], state: str | None = None
) -> None:
    """Both map what the user calls a place to its path or URL, where "-" is a standard stream."""
    for name, place in {**reads, **writes}.items():
        if not is_kafka(place):
            check_path(name, place)
    check_path("--state", state)
    taken = {_identity(place, sys.stdin): name for name, place in reads.items() if place}
    for name, place in writes.items():
        if not place or (identity := _identity(place, sys.stdout)) is None:
            continue
        if identity in taken:
            raise SettingsError(f"{name} and {taken[identity]} are the same; name another place")
        taken[identity] = name
        path = Path(os.path.realpath(place))
        reserved = path.name == "lock" or ".checkpoint" in path.name
        if state and reserved and path.parent == Path(os.path.realpath(state)):
            raise SettingsError(f"{name} is one of the state folder's own files")


def check_path(name: str, path: str | None) -> None:
    """Refuse a URL before it is taken for a file, whose errors would repeat its password."""
    if path and _URL.search(path):
        raise SettingsError(
            f"{name} cannot be that URL: give a path or, for the source, --output or --rejects "
            "of run, kafka://HOST:PORT/TOPIC"
        )


def check_folder(path: str) -> None:
    """Fail before the work whose result would have nowhere to go."""
    check_path("the file to write", path)
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise SettingsError(f"cannot write {path}: there is no folder {folder}")


def _identity(place: str, standard: IO[Any]) -> Hashable:
    """The same for any two names of one file. None for a device, which cannot be overwritten."""
    if is_kafka(place):
        return Address.parse(place)
    try:
        status = os.fstat(standard.fileno()) if place == "-" else os.stat(place)
    except (OSError, ValueError, AttributeError):
        return standard if place == "-" else os.path.realpath(place)
    if stat.S_ISREG(status.st_mode):
        return status.st_dev, status.st_ino
    return standard if place == "-" else None
