"""From the URLs of `--alert` to named hooks."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable

from streamnovelty.connectors.hooks.alertmanager import ALERTS_PATH, Alertmanager
from streamnovelty.connectors.hooks.services import AppriseService
from streamnovelty.connectors.hooks.webhook import Webhook
from streamnovelty.errors import SettingsError
from streamnovelty.monitor.ports import Hook

log = logging.getLogger(__name__)
SECRET_VARIABLE = "STREAMNOVELTY_WEBHOOK_SECRET"
# Looser than `urlsplit`, as apprise's URLs are: `#channel` is a path there.
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?:[^/?]*@)?(?P<address>[^?]*)", re.IGNORECASE)


def open_hooks(urls: Iterable[str]) -> dict[str, Hook]:
    """Check each URL, contacting nobody. Errors give its position, as it may hold a secret."""
    hooks: dict[str, Hook] = {}
    for position, url in enumerate(dict.fromkeys(url.strip() for url in urls), 1):
        try:
            name, hook = _open(url)
        except ValueError as error:
            reason = error if isinstance(error, SettingsError) else "it is not a valid URL"
            raise SettingsError(f"alert URL {position} cannot be used: {reason}") from None
        if twins := sum(other.startswith(name) for other in hooks):
            name += f"-{twins + 1}"
        hooks[name] = hook
        unsigned = isinstance(hook, Webhook) and not _secret()
        remark = f", unsigned as {SECRET_VARIABLE} is not set" if unsigned else ""
        log.info("alert URL %d is %s%s", position, name, remark)
    return hooks


def _open(url: str) -> tuple[str, Hook]:
    if not (parts := _URL.match(url)):
        raise SettingsError("it must start with a scheme, such as https:// or alertmanager://")
    scheme, address = parts["scheme"].lower(), parts["address"].rstrip("/")
    # Passwords and queries stay out of the digest: it then cannot confirm a guess at them, and
    # outlasts their rotation. Of a token in the path, 24 bits of a digest give nothing away.
    digest = hashlib.sha256(address.encode()).hexdigest()[:6]
    is_http = scheme in ("http", "https")
    if scheme in ("alertmanager", "alertmanagers") or (is_http and address.endswith(ALERTS_PATH)):
        return f"alertmanager-{digest}", Alertmanager(url)
    if is_http:
        return f"webhook-{digest}", Webhook(url, _secret())
    return f"{scheme}-{digest}", AppriseService(url)


def _secret() -> str:
    return os.environ.get(SECRET_VARIABLE, "").strip()
