"""Alerts as JSON, signed as Standard Webhooks (standardwebhooks.com) lays down."""

import base64
import hashlib
import hmac
import time
from urllib.parse import urlsplit

from streamnovelty.connectors.hooks.endpoint import Endpoint
from streamnovelty.connectors.hooks.message import details, headline
from streamnovelty.errors import SettingsError
from streamnovelty.monitor.encoding import encode_json
from streamnovelty.monitor.ports import Alert


class Webhook:
    def __init__(self, url: str, secret: str | None = None) -> None:
        self._endpoint = Endpoint(urlsplit(url))
        self._keys = signing_keys(secret) if secret else []

    def __call__(self, alert: Alert, /) -> None:
        kind = "incident.opened" if alert.status == "open" else "incident.closed"
        text = "\n".join([headline(alert), *details(alert)])
        body = encode_json({"type": kind, "text": text, "data": alert})
        # The same on every retry and replay, so that a receiver can drop repeats.
        message_id = "msg_" + hashlib.sha256(f"{kind} {alert.incident}".encode()).hexdigest()[:32]
        timestamp = str(int(time.time()))
        headers = {"webhook-id": message_id, "webhook-timestamp": timestamp}
        if signatures := [sign(key, message_id, timestamp, body) for key in self._keys]:
            headers["webhook-signature"] = " ".join(signatures)
        self._endpoint.post(body, headers)


def signing_keys(secret: str) -> list[bytes]:
    """The standard's libraries read a secret as base64, whether or not it starts with `whsec_`.

    Without that mark a receiver may also take the text itself, so it gets a signature by each.
    """
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        decoded = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        decoded = b""
    text = b"" if secret.startswith("whsec_") else secret.encode()
    if not (decoded or text):
        raise SettingsError("the webhook secret starts with whsec_, but no base64 key follows")
    return [key for key in (decoded, text) if key]


def sign(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"
