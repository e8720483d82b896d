"""What a person at a terminal sees: incidents with their reasons, above a line of live counts."""

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from streamnovelty.connectors.cli.console import log, printable
from streamnovelty.connectors.web.describe import Clock, describe_blame, spell
from streamnovelty.monitor.loop import Monitor
from streamnovelty.monitor.ports import Alert

REFRESH_SECONDS = 0.25
ALERTS_PER_REFRESH, ALERTS_WAITING = 20, 2000
_FIELDS_SHOWN, _SMALLEST_SHARE = 3, 0.1
_BAR_WIDTH, _RATE_SAMPLES = 20, 20
_ENDINGS = {"calm": "over", "adapted": "now taken as normal"}


class TerminalView:
    """An observer that only queues. Its own thread draws, so a slow terminal holds nothing up."""

    def __init__(self, stream: TextIO, time_format: str | None = None) -> None:
        self._console = Console(file=stream, markup=False, emoji=False, highlight=False)
        self._clock = Clock(time_format)
        self._waiting: deque[Alert] = deque()
        self._skipped = self._skips_told = 0
        self._counts: deque[tuple[float, int]] = deque(maxlen=_RATE_SAMPLES)

    def on_alert(self, alert: Alert) -> None:
        if len(self._waiting) < ALERTS_WAITING:
            self._waiting.append(alert)
        elif alert.status == "open":
            self._skipped += 1

    @contextmanager
    def showing(self, monitor: Monitor) -> Iterator[None]:
        done = threading.Event()
        live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=sys.stderr.isatty(),
        )

        def draw() -> None:
            while not done.wait(REFRESH_SECONDS):
                self._print_alerts(ALERTS_PER_REFRESH)
                live.update(self._status(monitor), refresh=True)

        with ExitStack() as stack:
            stack.callback(self._print_alerts, ALERTS_WAITING)
            stack.enter_context(live)
            self._console.show_cursor()  # A killed process could not bring it back.
            for handler in log.handlers:
                if type(handler) is logging.StreamHandler:  # Messages must go above the counts.
                    stack.callback(handler.setStream, handler.stream)
                    handler.setStream(sys.stderr)
            thread = threading.Thread(target=draw, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(done.set)
            yield

    def _print_alerts(self, most: int) -> None:
        """An incident that has closed by now is shown once, whole."""
        latest: dict[str, Alert] = {}
        new = set()
        for _ in range(min(most, len(self._waiting))):
            alert = self._waiting.popleft()
            latest[alert.incident] = alert
            if alert.status == "open":
                new.add(alert.incident)
        lines = [line for name, alert in latest.items() for line in self._lines(alert, name in new)]
        if skipped := self._skipped - self._skips_told:
            self._skips_told += skipped
            lines.append(Text(f"{skipped:,} incidents came too fast to show", "yellow"))
        if lines:
            self._console.print(Group(*lines), soft_wrap=True)

    def _lines(self, alert: Alert, new: bool) -> list[Text]:
        key = "" if alert.key is None else f"{printable(spell(alert.key))}  "
        ending = alert.ending and _ENDINGS.get(alert.ending, alert.ending)
        novel = (
            f"{alert.novel_records:,} novel" if alert.novel_records else "no single record novel"
        )
        course = f"{ending}, {novel}" if ending else "open"
        record, score = f"record {alert.first_id:,}", f"score {alert.peak_score:.1f}"
        if not new:
            closing = f"{key}{course} since {record}, peak {score}"
            colour = "green" if alert.ending == "calm" else "yellow"
            return [Text.assemble(("○ ", colour), (closing, "dim"))]
        when = self._clock(alert.first_time)
        if isinstance(when, float):
            when = f"{datetime(1970, 1, 1) + timedelta(seconds=when):%Y-%m-%d %H:%M:%S}"
        heading = Text.assemble(
            ("● ", "red"),
            (key, "bold cyan"),
            f"{printable(when)}  " if when else "",
            (f"{record}  ", "dim"),
            (f"{score}  ", "bold red"),
            (course, "dim" if ending else "red"),
        )
        return [heading, *_reasons(alert)]

    def _status(self, monitor: Monitor) -> Text:
        stats, now = monitor.stats, time.monotonic()
        self._counts.append((now, stats.records))
        then, before = self._counts[0]
        parts = []
        if (progress := getattr(monitor.source, "progress", None)) is not None:
            filled = round(progress * _BAR_WIDTH)
            rest = ("─" * (_BAR_WIDTH - filled), "dim")
            parts.append(Text.assemble(("━" * filled, "cyan"), rest, f" {progress:.0%}"))
        parts.append(Text(f"{stats.records:,} records"))
        if now > then:
            parts.append(Text(f"{(stats.records - before) / (now - then):,.0f}/s"))
        if stats.records == stats.warming:
            parts.append(Text("warming up" if stats.records else "waiting", "yellow"))
        else:
            incidents = f"incidents: {stats.incidents_opened:,}, {stats.incidents_open:,} open"
            parts.append(Text(incidents, "bold red" if stats.incidents_open else "green"))
        if (keys := stats.models_in_memory + stats.models_spilled) > 1:
            parts.append(Text(f"{keys:,} keys"))
        troubles = {"refused": stats.rejects, "behind": stats.lag, "unsent": stats.alerts_pending}
        parts += [Text(f"{count:,} {name}", "yellow") for name, count in troubles.items() if count]
        return Text.assemble("\n", Text.assemble((" · ", "dim")).join(parts))


def _reasons(alert: Alert) -> Iterator[Text]:
    for rank, blame in enumerate(alert.explanation.features[:_FIELDS_SHOWN]):
        if rank == 0 or blame.share >= _SMALLEST_SHARE:
            words = describe_blame(blame)
            name, value, expected = (printable(words[w]) for w in ("name", "value", "expected"))
            share = (f" ({blame.share:.0%})", "dim")
            yield Text.assemble("    ", (name, "bold"), f" was {value}, expected {expected}", share)
