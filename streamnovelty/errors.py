"""The errors that a user can act on. The command prints them without a traceback."""


class StreamNoveltyError(Exception):
    """Base class. The message names the cause and, where there is one, the remedy."""


class SettingsError(StreamNoveltyError, ValueError):
    """A parameter, flag or configuration entry is unknown or out of range."""


class InputError(StreamNoveltyError, ValueError):
    """A sample or a source cannot be read. No model has changed."""


class StateError(StreamNoveltyError, ValueError):
    """A saved model or checkpoint cannot be used or written. Nothing on disk has been lost."""
