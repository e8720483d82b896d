"""The boundary of a detector: one call at a time, and none on a model that was left half changed.

Kernels do not check their indices, and most calls change several arrays in turn. So a call that is
cut short, by Ctrl-C or by any exception, marks the model as torn, and the next call mends it first.
Nothing inside the boundary needs to be safe against threads or exceptions.
"""

import abc
import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from streamnovelty.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])

_WHOLE, _BUSY, _TORN = range(3)


class Guarded(abc.ABC):
    """Each public call is marked `reads` or `changes`, or passes its work on to one that is."""

    def __init__(self) -> None:
        self._lock, self._condition = threading.RLock(), _WHOLE

    @abc.abstractmethod
    def _mend(self) -> None:
        """Replace the working parts by whole ones, as of some record.

        It may be cut short itself. The old parts may still be in use, so it only reads them.
        """


def reads(method: Method) -> Method:
    """Guard a call that learns nothing. It may interrupt another, as a signal handler does."""

    def on_a_copy(busy: Guarded, *arguments: Any, **named: Any) -> Any:
        copy = object.__new__(type(busy))
        vars(copy).update(vars(busy))
        copy._mend()
        return method(copy, *arguments, **named)

    return _guarded(method, on_a_copy)


def changes(method: Method) -> Method:
    """Guard a call that changes the model. It may raise `InputError` only with the model whole."""

    def refuse(*_: Any, **__: Any) -> None:
        raise RuntimeError("a detector cannot be changed from inside one of its own calls")

    return _guarded(method, refuse)


def _guarded(method: Method, if_busy: Callable[..., Any]) -> Method:
    if list(inspect.signature(method).parameters) == ["self", "x", "y", "t"]:
        return cast(Method, functools.wraps(method)(_guarded_event(method, if_busy)))

    def unpacking(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, arguments, named, _: function(self, *arguments, **named)

    guarded = _guarded_event(unpacking(method), unpacking(if_busy))
    call = functools.wraps(method)(
        lambda self, *arguments, **named: guarded(self, arguments, named)
    )
    return cast(Method, call)


def _guarded_event(method: Callable[..., Any], if_busy: Callable[..., Any]) -> Callable[..., Any]:
    """A single event's time counts, and `*arguments` or `with` would double what this adds.

    Python runs signal handlers after calls and in loops, so none can keep the `except` and
    `finally` blocks from their work.
    """

    def call(self: Guarded, x: Any, y: Any = None, t: Any = None) -> Any:
        try:
            self._lock.acquire()
            if (before := self._condition) == _BUSY:
                return if_busy(self, x, y, t)
            try:
                self._condition = _BUSY
                if before == _TORN:
                    self._mend()
                result = method(self, x, y, t)
                self._condition = _WHOLE
            except InputError:
                self._condition = _WHOLE
                raise
            except BaseException:
                self._condition = _TORN
                raise
            return result
        finally:
            try:  # noqa: SIM105
                self._lock.release()
            except RuntimeError:  # The wait for it was interrupted.
                pass

    return call
