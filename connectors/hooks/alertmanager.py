"""Incidents as alerts of the Prometheus Alertmanager, through its API v2."""

import re
from datetime import UTC, datetime, timedelta
from time import monotonic
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from streamnovelty.connectors.hooks.endpoint import Endpoint
from streamnovelty.connectors.hooks.message import details, headline, literal
from streamnovelty.errors import SettingsError
from streamnovelty.monitor.ports import Alert, Refused, RetryLater

ALERTS_PATH = "/api/v2/alerts"
DEFAULT_PORT = 9093
DEFAULT_GROUP_WAIT = 30.0
MARGIN = 2.0
_OWN_LABELS = frozenset({"incident", "key", "partition"})
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000}


class Alertmanager:
    """`alertmanager[s]://HOST[:PORT][/PREFIX][?LABEL=VALUE&...]`, or the API's own address."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._labels = {"alertname": "StreamNovelty", "severity": "warning"}
        for name, value in parse_qsl(parts.query):
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name in _OWN_LABELS:
                raise SettingsError(
                    "a label's name takes letters, digits and _, "
                    f"and is none of {', '.join(sorted(_OWN_LABELS))}"
                )
            self._labels[name] = value
        if parts.scheme == "alertmanager" and not re.search(r":\d+$", parts.netloc):
            parts = parts._replace(netloc=f"{parts.netloc}:{DEFAULT_PORT}")
        parts = parts._replace(scheme=parts.scheme.replace("alertmanager", "http"), query="")
        prefix = parts.path.rstrip("/").removesuffix(ALERTS_PATH)
        self._alerts = Endpoint(parts._replace(path=prefix + ALERTS_PATH))
        self._status = Endpoint(parts._replace(path=f"{prefix}/api/v2/status"))
        self._firing_since: dict[str, float] = {}

    def __call__(self, alert: Alert, /) -> None:
        entry = self._entry(alert)
        if alert.status == "closed":
            # An alert that ends within `group_wait` notifies nobody, so a short one is held.
            age = monotonic() - self._firing_since.pop(alert.incident, monotonic())
            hold = max(self.group_wait() + MARGIN - age, 0.0)
            entry["endsAt"] = datetime.now(UTC) + timedelta(seconds=hold)
        self._alerts.post(msgspec.json.encode([entry]))
        if alert.status == "open":
            self._firing_since[alert.incident] = monotonic()

    def remind(self, alerts: list[Alert], /) -> None:
        self._alerts.post(msgspec.json.encode([self._entry(alert) for alert in alerts]))
        self._firing_since = {
            alert.incident: self._firing_since.get(alert.incident, monotonic()) for alert in alerts
        }

    def _entry(self, alert: Alert) -> dict[str, Any]:
        """With no times: the data's may be long past, and a late `endsAt` cannot be cut short."""
        key = None if alert.summarised else alert.key
        own = {"incident": alert.incident, "key": key, "partition": alert.partition}
        labels = {name: literal(value, 256) for name, value in own.items() if value}
        return {
            "labels": self._labels | labels,
            "annotations": {"summary": headline(alert), "description": "\n".join(details(alert))},
        }

    def group_wait(self) -> float:
        """The longest of any route, from the configuration that the server prints."""
        try:
            config = msgspec.json.decode(self._status.get())["config"]["original"]
            routes = re.findall(r"^([ -]+)group_wait: (\w+)$", config, re.MULTILINE)
        except (RetryLater, Refused, ValueError, LookupError, TypeError):
            return DEFAULT_GROUP_WAIT  # A proxy may let nothing but alerts through.
        waits = [_seconds(duration) for _, duration in routes]
        root_has_one = any(indent == "  " for indent, _ in routes)
        return max(waits if root_has_one else [*waits, DEFAULT_GROUP_WAIT])


def _seconds(duration: str) -> float:
    return sum(int(n) * _UNITS[unit] for n, unit in re.findall(r"(\d+)(ms|[smhdwy])", duration))
