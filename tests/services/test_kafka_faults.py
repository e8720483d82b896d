"""A worker on a real broker either watches the stream, or says that it does not."""

import os
from contextlib import closing
from datetime import timedelta
from http.client import HTTPConnection

import pytest

from streamnovelty import NoveltyDetector
from tests.services.support.group import PARTITIONS, frozen, stop
from tests.services.support.topics import send
from tests.streams import parse_lines, readings, watch
from tests.waiting import free_port, wait_for


def get(port, path="/healthz"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_a_second_worker_on_one_output_file_is_refused(group):
    output = group.folder / "scores.jsonl"
    first = group.joined("--output", output)
    group.feed(200)
    second = group.worker("--output", output)
    assert second.wait(60) == 1
    assert "another process is writing" in second.said()
    group.feed(200)
    wait_for(lambda: output.read_text().count("\n") >= 400 * PARTITIONS)
    stop(first)
    ids = sorted(row["id"] for row in parse_lines(output.read_text()))
    assert ids == sorted(list(range(400)) * PARTITIONS)


def test_a_fenced_static_member_ends_with_the_cause(group):
    group.settings["group.instance.id"] = "the-same"
    group.feed(200)
    first = group.joined()
    second = group.joined()
    assert first.wait(60) == 1
    assert "fenced" in first.said().splitlines()[-1]
    group.feed(200)
    group.check()
    stop(second)


@pytest.mark.parametrize("count", [20, 120])
def test_a_topic_made_again_stops_the_run_and_a_restart_reads_it_whole(group, kafka, count):
    output = group.folder / "scores.jsonl"
    group.feed(100)
    worker = group.joined("--checkpoint-every", "0", state=False)
    group.settle()
    # Frozen, it cannot see the topic go, and finds the new one at its old offsets.
    with frozen(worker):
        kafka.delete_topic(group.topic)
        kafka.create_topic(group.topic, PARTITIONS)
        group.sent = 0
        group.feed(count)
    assert worker.wait(60) == 1
    assert "made again" in worker.said()
    worker = group.joined("--output", output, state=False)
    wait_for(lambda: output.read_text().count("\n") == count * PARTITIONS)
    stop(worker)


def test_health_fails_while_the_broker_is_gone_and_no_record_of_a_log_cut_short_is_skipped(
    group, kafka
):
    port, other = free_port(), kafka.create_topic(f"{group.topic}-cut")
    send(kafka, other, [(0, record) for record in readings(100, hosts=1)])

    def reader(name, *flags, state, lines=100):
        output = group.folder / f"{name}.jsonl"
        flags = *flags, "--output", output, f"--kafka=group.id={other}-{name}"
        worker = group.joined(*flags, "--checkpoint-every=0", state=state, source=group.url("-cut"))
        wait_for(lambda: output.read_text().count("\n") == lines, 60)
        return worker

    # The outage ends the sessions of the first two, and the third keeps its own.
    saving, stateless = reader("saving", state=True), reader("stateless", state=False)
    patient = reader("patient", "--kafka=session.timeout.ms=120000", state=False)
    whole = group.joined("--listen", port)
    group.feed(200)
    group.settle()
    assert get(port) == (200, "ok\n")

    kafka.stop()
    wait_for(lambda: get(port) == (503, "the topic cannot be reached\n"), 60, 0.2)
    assert "lag_records" not in get(port, "/metrics")[1]
    [segment] = (kafka.data / f"{other}-0").glob("*.log")
    os.truncate(segment, 0)
    (kafka.data / ".kafka_cleanshutdown").unlink()  # As after a power cut.
    with frozen(saving), frozen(stateless), frozen(patient):
        kafka.start()
        send(kafka, other, [(0, record) for record in readings(120, hosts=1)])

    for worker in saving, stateless, patient:
        assert worker.wait(60) == 1
        assert "went back from offset 100 to 0" in worker.said()
    stateless = reader("stateless", state=False, lines=220)
    wait_for(lambda: get(port)[0] == 200, 60, 0.2)
    group.feed(200)
    group.check()
    stop(whole, stateless)


def test_without_state_a_lapsed_session_costs_no_model_and_repeats_no_record(group):
    group.feed(300)
    worker = group.joined("--checkpoint-every", "1h", state=False)
    group.settle()
    with frozen(worker):
        wait_for(lambda: not group.members(), interval=0.2)
        group.feed(200)
    wait_for(lambda: worker.said().count("now reading") == 2)
    group.feed(300)
    group.check()
    stop(worker)
    assert group.output.messages == len(group.output.rows)
    assert group.committed() == [800] * PARTITIONS


@pytest.mark.parametrize("stays", [False, True])
def test_without_state_a_lapsed_worker_goes_on_from_where_another_has_got_to(group, stays):
    group.feed(300)
    sleeper = group.joined("--checkpoint-every", "0", state=False)
    wait_for(lambda: group.committed() == [300] * PARTITIONS, interval=0.2)
    with frozen(sleeper):
        other = group.joined("--checkpoint-every", "0", state=False)
        group.feed(200)
        wait_for(lambda: group.committed() == [500] * PARTITIONS, interval=0.2)
        if not stays:
            stop(other)
    wait_for(lambda: sleeper.said().count("now reading") > 1)
    assert sleeper.said().count("has moved") == PARTITIONS
    group.feed(100)
    group.settle()
    stop(sleeper, other)
    assert group.output.messages == len(group.output.rows)


def test_health_fails_while_a_partition_gives_nothing_to_score(group):
    port = free_port()
    worker = group.joined("--listen", port)
    group.feed(200)
    send(group.kafka, group.topic, [(2, b"<xml/>")] * 100)
    wait_for(lambda: get(port)[0] == 503)
    assert f"{group.topic}-2 were refused" in get(port)[1]
    group.feed(20)
    wait_for(lambda: get(port)[0] == 200)
    stop(worker)


def test_a_result_too_large_for_its_topic_goes_without_its_explanation(group):
    group.settings["producer.message.max.bytes"] = 1000
    records = [{"host": "a", "x" * 200: record["load"]} for record in readings(400, spikes=[390])]
    send(group.kafka, group.topic, [(0, record) for record in records])
    worker = group.joined()
    spike = group.output.wait_for(400)[f"{group.topic}-0", 390]
    assert spike["alert"]
    assert "explanation" not in spike
    stop(worker)
    assert "result 390 is too large" in worker.said()


@pytest.mark.parametrize(
    "bad",
    [
        [{"host": "new", "load": 1.0, "ts": 40000}],
        [b"<xml/>"] * 1100,
        [{"load": 1.0, "ts": 1_700_000_000}] * 150,
    ],
    ids=["an ambiguous time", "not JSON", "no key"],
)
def test_no_run_of_messages_keeps_a_worker_from_the_good_ones(group, bad):
    good = [{**record, "ts": 1_700_000_000 + n} for n, record in enumerate(readings(300, hosts=1))]
    send(group.kafka, group.topic, [(0, value) for value in [*bad, *good]])
    rejects = group.reader(f"{group.topic}-rejects")
    worker = group.joined("--window", "1h", "--rejects", group.url("-rejects"))
    assert [id for _, id in rejects.wait_for(len(bad))] == list(range(len(bad)))
    expected = watch(good, NoveltyDetector(window=timedelta(hours=1)), key="host").results
    scores = [row["score"] for row in group.output.wait_for(len(good)).values()]
    assert scores == [result.score for result in expected]
    assert scores[-1] is not None
    stop(worker)
