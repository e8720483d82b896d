"""No message stops a worker of a partitioned source, which would meet it again on each start."""

from datetime import timedelta

import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.monitor.ports import Batch
from tests.monitor.test_partitions import Worker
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
