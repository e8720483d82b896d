"""A time's written UTC offset reaches the detector, and troubles nothing that is saved."""

import copy
import pickle
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import pandas as pd
import polars as pl
import pytest

from streamnovelty import LOF, NoveltyDetector, load, storage
from streamnovelty.connectors.web.describe import Clock
from streamnovelty.detectors.context import seconds
from streamnovelty.features.tables import beside
from streamnovelty.monitor import Monitor
from streamnovelty.monitor.encoding import encode_json
from streamnovelty.schema.times import TimeReader, to_seconds, utc_offset

SECONDS = 1_706_713_440
WRITTEN = "2024-01-31T16:04:00+01:00"
STAMPS = [f"2024-01-31T{i // 60:02}:{i % 60:02}:00+0{1 + (i >= 150)}:00" for i in range(200)]


@pytest.mark.parametrize(
    ("value", "time_format", "hours"),
    [
        (datetime.fromtimestamp(SECONDS, timezone(timedelta(hours=-8))), None, -8),
        (pd.Timestamp(SECONDS, unit="s", tz="Asia/Kolkata"), None, 5.5),
        (WRITTEN, None, 1),
        ("20240131T160400+0100", None, 1),
        ("31/Jan/2024:10:04:00 -0500", None, -5),
        ("Thu, 01 Feb 2024 00:34:00 +0930", None, 9.5),
        ("31.01.2024 17:04 GMT+02", None, 2),
        ("31|01|24 1134 -0330", "%d|%m|%y %H%M %z", -3.5),
    ],
    ids=str,
)
def test_the_written_offset_is_kept(value, time_format, hours):
    read = TimeReader(time_format)(value)
    assert (read, utc_offset(read)) == (SECONDS, 3600 * hours)
    assert to_seconds(read) is to_seconds(read, "ms") is read


@pytest.mark.parametrize(
    "value",
    [
        *(SECONDS, SECONDS * 1e3, datetime.fromtimestamp(SECONDS, UTC)),
        *("2024-01-31 15:04", "2024-01-31T15:04Z", "31 Jan 2024 15:04 -0000"),
    ],
    ids=str,
)
def test_other_times_are_plain_floats(value):
    read = to_seconds(value)
    assert (type(read), read, utc_offset(read)) == (float, SECONDS, 0)


def test_a_zoned_column_follows_daylight_saving():
    index = pd.date_range("2024-03-30 12:00", periods=2, freq="D", tz="Europe/Berlin")
    for column in (index, pd.Series(index), pl.Series(list(index.to_pydatetime()))):
        assert [utc_offset(seconds(time)) for time in beside(column, 2, "t")] == [3600, 7200]


def test_the_monitor_passes_offsets_on():
    offsets = []

    class Listening(NoveltyDetector):
        def assess_learn_many(self, X, y=None, t=None):
            offsets.extend(utc_offset(seconds(time)) for time in t)
            return super().assess_learn_many(X, y, t)

    records = [{"timestamp": stamp, "load": i % 7} for i, stamp in enumerate(STAMPS)]
    Monitor(records, Listening(timeseries=True)).run()
    assert offsets == [3600] * 150 + [7200] * 50


def test_copies_keep_the_offset_and_encoders_write_a_number():
    read = to_seconds(WRITTEN)
    assert utc_offset(pickle.loads(pickle.dumps(read))) == utc_offset(copy.deepcopy(read)) == 3600
    assert storage.loads(storage.dumps([read])) == [SECONDS]
    assert encode_json(read) == msgspec.json.encode(Clock()(WRITTEN)) == b"1706713440.0"


@pytest.mark.parametrize(("kind", "more"), [(LOF, {}), (NoveltyDetector, {"timeseries": True})])
def test_a_time_window_of_zoned_times_is_saved(kind, more, tmp_path):
    detector, rows = kind(window=timedelta(hours=2), **more), [[i * 0.618 % 1] for i in range(200)]
    detector.learn_many(rows[:140], t=STAMPS[:140])
    detector.save(tmp_path / "model")
    loaded, rest = load(tmp_path / "model"), (rows[140:], None, STAMPS[140:])
    assert loaded.score_learn_many(*rest).tolist() == detector.score_learn_many(*rest).tolist()
