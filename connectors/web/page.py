"""The one page of both views, with its scripts and styles inside and leave to load nothing else."""

import base64
import hashlib
import json
import math
from datetime import timedelta
from importlib.resources import files
from string import Template
from typing import Any

from streamnovelty.detectors.novelty import NoveltyDetector
from streamnovelty.monitor.stats import Stats
from streamnovelty.novelty.alarm import budget
from streamnovelty.schema.names import Names

_STYLES = ("uplot/uPlot.min.css", "page.css")
_SCRIPTS = ("text.js", "axes.js", "charts.js", "summary.js", "incidents.js", "page.js")
_COUNTS = (
    *("records", "warming", "rejects", "novel", "incidents_opened", "incidents_open", "lag"),
    *("models_in_memory", "models_spilled", "models_dropped", "alerts_pending", "alerts_abandoned"),
    "problem",
)


def render(report: dict[str, Any] | None) -> bytes:
    """Return the page of a report or, for None, the live page, which asks for its data."""
    style = "\n".join(map(_read, _STYLES))
    library = f"/* uPlot\n{_read('uplot/LICENSE')}*/\n{_read('uplot/uPlot.iife.min.js')}"
    script = "\n".join(['"use strict";', library, *map(_read, _SCRIPTS)])
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    if report is None:
        policy += "; connect-src 'self'"
    template = Template(_read("page.html"))
    return template.substitute(
        policy=policy, style=style, script=script, data=to_json(report)
    ).encode()


def to_json(data: Any) -> str:
    """Without a "<", nothing in it can end the script element that holds it."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def describe_run(source: str, roles: Names, detector: NoveltyDetector) -> dict[str, Any]:
    """A page gets passed around, so it names no folder, server or hook."""
    return {
        "title": "standard input" if source == "-" else source.replace("\\", "/").split("/")[-1],
        "key_field": roles.key,
        "window": str(detector.window or "all"),
        "alert_rate": detector.alert_rate,
        "false_alarm_every": _spacing(detector.false_alarm_every),
        "timeseries": detector.timeseries,
        "frozen": detector.frozen,
    }


def describe_stats(stats: Stats) -> dict[str, Any]:
    return {"stats": {name: getattr(stats, name) for name in _COUNTS}}


def _spacing(false_alarm_every: int | timedelta | None) -> dict[str, float]:
    """In records, in seconds, or both for whichever comes first."""
    limits = zip(("records", "seconds"), budget(false_alarm_every), strict=True)
    return {unit: limit for unit, limit in limits if limit < math.inf}


def _read(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
