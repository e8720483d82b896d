"""The Spark operator on local Spark, reading from a real broker."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from operator import itemgetter
from types import SimpleNamespace

import pandas as pd
import pytest
from pyspark.errors import StreamingQueryException
from pyspark.sql import SparkSession, functions

from examples import spark_job
from streamnovelty import NoveltyDetector, storage
from streamnovelty.connectors.spark import _OUTPUT, _Operator, _rows, score_stream
from streamnovelty.errors import SettingsError
from streamnovelty.monitor.watch import Outcome, Plan
from streamnovelty.schema.names import Names
from tests.alerts import closed, opened
from tests.fixtures import make_checkpoint
from tests.odd_values import odd_rows
from tests.pages import result
from tests.services.support.programs import fetch_jars
from tests.services.support.topics import send
from tests.streams import COMMAND, json_lines, parse_lines, readings, watch
from tests.waiting import wait_for

FIELDS = (
    *("id", "key", "time", "score", "lof", "local", "p_value", "evidence"),
    *("novel", "alert", "explanation"),
)
BAD = [
    b"{broken",
    None,
    b"\xff\xfe",
    b'{"load": 1}',
    b'{"host": null, "load": 1}',
    b'{"host": [1]}',
]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.jars": ",".join(map(str, fetch_jars("spark").iterdir())),
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        # So that a key's rows reach Python in several pieces.
        "spark.sql.execution.arrow.maxRecordsPerBatch": "64",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


def from_kafka(spark, kafka, topic):
    options = {"kafka.bootstrap.servers": kafka.address, "subscribe": topic}
    options |= {"startingOffsets": "earliest", "maxOffsetsPerTrigger": 1500}
    # Several tasks to a partition, and then a shuffle, put each key's rows out of order.
    stream = spark.readStream.format("kafka").options(**options, minPartitions=4).load()
    return stream.repartition(3, "value")


def run_and_stop(scored, folder):
    """Run a query from its checkpoint until the input is used up. Returns all rows ever written."""
    writer = scored.writeStream.option("checkpointLocation", str(folder / "checkpoint"))
    query = writer.trigger(availableNow=True).start(str(folder / "rows"), "parquet")
    try:
        assert query.awaitTermination(600)
    finally:
        query.stop()
    rows = scored.sparkSession.read.parquet(str(folder / "rows")).sort("partition", "id").collect()
    return [
        row.asDict()
        | {name: json.loads(row[name] or "null") for name in ("explanation", "incident")}
        for row in rows
    ]


def results(rows):
    return [[row.get(name) for name in FIELDS] for row in rows if not row.get("rejected")]


def messy_stream(seed):
    """Keys spelt as text and as numbers, gaps, faults that span a restart, and bad messages."""
    records = readings(1500, hosts=3, spikes=[600, *range(795, 806), 1300], seed=seed)
    for number, record in enumerate(records):
        record["time"] = f"2026-03-01T00:{number // 60:02}:{number % 60:02}"
        record["host"] = ["7", 7, 7.0][number % 3] if record["host"] == "h0" else record["host"]
        record["heat"] = None if number % 97 == 96 else record["heat"]
    messages = [json.dumps(record).encode() for record in records]
    messages[300 : 300 + len(BAD)] = BAD
    return messages


def test_odd_values_are_read_as_in_python(spark, kafka, tmp_path):
    topic, records = kafka.create_topic("odd", 1), odd_rows(0)
    send(kafka, topic, [(0, json.dumps(record).encode()) for record in records])
    rows = run_and_stop(score_stream(from_kafka(spark, kafka, topic)), tmp_path)
    assert [(row["score"], json.loads(row["bad_values"] or "null")) for row in rows] == [
        (found.score, found.bad_values) for found in watch(records).results
    ]


def test_a_restarted_query_gives_the_results_of_the_command(spark, kafka, tmp_path):
    topic, streams = kafka.create_topic("spark", 2), [messy_stream(seed) for seed in range(2)]
    for part in slice(0, 800), slice(800, None):
        send(kafka, topic, [(n, value) for n in range(2) for value in streams[n][part]])
        rows = run_and_stop(score_stream(from_kafka(spark, kafka, topic), key="Host"), tmp_path)
    for number, messages in enumerate(streams):
        lines = b"".join((message or b"null") + b"\n" for message in messages)
        command = subprocess.run(
            [*COMMAND, "run", "--key", "Host"], input=lines, capture_output=True
        )
        expected = parse_lines(command.stdout)
        mine = [row for row in rows if row["partition"] == f"spark-{number}"]
        assert [row["id"] for row in mine] == list(range(1500))
        assert len(expected) == 1500 - len(BAD), command.stderr
        assert results(mine) == results(expected)

        reasons = [row["rejected"] for row in mine[300 : 300 + len(BAD)]]
        causes = "valid JSON", "no value", "UTF-8", "key field", "key field", "one value"
        assert all(cause in reason for cause, reason in zip(causes, reasons, strict=True))
        assert mine[300]["text"] == "{broken"

        alerts = [row["incident"] for row in mine if row["incident"]]
        opened = {alert["incident"] for alert in alerts if alert["status"] == "open"}
        assert len(opened) == sum(row["alert"] for row in expected)
        named = [row["incident_id"] is not None for row in mine if not row["rejected"]]
        assert named == ["incident" in row for row in expected]
        spanning = [alert for alert in alerts if alert["first_id"] < 800 <= alert["last_id"]]
        assert spanning
        assert all(alert["ending"] == "calm" and alert["incident"] in opened for alert in spanning)

    send(kafka, topic, [(0, streams[0][0])])
    changed = score_stream(from_kafka(spark, kafka, topic), NoveltyDetector(window=50), key="Host")
    with pytest.raises(StreamingQueryException, match="made with window = '1000', not '50'"):
        run_and_stop(changed, tmp_path)


def test_the_example_stopped_within_a_micro_batch_learns_no_record_twice(spark, kafka, tmp_path):
    topic, records = kafka.create_topic("spark-example"), readings(6000, hosts=20)
    send(kafka, topic, [(0, record) for record in records[:3000]])
    query = spark_job.start(spark, kafka.address, topic, tmp_path)
    try:
        query.processAllAvailable()
        send(kafka, topic, [(0, record) for record in records[3000:]])
        wait_for((tmp_path / "checkpoint" / "offsets" / "1").exists, 120)
        query.stop()
        query = spark_job.start(spark, kafka.address, topic, tmp_path)
        query.processAllAvailable()
    finally:
        query.stop()
    rows = spark.read.parquet(str(tmp_path / "scores")).sort("id").select("id", "key", "score")
    expected = [(r.id, r.key, r.score) for r in watch(records, key="host").results]
    assert list(map(tuple, rows.collect())) == expected


def test_typed_columns_with_no_key_and_no_partition(spark, tmp_path):
    records = readings(300, spikes=[250])
    numbered = [{"n": 2**53 + n, **record} for n, record in enumerate(records)]
    (tmp_path / "input").mkdir()
    (tmp_path / "input" / "a.json").write_text(json_lines([*reversed(numbered), records[0]]))
    stream = spark.readStream.json(str(tmp_path / "input"), "n long, load double, heat double")
    value = functions.to_json(functions.struct("load", "heat"))
    shaped = stream.select(stream.n.alias("offset"), value.alias("value"))
    unordered, *rows = run_and_stop(score_stream(shaped), tmp_path)
    assert "offset" in unordered["rejected"]
    expected = [(2**53 + r.id, None, None, r.score, r.alert) for r in watch(records).results]
    assert list(map(itemgetter("id", "key", "partition", "score", "alert"), rows)) == expected
    with pytest.raises(SettingsError, match="column named 'value'"):
        score_stream(stream)


def test_format_1_state_resumes_its_incident_with_this_runs_settings():
    """Spark's state is a checkpoint's settings beside one of its rows."""
    key = make_checkpoint.RECORDS[make_checkpoint.SPIKE]["host"]
    with closing(sqlite3.connect(f"{make_checkpoint.path_of(1).as_uri()}?mode=ro", uri=True)) as db:
        query = "SELECT head.data, models.data FROM head, models WHERE key = ?"
        head, row = map(storage.loads, db.execute(query, [key.encode()]).fetchone())
    updates = []
    blob = storage.dumps({"settings": head["settings"], "watch": row})
    state = SimpleNamespace(exists=True, get=[blob], update=updates.extend)
    rest = list(enumerate(make_checkpoint.RECORDS))[make_checkpoint.SAVED :]
    messages = [(id, json.dumps(record).encode()) for id, record in rest if record["host"] == key]
    detector = NoveltyDetector(window=200, alert_rate=0.0001, adapt_after="never")
    operator = _Operator(Plan.of(detector, Names(key="host"), None))
    [rows] = operator.judge(("", key), [pd.DataFrame(messages, columns=["id", "value"])], state)
    alert = json.loads(rows["incident"].dropna().iloc[0])
    assert (alert["first_id"], alert["ending"]) == (make_checkpoint.SPIKE, "calm")
    assert set(rows["incident_id"][:5]) == {alert["incident"]}
    assert rows["score"].notna().all()
    assert storage.loads(updates[0])["watch"]["detector"]["parameters"]["adapt_after"] == "never"


def test_a_record_that_closes_one_incident_and_opens_another_loses_neither_alert():
    alerts = [(7, closed("old", ending="adapted")), (7, opened("new"))]
    rows = _rows(Outcome([result(7, alert=True)], alerts=alerts), None)
    told = pd.DataFrame(rows, columns=list(_OUTPUT))["incident"]
    assert [json.loads(text)["incident"] for text in told] == ["old", "new"]
