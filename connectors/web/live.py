"""The live page and the data that it polls for. All of this runs on the clients' threads."""

import heapq
import threading
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from streamnovelty.connectors.web import page
from streamnovelty.connectors.web.activity import TICK_SECONDS, WARMING, Activity, Tick
from streamnovelty.connectors.web.describe import Clock, describe_incident
from streamnovelty.connectors.web.server import Response, Route
from streamnovelty.connectors.web.trace import describe_scores, describe_signals
from streamnovelty.monitor.stats import Stats

NOW_TICKS, KEYS_LISTED = 30, 100
_RATE_SECONDS = 10


def live_routes(
    activity: Activity, stats: Stats, heading: dict[str, Any], time_format: str | None = None
) -> dict[str, Route]:
    clock, one_at_a_time = Clock(time_format), threading.Lock()

    @lru_cache(maxsize=8)
    def snapshot(key: str | None, tick: float) -> bytes:
        """Made once a tick, however many browsers ask."""
        data = describe_activity(activity, key, clock) | page.describe_stats(stats)
        return page.to_json(heading | data).encode()

    def serve_data(query: Mapping[str, str]) -> Response:
        with one_at_a_time:
            body = snapshot(query.get("key"), time.monotonic() // TICK_SECONDS)
        return Response(body, "application/json")

    def serve_page(query: Mapping[str, str]) -> Response:
        headers = {"Content-Security-Policy": "frame-ancestors 'none'"}
        return Response(page.render(None), "text/html; charset=utf-8", headers=headers)

    return {"/": serve_page, "/live.json": serve_data}


def describe_activity(activity: Activity, key: str | None, clock: Clock) -> dict[str, Any]:
    """The timeline is that of `key`, or of all keys for None."""
    ticks, incidents = activity.look()
    return {
        "now": time.time(),
        "last_time": ticks[-1].time if ticks else None,
        "throughput": _throughput(ticks),
        "warming_now": ticks[-1].warming / ticks[-1].records if ticks else None,
        "timeline": _timeline(ticks, key, list(activity.signals.names)),
        "keys": _most_novel(ticks[-NOW_TICKS:]),
        "incidents": [
            describe_incident(alert, opening, clock) | {"x": [first, last]}
            for alert, opening, first, last in reversed(incidents)
        ],
    }


def _throughput(ticks: list[Tick]) -> float:
    """Over whole ticks, and the silence since the last of them."""
    now = time.time()
    recent = [tick for tick in ticks if tick.time > now - _RATE_SECONDS]
    if not recent:
        return 0.0
    end = max(recent[-1].time + TICK_SECONDS, now - TICK_SECONDS)
    return sum(tick.records for tick in recent) / max(end - recent[0].time, TICK_SECONDS)


def _timeline(ticks: list[Tick], key: str | None, names: list[str]) -> dict[str, Any]:
    ticks = [tick for tick in ticks if key is None or key in tick.keys]
    scores = np.empty(len(ticks))
    low, high = np.full((2, len(names), len(ticks)), np.nan)
    for point, tick in enumerate(ticks):
        first = 0 if key is None else tick.keys[key]
        values = tick.values if key is None else tick.values[first : first + 1]
        scores[point], width = tick.scores[first], values.shape[1]
        low[:width, point], high[:width, point] = np.fmin.reduce(values), np.fmax.reduce(values)
    return {
        "x": [tick.number for tick in ticks],
        "times": [round(tick.time, 1) for tick in ticks],
        "scores": describe_scores(scores),
        "labelled": [],
        "signals": describe_signals(names, low, high),
    }


def _most_novel(ticks: list[Tick]) -> list[dict[str, Any]]:
    scores: dict[str, list[float]] = {}
    for point, tick in enumerate(ticks):
        for key, score in zip(tick.keys, tick.scores.tolist(), strict=True):
            if key is not None:
                scores.setdefault(key, [WARMING] * len(ticks))[point] = score
    highest = heapq.nlargest(KEYS_LISTED, scores.items(), lambda item: max(item[1]))
    return [
        {
            "key": key,
            "peak": None if max(recent) == WARMING else max(recent),
            "recent": describe_scores(np.array(recent)),
        }
        for key, recent in highest
    ]
