"""The command against a real broker."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.request import urlopen

import pytest
from confluent_kafka import TopicPartition

from tests.odd_values import odd_rows
from tests.services.support.group import PARTITIONS, QUICK, stop
from tests.services.support.topics import Reader, ending, send
from tests.streams import json_lines, parse_lines, readings, start, watch
from tests.waiting import free_port, wait_for

EXAMPLE = Path(__file__).parents[2] / "examples" / "kafka"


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
    kafka.delete_topic(group.topic)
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


def test_the_message_key_can_be_the_key(group):
    hosts = {b"pump-1": "pump-1", "pompe-é".encode(): "pompe-é", b"\0\xff": "\0\\xff"}
    records, keys = readings(900), list(hosts) * 300
    keyed = [(0, record, key) for record, key in zip(records, keys, strict=True)]
    send(group.kafka, group.topic, [*keyed, (0, {"load": 1.0, "@key": "forged"})])
    rejects = group.reader(f"{group.topic}-rejects")
    worker = group.joined("--rejects", group.url("-rejects"), key="@key")
    named = [{**record, "host": hosts[key]} for _, record, key in keyed]
    assert [(row["key"], row["score"]) for row in group.output.wait_for(900).values()] == [
        (result.key, result.score) for result in watch(named, key="host").results
    ]
    [reject] = rejects.wait_for(1).values()
    assert (reject["id"], "@key" in reject["reason"]) == (900, True)
    stop(worker)


def test_odd_values_and_each_kind_of_message_are_read_as_in_python(group):
    odd = [row | {"host": "odd"} for row in odd_rows(1)]
    loads = [record["load"] for record in readings(200, hosts=1)]
    plain = [{"measurement": "cpu", "host": "plain", "load": load} for load in loads]
    points = [f"cpu,host=plain load={load!r}\n".encode() for load in loads[:100]]
    prefixed = [b"\0\0\0\0\7" + json.dumps(record).encode() for record in plain[100:]]
    send(group.kafka, group.topic, [(0, value) for value in [*odd, *points, *prefixed]])
    worker = group.joined()
    expected = watch(odd + plain, key="host").results
    rows = group.output.wait_for(len(expected)).values()
    assert [(row["score"], row.get("bad_values")) for row in rows] == [
        (result.score, result.bad_values) for result in expected
    ]
    stop(worker)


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
