"""The rate of `run` from one topic to another, on the service tests' broker."""

import subprocess
import tempfile
import time
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from benchmarks.timing import COMMAND
from tests.services.support.kafka import Kafka
from tests.services.support.topics import ending, send


def seconds_per_record(records):
    """Timed from the first tenth to the last, which leaves out joining the group."""
    with tempfile.TemporaryDirectory() as folder, Kafka(Path(folder)) as kafka:
        send(kafka, kafka.create_topic("in"), [(0, record) for record in records[:90_000]])
        for start in range(90_000, len(records), 90_000):
            send(kafka, "in", [(0, record) for record in records[start : start + 90_000]])
        urls = [f"kafka://{kafka.address}/{topic}" for topic in ("in", kafka.create_topic("out"))]
        watcher = Consumer({"bootstrap.servers": kafka.address, "group.id": "watcher"})
        command, marks = [*COMMAND, "run", urls[0], "--output", urls[1]], []
        with ending(subprocess.Popen(command, stderr=subprocess.DEVNULL)) as worker:
            while (done := watcher.get_watermark_offsets(TopicPartition("out", 0))[1]) < 0.9 * len(
                records
            ):
                assert worker.poll() is None, "the worker has stopped"
                if done > 0.1 * len(records):
                    marks.append((time.perf_counter(), done))
                time.sleep(0.1)
        watcher.close()
    return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])
