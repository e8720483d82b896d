"""Breaking into a call at a chosen point. INTERRUPTS=100000 tries every line that it passes."""

import contextlib
import inspect
import os
import sys
from pathlib import Path

import streamnovelty
from tests.novelty.streams import random

_PRODUCT = str(Path(streamnovelty.__file__).parent)
# These hold locks. As with a real signal, nothing comes between a `finally` and its first call.
_ONLY_AT_RETURNS = ("guard.py", "estimators.py")
_MOST = int(os.environ.get("INTERRUPTS", 20))


class Interrupt(KeyboardInterrupt):
    pass


def interrupt():
    raise Interrupt


def run_out_of_memory():
    raise MemoryError


def chosen_points(work):
    """The numbers of some points that `work` passes. A rare line is as likely as a common one."""
    places, rng = {}, random()
    for number, place in enumerate(break_in(work, -1, None)):
        places.setdefault(place, []).append(number)
    return rng.permutation([rng.choice(numbers) for numbers in places.values()])[:_MOST].tolist()


def break_in(work, number, action):
    """Run `work`, and `action` at its point `number`: a line of the product, or a call's return."""
    passed = []

    def reach(frame, event):
        passed.append((frame.f_code, frame.f_lineno, event))
        if len(passed) - 1 == number:
            action()

    def on_line(frame, event, _):
        if event == "line":
            reach(frame, event)
        return on_line

    def on_call(frame, *_):
        name = frame.f_code.co_filename
        return (
            on_line if name.startswith(_PRODUCT) and not name.endswith(_ONLY_AT_RETURNS) else None
        )

    def on_return(frame, event, _):
        code = frame.f_code
        is_plain = (
            code.co_filename.startswith(_PRODUCT) and not code.co_flags & inspect.CO_GENERATOR
        )
        if is_plain and event.endswith("return"):
            reach(frame, event)

    with contextlib.suppress(Interrupt, MemoryError):
        try:
            sys.settrace(on_call)
            sys.setprofile(on_return)
            work()
        finally:
            sys.setprofile(None)
            sys.settrace(None)
    return passed
