"""Results or rejects as JSON messages."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from streamnovelty.connectors.kafka.clients import Clients, kafka
from streamnovelty.errors import StateError
from streamnovelty.monitor.encoding import encode_json

log = logging.getLogger(__name__)

_DEFAULTS = {
    # Keeps the order through retries.
    "enable.idempotence": True,
    # Puts a key where Java's clients would.
    "partitioner": "murmur2_random",
}
_CLOSING_WAIT = 5.0


class KafkaSink:
    """A topic cannot be cut back, so after a crash it gets some messages again, unchanged.

    A message's key is the result's key or else its source partition, which keeps their order.
    """

    def __init__(self, url: str, settings: Mapping[str, Any] | None = None) -> None:
        self._clients = Clients(url, "producer", settings or {})
        self._topic = self._clients.address.topic
        self._clients.identify_topic()
        defaults = {**_DEFAULTS, "on_delivery": self._failed}
        fixed = {"delivery.report.only.error": True}
        self._producer = self._clients.make(kafka.Producer, defaults, fixed)
        self._failure: object = None

    def write(self, items: Sequence[Any], records: Sequence[Any] = ()) -> None:
        try:
            for item in items:
                self._produce(item)
            self._producer.poll(0)
        except kafka.KafkaException as error:
            self._failure = error
        self._check()

    def position(self) -> None:
        """Wait until the brokers have every message."""
        try:
            while self._producer.flush(1.0):
                self._check()
        except kafka.KafkaException as error:
            self._failure = error
        self._check()

    def seek(self, position: Any) -> None:
        pass

    def close(self) -> None:
        if self._failure is None:
            self._producer.flush(_CLOSING_WAIT)

    def _produce(self, item: Any) -> None:
        value, key = encode_json(item), getattr(item, "key", None) or item.partition or "-"
        while True:
            try:
                return self._producer.produce(self._topic, value, key)
            except BufferError:
                self._producer.poll(0.1)
                self._check()
            except kafka.KafkaException as error:
                too_large = error.args[0].code() == kafka.KafkaError.MSG_SIZE_TOO_LARGE
                if not (too_large and getattr(item, "explanation", None)):
                    raise
                # It alone grows with the record, which would stop every restart at this offset.
                log.warning("result %d is too large for Kafka with its explanation", item.id)
                return self._produce(replace(item, explanation=None))

    def _failed(self, error: object, message: object) -> None:
        self._failure = self._failure or error

    def _check(self) -> None:
        if self._failure is not None:
            reason = self._clients.explain(self._failure)
            raise StateError(f"cannot write to the topic {self._topic}: {reason}")
