"""Asks the brokers about a topic every few seconds, since a consumer that is cut off is silent."""

import threading
from contextlib import closing, suppress
from time import monotonic
from typing import Any

from streamnovelty.connectors.kafka.clients import Clients, admin, kafka

INTERVAL, TIMEOUT = 2.0, 5.0
OUTAGE_AFTER = 15.0
"""Seconds without an answer. A change of leader takes less."""


class Probe:
    """It asks all that a worker depends on: the group's coordinator and the partitions' leaders."""

    def __init__(self, clients: Clients, topic_id: str, group: str) -> None:
        self.partitions: list[int] = []
        """Those that the worker holds."""
        self.replaced = False
        """Whether another topic has taken this one's name."""
        self._topic, self._topic_id = clients.address.topic, topic_id
        self._answered_at = monotonic()
        self._closing = threading.Event()
        quiet = {"log_level": 0}  # Their logs would repeat the worker's.
        self._admin = clients.make(admin.AdminClient, quiet, {})
        # It never joins the group. The admin client could ask the same, but once it has lost the
        # coordinator it does not find it again, and may abort the process.
        self._consumer = clients.make(kafka.Consumer, {**quiet, "group.id": group}, {})
        self._thread = threading.Thread(target=self._work, name="Kafka probe", daemon=True)
        self._thread.start()

    @property
    def cut_off(self) -> bool:
        return monotonic() - self._answered_at > OUTAGE_AFTER

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _work(self) -> None:
        with closing(self._consumer):
            while not self._closing.wait(INTERVAL):
                with suppress(kafka.KafkaException):
                    self._ask()

    def _ask(self) -> None:
        topic, consumer = self._topic, self._consumer
        for client in self._admin, consumer:
            client.poll(0)  # Or their errors would pile up.
        names = kafka.TopicCollection([topic])
        described = self._admin.describe_topics(names, request_timeout=TIMEOUT)[topic].result()
        self.replaced |= str(described.topic_id) != self._topic_id
        ends = [kafka.TopicPartition(topic, n, kafka.OFFSET_END) for n in self.partitions or [0]]
        answers: list[Any] = consumer.offsets_for_times(ends, timeout=TIMEOUT)
        answers += consumer.committed(ends[:1], timeout=TIMEOUT)
        if not any(answer.error for answer in answers):
            self._answered_at = monotonic()
