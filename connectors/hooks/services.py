"""Chat, paging and e-mail services, through apprise."""

import logging
import re
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote

from streamnovelty.connectors.hooks.endpoint import failure
from streamnovelty.connectors.hooks.message import details, headline
from streamnovelty.errors import SettingsError
from streamnovelty.monitor.ports import Alert, RetryLater

# What apprise's paging services call the name that ties a resolution to its page.
INCIDENT_NAMES = ("external_id", "thirdparty", "dedup", "alias", "entity_id")
# apprise does not pass Retry-After on.
BUSY_WAIT = 5.0
_sending = ContextVar("sending", default=False)


def _unless_sending(_: logging.LogRecord) -> bool:
    return not _sending.get()


class _ByAlias:
    """Mixed into apprise's Opsgenie and Jira services, so that they close an alert by its alias.

    They would use the id of the last request for its entity, which a restart also forgets.
    """

    alias: str

    @property
    def store(self) -> "_OneAlert":
        return _OneAlert(quote(self.alias, safe=""))

    def _fetch(self, method: Any, url: str, payload: Any, params: Any = None) -> Any:
        fetch = super()._fetch  # type: ignore[misc]
        return fetch(method, url, payload, params and {"identifierType": "alias"})


class _OneAlert:
    """Stands in for a service's store of ids."""

    def __init__(self, identifier: str) -> None:
        self._identifier = identifier

    def get(self, *_: object) -> list[str]:
        return [self._identifier]

    def set(self, *_: object, **__: object) -> None:
        pass

    clear = set


class AppriseService:
    def __init__(self, url: str) -> None:
        try:
            import apprise
        except ImportError:
            raise SettingsError(
                "it is neither http(s):// nor alertmanager://, and other services need the "
                "apprise extra: pip install '.[apprise]' in its checkout"
            ) from None
        # Its log lines quote URLs and tokens, as do those of the HTTP library beneath it.
        logging.getLogger("apprise").propagate = False
        for name in "urllib3.connection", "urllib3.connectionpool":
            logging.getLogger(name).addFilter(_unless_sending)
        # With a timeout apprise moves to a thread pool, which would hold up the process's exit.
        asset = apprise.AppriseAsset(async_mode=False, service_timeout=0, http_redirects=False)
        asset.app_id = asset.app_desc = "streamnovelty"
        settings = apprise.plugins.url_to_dict(url)  # type: ignore[no-untyped-call]
        service: Any = settings and apprise.Apprise.instantiate(dict(settings), asset)
        if not settings or service is None:
            raise SettingsError("apprise knows no such service, or a part of the URL is missing")
        given, options = settings.get("qsd", {}), service.template_args
        settings.setdefault("overflow", "truncate")
        if "map" in options.get("action", {}).get("values", ()) and "action" not in given:
            settings["action"] = "map"  # Success then resolves the page instead of raising another.
        self._service: Any = apprise.Apprise.instantiate(settings, asset)
        if {"alias", "entity"} <= options.keys():
            self._service.__class__ = type(type(service).__name__, (_ByAlias, type(service)), {})
        names = [name for name in INCIDENT_NAMES if name in options]
        self._incident_name = names[0] if names and not any(map(given.get, names)) else None
        self._apprise = apprise.Apprise(self._service, asset=asset)

    def __call__(self, alert: Alert, /) -> None:
        if self._incident_name:
            setattr(self._service, self._incident_name, alert.incident)
        title, body = headline(alert), "\n".join(details(alert))
        kind = "failure" if alert.status == "open" else "success"
        token = _sending.set(True)
        try:
            result = self._apprise.notify(body, title, kind, body_format="text")
        finally:
            _sending.reset(token)
        if not result:
            # The status is all that can safely be taken from the log of the attempt.
            said = " ".join(entry.message for entry in result.logs())
            if status := re.search(r"\berror=([345]\d\d)\b", said):
                raise failure(int(status[1]), BUSY_WAIT if status[1] == "429" else None)
            raise RetryLater(f"{self._service.service_name} did not take it")
