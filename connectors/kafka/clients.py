"""Makes Kafka clients from the user's settings, and keeps their secrets out of every message."""

import logging
import re
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any, Literal, TypeVar

from streamnovelty.connectors.kafka.address import Address
from streamnovelty.errors import InputError, SettingsError

try:
    import confluent_kafka as kafka
    from confluent_kafka import admin
except ImportError as error:
    raise SettingsError("Kafka needs an extra: pip install '.[kafka]' in its checkout") from error

__all__ = ["Clients", "admin", "kafka"]

log = logging.getLogger(__name__)
Client = TypeVar("Client")

CONNECT_TIMEOUT = 30.0
_REPEAT_AFTER = 60.0
_SECRET = re.compile(r"password|passphrase|secret|token|jaas|key\.pem|oauthbearer\.config|private")


class Clients:
    """A setting goes to every client, unless it starts with `consumer.` or `producer.`."""

    def __init__(
        self, url: str, role: Literal["consumer", "producer"], settings: Mapping[str, Any]
    ) -> None:
        self.address = Address.parse(url)
        shared = {n: v for n, v in settings.items() if not n.startswith(("consumer.", "producer."))}
        prefix = f"{role}."
        own = {n.removeprefix(prefix): v for n, v in settings.items() if n.startswith(prefix)}
        self.settings = shared | own
        secrets = {str(value) for name, value in settings.items() if _SECRET.search(name.lower())}
        self._secrets = sorted(secrets - {""}, key=len, reverse=True)
        self._last_error = ""
        self._turned_away = False
        self._said: set[str] = set()
        self._repeat_at = 0.0

    def make(
        self,
        kind: Callable[[dict[str, Any]], Client],
        defaults: Mapping[str, Any],
        fixed: Mapping[str, Any],
    ) -> Client:
        """The user's settings replace `defaults`. The guarantees rest on the `fixed` ones."""
        fixed = {**fixed, "bootstrap.servers": self.address.servers}
        for name, value in fixed.items():
            if str(self.settings.get(name, value)).lower() != str(value).lower():
                raise SettingsError(f"the Kafka setting {name} cannot be changed")
        own = {"client.id": "streamnovelty", "logger": self, "error_cb": self._remember}
        try:
            return kind({**own, **defaults, **self.settings, **fixed})
        except (kafka.KafkaException, TypeError, ValueError) as error:
            raise SettingsError(f"bad Kafka setting: {self.explain(error)}") from None

    def identify_topic(self) -> str:
        """Check that the topic can be reached, and return an id that no other topic has."""
        servers, topic = self.address
        client = self.make(admin.AdminClient, {}, {})
        try:
            names = kafka.TopicCollection([topic])
            found = client.describe_topics(names, request_timeout=CONNECT_TIMEOUT)[topic]
            while not found.done():
                client.poll(0.02)  # Serves the log and `_remember`, and lets Ctrl-C in.
                if self._turned_away:  # The client itself would try again until the timeout.
                    raise kafka.KafkaException(self._last_error)
            return str(found.result().topic_id)
        except kafka.KafkaException as error:
            reason = self._last_error or self.explain(error)
            raise InputError(f"cannot use the topic {topic} at {servers}: {reason}") from None

    def explain(self, error: object) -> str:
        if isinstance(error, kafka.KafkaException):
            error = error.args[0]
        text = error.str() if isinstance(error, kafka.KafkaError) else str(error)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def log(self, level: int, template: str, *values: object) -> None:
        """Take the client's own log. It need not say that a setting is meant for another client."""
        if values[:1] != ("CONFWARN",) and level >= logging.WARNING:
            self.warn(values[-1] if values else template)

    def warn(self, error: object) -> None:
        """Log each error once a minute: a client that is cut off reports every attempt."""
        if (now := monotonic()) >= self._repeat_at:
            self._said, self._repeat_at = set(), now + _REPEAT_AFTER
        text = self.explain(error)
        if (kind := re.sub(r"\d+ ?ms", "", text)) not in self._said:
            self._said.add(kind)
            log.warning("Kafka: %s", text)

    def _remember(self, error: kafka.KafkaError) -> None:
        self._turned_away |= error.code() == kafka.KafkaError._AUTHENTICATION
        if error.code() != kafka.KafkaError._ALL_BROKERS_DOWN:
            self._last_error = self.explain(error)
