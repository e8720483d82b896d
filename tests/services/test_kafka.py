"""The command against a real broker."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.request import urlopen

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from tests.services.support.topics import Reader, ending, send
from tests.streams import json_lines, parse_lines, readings, start, watch
from tests.waiting import free_port, wait_for

EXAMPLE = Path(__file__).parents[2] / "examples" / "kafka"
PARTITIONS = 4
QUICK = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300, "reconnect.backoff.max.ms": 500}


class Group:
    """An input topic, an output topic, and workers between them that share a state folder."""

    def __init__(self, kafka, folder, stack):
        self.kafka, self.folder, self.stack, self.sent = kafka, folder, stack, 0
        self.topic = kafka.create_topic(folder.name, PARTITIONS)
        self.output = self.reader(f"{self.topic}-scores")
        self.streams = [
            readings(4000, hosts=3, spikes=range(700, 4000, 450), seed=n) for n in range(PARTITIONS)
        ]
        self.settings = dict(QUICK)

    def reader(self, topic):
        reader = Reader(self.kafka, self.kafka.create_topic(topic))
        return self.stack.enter_context(closing(reader))

    def url(self, suffix=""):
        return f"kafka://{self.kafka.address}/{self.topic}{suffix}"

    def worker(self, *flags, state=True):
        line = ["run", self.url(), "--key", "host", "--output", self.url("-scores")]
        line += ["--state", self.folder / "state"] if state else []
        line += [f"--kafka={name}={value}" for name, value in self.settings.items()]
        log = self.folder / f"{len(list(self.folder.glob('*.log')))}.log"
        with log.open("w") as file:
            process = self.stack.enter_context(ending(start(*line, *flags, stderr=file)))
        process.said = log.read_text
        return process

    def joined(self, *flags, **options):
        worker = self.worker(*flags, **options)
        wait_for(lambda: "now reading" in worker.said() or worker.poll() is not None, 120)
        assert worker.poll() is None, worker.said()
        return worker

    def feed(self, count):
        """Send the next records of every partition."""
        numbers, self.sent = range(self.sent, self.sent + count), self.sent + count
        messages = [(p, stream[n]) for n in numbers for p, stream in enumerate(self.streams)]
        send(self.kafka, self.topic, messages)

    def settle(self):
        return self.output.wait_for(self.sent * PARTITIONS)

    def check(self):
        """Every record has the result of an uninterrupted run."""
        fields = ("key", "score", "lof", "p_value", "evidence", "novel", "alert")
        expected = {
            (f"{self.topic}-{number}", r.id): tuple(getattr(r, name) for name in fields)
            for number, stream in enumerate(self.streams)
            for r in watch(stream[: self.sent], key="host").results
        }
        assert {at: tuple(map(row.get, fields)) for at, row in self.settle().items()} == expected

    def committed(self):
        request = ConsumerGroupTopicPartitions(f"streamnovelty-{self.topic}")
        admin = self.kafka.admin()
        [answer] = admin.list_consumer_group_offsets([request]).values()
        return [place.offset for place in answer.result(30).topic_partitions]


@pytest.fixture
def group(kafka, tmp_path):
    with ExitStack() as stack:
        yield Group(kafka, tmp_path, stack)


def stop(*workers):
    for worker in workers:
        worker.terminate()
        assert worker.wait(60) == 0, worker.said()


def test_a_kill_a_join_and_a_broker_restart_change_no_score(group, kafka):
    group.feed(600)
    first = group.joined("--checkpoint-every", "0.3")
    # This one spills all the time and saves only when it hands over, so its death costs work.
    doomed = group.joined("--checkpoint-every", "1h", "--memory", "1kB")
    group.feed(600)
    group.settle()
    group.feed(600)
    doomed.kill()
    group.feed(400)
    group.settle()
    newcomer = group.worker("--checkpoint-every", "0.3")
    while "now reading" not in newcomer.said() and group.sent < 3000:
        group.feed(10)
        group.settle()
    wait_for(lambda: "now reading" in newcomer.said(), 120)
    group.feed(500)
    kafka.stop()
    kafka.start()
    group.feed(500)
    group.check()
    stop(first, newcomer)
    assert group.output.messages > len(group.output.rows), "nothing was replayed"
    assert "resuming" in newcomer.said()


def test_a_frozen_worker_cannot_overwrite_its_successor(group):
    group.feed(300)
    sleeper = group.joined("--checkpoint-every", "2s")
    wait_for(lambda: group.committed() == [300] * PARTITIONS, interval=0.2)
    group.feed(100)
    group.settle()
    sleeper.send_signal(signal.SIGSTOP)
    successor = group.joined("--checkpoint-every", "0.2")
    group.feed(400)
    wait_for(lambda: group.committed() == [800] * PARTITIONS, interval=0.2)
    sleeper.send_signal(signal.SIGCONT)
    stop(successor)
    group.feed(400)
    group.check()
    stop(sleeper)


def test_a_fenced_worker_that_still_owns_its_partition_recovers(group):
    group.feed(300)
    worker = group.joined("--checkpoint-every", "0.2")
    wait_for(lambda: group.committed() == [300] * PARTITIONS, interval=0.2)
    intruder = group.worker("--kafka", "group.id=another")
    assert intruder.wait(60) == 1
    assert "belongs to the group" in intruder.said()
    group.feed(300)
    wait_for(lambda: "another worker has taken over" in worker.said())
    group.feed(300)
    group.check()
    stop(worker)


@pytest.mark.parametrize(
    "settings",
    [{"group.protocol": "consumer"}, {**QUICK, "partition.assignment.strategy": "range"}],
    ids=["kip-848", "eager"],
)
def test_other_rebalance_protocols_hand_over_without_repeats(group, settings):
    group.settings = settings
    group.feed(400)
    first = group.joined()
    group.settle()
    second = group.joined()
    group.feed(400)
    group.settle()
    stop(first)
    group.feed(400)
    group.check()
    stop(second)
    assert group.output.messages == len(group.output.rows)


def test_bad_messages_go_to_the_rejects_topic_and_secrets_go_nowhere(group):
    rejects, port = group.reader(f"{group.topic}-rejects"), free_port()
    group.feed(200)
    send(group.kafka, group.topic, [(0, value) for value in (None, b"\xff", b"{", {"load": 1})])
    group.settings["sasl.password"] = "hunter2"
    worker = group.joined("--rejects", group.url("-rejects"), "--listen", port)
    refused = rejects.wait_for(4)
    assert list(refused) == [(f"{group.topic}-0", offset) for offset in range(200, 204)]
    assert all(reject["reason"] for reject in refused.values())
    group.check()
    with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        assert b"\nstreamnovelty_lag" in page.read()
    stop(worker)
    files = [file for file in group.folder.rglob("*") if file.is_file()]
    assert not any(b"hunter2" in file.read_bytes() for file in files)


def test_without_state_the_group_resumes_and_a_file_output_is_kept(group):
    output = group.folder / "scores.jsonl"
    for lines in (100 * PARTITIONS, 200 * PARTITIONS):
        group.feed(100)
        worker = group.joined("--output", output, state=False)
        wait_for(lambda lines=lines: output.read_text().count("\n") >= lines)
        stop(worker)
    ids = sorted(row["id"] for row in parse_lines(output.read_text()))
    assert ids == sorted(list(range(200)) * PARTITIONS)


def test_expired_records_are_reported_and_another_topic_is_refused(group, kafka):
    group.feed(100)
    worker = group.joined()
    group.settle()
    stop(worker)
    group.feed(100)
    admin = kafka.admin()
    [deleted] = admin.delete_records([TopicPartition(group.topic, 0, 130)]).values()
    deleted.result(30)
    worker = group.joined()
    group.output.wait_for(200 * PARTITIONS - 30)
    stop(worker)
    assert f"30 records of {group.topic}-0 expired unread" in worker.said()
    admin.delete_topics([group.topic])[group.topic].result(30)
    wait_for(lambda: group.topic not in admin.list_topics(timeout=30).topics)
    kafka.create_topic(group.topic, PARTITIONS)
    worker = group.worker()
    assert worker.wait(60) == 1
    assert "another topic of that name" in worker.said()


def test_a_file_can_go_to_a_topic_but_not_to_a_missing_one(group):
    path = group.folder / "in.jsonl"
    path.write_text(json_lines(readings(300)))
    assert start("run", path, "--output", group.url("-scores")).wait(60) == 0
    assert list(group.output.wait_for(300)) == [(None, number) for number in range(300)]
    with start("run", path, "--output", group.url("-typo"), stderr=subprocess.PIPE) as process:
        assert b"cannot use the topic" in process.stderr.read()
    assert process.returncode == 1


def test_the_example_deployment_finds_the_failing_pump(kafka, tmp_path):
    kafka.create_topic("readings", 3)
    kafka.create_topic("rejects")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    place = {"cwd": tmp_path, "env": {**os.environ, "PATH": path}}
    with ExitStack() as stack:
        scores = stack.enter_context(closing(Reader(kafka, kafka.create_topic("scores"))))
        line = ["sh", EXAMPLE / "worker.sh", kafka.address]
        workers = [stack.enter_context(ending(subprocess.Popen(line, **place))) for _ in range(2)]
        subprocess.run([sys.executable, EXAMPLE / "feed.py", kafka.address], check=True)
        novel = [row for row in scores.wait_for(3600).values() if row["novel"]]
        for worker in workers:
            worker.terminate()
        assert [worker.wait(60) for worker in workers] == [0, 0]
    [fault] = [row for row in novel if (row["key"], row["time"]) == ("pump-3", 1_700_000_500)]
    assert fault["explanation"]["features"][0]["name"] == "pressure"
