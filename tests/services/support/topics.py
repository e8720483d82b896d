"""Writing to topics, reading them back, and workers that are sure to end."""

import json
from contextlib import contextmanager

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from tests.waiting import wait_for


def send(kafka, topic, messages):
    """Each message is (partition, value) or (partition, value, key); a dict is sent as JSON."""
    producer = Producer({"bootstrap.servers": kafka.address, "enable.idempotence": True})
    for partition, value, *key in messages:
        value = json.dumps(value) if isinstance(value, dict) else value
        producer.produce(topic, value, *key, partition=partition)
    assert producer.flush(60) == 0


class Reader:
    """Collects a one-partition topic. A message that comes again must come unchanged."""

    def __init__(self, kafka, topic):
        settings = {"bootstrap.servers": kafka.address, "group.id": "reader", "log_level": 0}
        self.consumer = Consumer({**settings, "enable.auto.commit": False})
        self.consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        self.rows, self.messages = {}, 0

    def wait_for(self, count):
        """Return the rows by (partition, id), once there are `count` different ones."""
        wait_for(lambda: self.poll() >= count, timeout=180)
        return self.rows

    def poll(self):
        for message in self.consumer.consume(10_000, 0.1):
            if message.error() is None:
                row = json.loads(message.value())
                assert self.rows.setdefault((row.get("partition"), row["id"]), row) == row
                self.messages += 1
        return len(self.rows)

    def close(self):
        self.consumer.close()


@contextmanager
def ending(process):
    with process:
        try:
            yield process
        finally:
            process.kill()
