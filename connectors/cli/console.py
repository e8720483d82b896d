"""The command's dealings with its process: messages on stderr, and signals."""

import gc
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from streamnovelty.monitor.stats import Stats

if TYPE_CHECKING:
    from streamnovelty.monitor import Monitor

log = logging.getLogger("streamnovelty")
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def printable(text: str) -> str:
    """Spell out control characters, so that data cannot steer a terminal or forge a log line."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"streamnovelty: {printable(record.message)}"


@contextmanager
def log_to_stderr() -> Iterator[None]:
    handler, level = logging.StreamHandler(sys.stderr), log.level
    handler.setFormatter(_Formatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def run_to_end(monitor: "Monitor") -> Stats:
    """Run until the input ends, SIGTERM or Ctrl-C; the last then raises KeyboardInterrupt.

    A signal lets the monitor finish its batch and save. A second one ends the process at once.
    """
    received = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        monitor.stop()
        for ending in _ENDING_SIGNALS:
            signal.signal(ending, signal.SIG_DFL)

    before = {ending: signal.signal(ending, stop) for ending in _ENDING_SIGNALS}
    # Records make no cycles, and with thousands of models each needless collection is slow.
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        stats = monitor.run()
    finally:
        gc.set_threshold(*thresholds)
        for ending, handler in before.items():
            signal.signal(ending, handler)
    if signal.SIGINT in received:
        raise KeyboardInterrupt
    return stats


def report_end(stats: Stats, key: str | None) -> None:
    log.info("%s", summarise(stats))
    if stats.records and stats.warming == stats.records:
        keys = stats.models_in_memory + stats.models_spilled + stats.models_dropped
        shared = f", since the records were split among {keys:,} values of {key!r}"
        log.warning("no record got a score: warm-up has not ended%s", shared if keys > 1 else "")


def summarise(stats: Stats) -> str:
    counts = {
        "records": stats.records,
        "in warm-up": stats.warming - stats.empty,
        "novel": stats.novel,
        "incidents": stats.incidents_opened,
        "refused": stats.rejects,
    }
    if stats.empty:
        counts["empty"] = stats.empty
    if stats.bad_values:
        counts["bad values"] = stats.bad_values
    if stats.models_dropped:
        counts["models dropped"] = stats.models_dropped
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())
