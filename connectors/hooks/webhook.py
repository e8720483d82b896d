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
    """`secret` is `whsec_` and the key in base64; other text is itself the key."""

    def __init__(self, url: str, secret: str | None = None) -> None:
        self._endpoint = Endpoint(urlsplit(url))
        self._key = signing_key(secret) if secret else None

    def __call__(self, alert: Alert, /) -> None:
        kind = "incident.opened" if alert.status == "open" else "incident.closed"
        text = "\n".join([headline(alert), *details(alert)])
        body = encode_json({"type": kind, "text": text, "data": alert})
        # The same on every retry and replay, so that a receiver can drop repeats.
        message_id = "msg_" + hashlib.sha256(f"{kind} {alert.incident}".encode()).hexdigest()[:32]
        timestamp = str(int(time.time()))
        headers = {"webhook-id": message_id, "webhook-timestamp": timestamp}
        if self._key:
            headers["webhook-signature"] = sign(self._key, message_id, timestamp, body)
        self._endpoint.post(body, headers)


def signing_key(secret: str) -> bytes:
    if not secret.startswith("whsec_"):
        return secret.encode()
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        if key := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return key
    except ValueError:
        pass
    raise SettingsError("the webhook secret starts with whsec_, but no base64 key follows")


def sign(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"
