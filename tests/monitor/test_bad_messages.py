"""No message stops a worker of a partitioned source, which would meet it again on each start."""

import json
from contextlib import suppress
from datetime import timedelta

import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.connectors.formats.messages import decode_message
from streamnovelty.errors import InputError
from streamnovelty.monitor.encoding import encode_json
from streamnovelty.monitor.ports import Batch
from streamnovelty.monitor.survey import Survey
from tests.monitor.test_partitions import Worker
from tests.novelty.streams import random
from tests.odd_values import ODD
from tests.streams import readings, watch

GOOD = [r | {"ts": 1_700_000_000 + n} for n, r in enumerate(readings(300, hosts=1))]


class Topic(Worker):
    def __init__(self, records, size=70):
        ends = [*range(size, len(records), size), len(records)]
        super().__init__(("gain", "t-0"), *(("take", "t-0", end) for end in ends))
        self.records = records

    def take(self, partition, end):
        start, self.at[partition] = self.at[partition], end
        return Batch(list(range(start, end)), self.records[start:end], partition=partition)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ([{"host": "new", "ts": 40000, "load": 1}], "--time-format"),
        ([{"host": "h0", "ts": "01/02/2024", "load": 1}], "--time-format"),
        ([{"host": "h0"}] * 1500, "no field to score"),
        ([{"load": 1}] * 150, "key field"),
    ],
)
def test_bad_first_messages_are_refused_and_the_rest_scored(bad, reason):
    seen = watch(Topic(bad + GOOD), NoveltyDetector(timedelta(hours=1)), key="host", time="ts")
    assert [reason in reject.reason for reject in seen.rejects] == [True] * len(bad)
    assert len(seen.results) == len(GOOD)
    assert seen.results[-1].score is not None


@pytest.mark.parametrize("first", [{"load": 1}, {"load": 1, "date": "2024-01-31"}])
def test_first_messages_do_not_settle_the_time_field_for_good(first):
    seen = watch(Topic([first | {"host": "h0"}] * 20 + GOOD), NoveltyDetector(timedelta(hours=1)))
    assert [result.time for result in seen.results[-280:]] == [r["ts"] for r in GOOD[-280:]]


WILD = [
    *map(json.dumps, [*ODD, "\0", "x" * 2000, "0001-01-01T00:00+14:00", "9999-12-31T23:59"]),
    *("1e150", "-1e150", "1e999", "5e-324", "-99999999999", "99999999999", "9" * 400, "9" * 4000),
    *map(json.dumps, [None, True, 0, {}, [], [[]], {"ts": 1}, ["a", 1], [None] * 16, [1e150] * 16]),
    *map(json.dumps, [[10**400] * 16, [[1, 2]] * 16, [{"a": 1}] * 16, ["1"] * 16, [[]] * 16]),
]
NAMES = ["load", "heat", "ts", "host", "Host", "kind", "code", "", "a.b", "a", "Date", "Time"]


def wild_records(seed):
    """Good records, in which runs of messages have wild values under telling names."""
    rng, records = random(seed), []
    while len(records) < 500:
        wild = [f'"{rng.choice(NAMES)}": {WILD[rng.integers(len(WILD))]}' for _ in range(2)]
        for _ in range(rng.choice([1, 1, 1, 1, 30])):
            good = json.dumps(GOOD[len(records) % 300] | {"ts": 1_700_000_000 + len(records)})
            with suppress(InputError):
                records.append(decode_message(f"{good[:-1]}, {', '.join(wild)}}}".encode()))
    return records


@pytest.mark.parametrize("seed", [0, 6, 11])
@pytest.mark.parametrize("model", [{}, {"window": timedelta(hours=1)}, {"timeseries": True}])
def test_no_value_stops_a_worker_or_its_checkpoint(seed, model, tmp_path, monkeypatch):
    monkeypatch.setattr(Survey, "conclude", lambda self: None)  # A topic has no end.
    records = wild_records(seed)
    roles = (
        {"key": "host", "label": "kind", "text": ["code"], "ignore": ["a.b"]} if seed % 2 else {}
    )
    seen = watch(Topic(records[:300]), NoveltyDetector(**model), state=tmp_path, **roles)
    resumed = Topic(records, size=len(records))
    watch(resumed, NoveltyDetector(**model), seen, state=tmp_path, **roles)
    assert sorted(item.id for item in seen.results + seen.rejects) == list(range(len(records)))
    assert encode_json([seen.results, seen.rejects, seen.alerts])
