"""An alert in words, for people. What came from the data stays text wherever it is shown."""

import re
from typing import Any

from streamnovelty.monitor.ports import Alert
from streamnovelty.novelty.results import FeatureContribution

FIELDS_SHOWN = 3
KEYS_SHOWN = 5

# Chat services agree on no escape, and Alertmanager passes text on to any of them, so characters
# that ping, link or format become their full-width twins. An underscore within a word is harmless.
_ACTIVE = re.compile(r"[@<>&*`~|\[\]\\]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_FULL_WIDTH = 0xFEE0


def literal(value: Any, limit: int = 80) -> str:
    """One bounded line that no terminal, header or chat service acts on."""
    text = "missing" if value is None else str(value)
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    text = "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in text)
    return _ACTIVE.sub(lambda match: chr(ord(match[0]) + _FULL_WIDTH), text)


def headline(alert: Alert) -> str:
    if alert.summarised:
        subject = f"Storm of {_count(alert.summarised, 'more incident')}"
    else:
        subject = f"Novel behaviour{_on(alert)}"
    if alert.status == "open":
        return subject
    return f"{'Resolved' if alert.ending in (None, 'calm') else 'Closed'}: {subject}"


def details(alert: Alert) -> list[str]:
    """The lines below the headline. None starts with the user's text, which could be a command."""
    if alert.summarised:
        lines = _storm(alert)
    elif alert.status == "open":
        lines = [f"Score {alert.peak_score:.3g} at {_place(alert.first_id, alert.first_time)}."]
        if not alert.novel_records:
            lines.append("That record is not novel by itself, but the evidence has added up.")
    else:
        span = f"at {_place(alert.first_id, alert.first_time)}"
        if alert.last_id != alert.first_id:
            span = f"from {span.removeprefix('at ')} to {_place(alert.last_id, alert.last_time)}"
        peak = f"peak score {alert.peak_score:.3g}"
        if alert.novel_records:
            lines = [f"{_count(alert.novel_records, 'novel record')} {span}, {peak}."]
        else:
            lines = [f"Unusual {span}, {peak}. No record was novel by itself."]
        if alert.ending == "adapted":
            lines.append("It has not gone back: the change lasted, and is now taken as normal.")
        elif alert.ending not in (None, "calm"):
            lines.append(f"It may not be over: {alert.ending}.")
    lines += map(_blame, alert.explanation.features[:FIELDS_SHOWN])
    partition = "" if alert.partition is None else f", partition {literal(alert.partition)}"
    return [*lines, f"Incident {literal(alert.incident)}{partition}"]


def describe(alert: Alert) -> str:
    """The whole message on one line."""
    return f"{headline(alert)}. {' '.join(details(alert))}"


def _storm(alert: Alert) -> list[str]:
    lines = ["Too many opened to send one by one." if alert.status == "open" else "All are closed."]
    if alert.keys:
        more = ", …" if len(alert.keys) > KEYS_SHOWN else ""
        lines.append(
            f"Keys: {', '.join(literal(key, 40) for key in alert.keys[:KEYS_SHOWN])}{more}"
        )
    place = _place(alert.first_id, alert.first_time)
    return [*lines, f"The highest score was {alert.peak_score:.3g}{_on(alert)} at {place}."]


def _blame(blame: FeatureContribution) -> str:
    value, expected = blame.value, blame.expected
    if isinstance(value, float) and isinstance(expected, float):
        # Enough digits to tell them apart, however large their common offset.
        digits = next((n for n in range(4, 17) if f"{value:.{n}g}" != f"{expected:.{n}g}"), 4) + 1
    else:
        digits = 6
    value, expected = (f"{x:.{digits}g}" if isinstance(x, float) else x for x in (value, expected))
    usual = "" if expected is None else f", expected {literal(expected)}"
    return f"• {literal(blame.name)} was {literal(value)}{usual} ({blame.share:.0%})"


def _on(alert: Alert) -> str:
    return "" if alert.key is None else f" on {literal(alert.key)}"


def _place(record: int, time: Any) -> str:
    return f"record {record}" if time is None else f"record {record} ({literal(time, 40)})"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
