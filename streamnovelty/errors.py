"""The errors that a user can act on. The command prints them without a traceback."""

from typing import Any


class StreamNoveltyError(Exception):
    """Base class. The message names the cause and, where there is one, the remedy."""


class SettingsError(StreamNoveltyError, ValueError):
    """A parameter, flag or configuration entry is unknown or out of range."""


class InputError(StreamNoveltyError, ValueError):
    """A sample or a source cannot be read. No model has changed."""


class StateError(StreamNoveltyError, ValueError):
    """A saved model or checkpoint cannot be used or written. Nothing on disk has been lost."""


class RecordError(InputError):
    """Row `row` of a batch is bad. The rows before it were taken, and gave `assessments`."""

    def __init__(self, reason: str, row: int = 0) -> None:
        super().__init__(reason)
        self.row = row
        self.assessments: list[Any] = []
