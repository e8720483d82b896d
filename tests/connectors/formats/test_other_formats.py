"""Line protocol, JSON in its envelopes and Parquet are read. What is not read is named."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unittest.mock import patch

import pyarrow as arrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from streamnovelty.connectors.formats.messages import decode_message
from streamnovelty.connectors.formats.options import FormatOptions
from streamnovelty.connectors.formats.source import open_file
from streamnovelty.errors import InputError, StateError
from streamnovelty.schema.values import Category
from tests.streams import readings, watch

POINT = r"disk\ io,host=a\,b,core=0 used=1.5,n=-2i,u=3u,ok=t,up=false,"
POINT += r'say="a \"b\", c=d\\" 1706713440000000000'
RECORD = {
    "measurement": "disk io",
    "timestamp": 1_706_713_440 * 10**9,
    "host": "a,b",
    "core": "0",
    "used": 1.5,
    "n": -2,
    "u": 3,
    "ok": True,
    "up": "false",
    "say": 'a "b", c=d\\',
}
PROMETHEUS = b'# HELP up_time Up.\n# TYPE up_time gauge\nup_time{job="a",at="b"} 1 1706713440000\n'


def test_line_protocol_in_a_file_and_in_a_message(read):
    assert read(f"# DML\n{POINT}\n\n{POINT}\r\n") == ({0: RECORD, 1: RECORD}, [])
    assert (record := decode_message(POINT.encode() + b"\n")) == RECORD
    assert type(record["core"]) is Category
    assert read("m v=1\n") == ({0: {"measurement": "m", "v": 1}}, [])


@pytest.mark.parametrize("before", [0, 9])
def test_a_flawed_point_costs_only_itself(read, before):
    records, (reject,) = read("m v=1 1706713440\n" * before + "m v=\n" + "m v=1 1706713440\n" * 9)
    assert (len(records), reject.id, "line protocol" in reject.reason) == (before + 9, before, True)


def test_a_spike_in_line_protocol_is_novel(tmp_path):
    lines = [
        f"cpu,host={r['host']} load={r['load']},heat={r['heat']} {(1_700_000_000 + n) * 10**9}\n"
        for n, r in enumerate(readings(400, hosts=2, spikes=[350]))
    ]
    (tmp_path / "in").write_text("".join(lines))
    result = watch(open_file(str(tmp_path / "in"), FormatOptions()), key="host").results[350]
    assert (result.novel, result.time) == (True, 1_700_000_350 * 10**9)


TEXTS = st.text('a"\\[]{},\n é', max_size=5)
VALUES = st.recursive(
    TEXTS | st.integers(0, 9),
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=4,
)
RECORDS = st.lists(st.dictionaries(TEXTS, VALUES, min_size=1, max_size=3), max_size=5)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@quick
@given(RECORDS, st.sampled_from([None, 0, 2]), st.integers(1, 30))
def test_an_array_gives_its_items_however_it_is_cut(read, records, indent, size):
    with patch("streamnovelty.connectors.formats.chunks.CHUNK", size):
        assert read(json.dumps(records, indent=indent)) == (dict(enumerate(records)), [])


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("around", ["// Exported [today]\r\n{}", "```json\n{}\n```\n"])
def test_remarks_around_an_array_are_skipped(read, around, size):
    with patch("streamnovelty.connectors.formats.chunks.CHUNK", size):
        assert read(around.format(json.dumps([{"a": 1}], indent=2))) == ({0: {"a": 1}}, [])


def test_a_flawed_item_costs_only_itself(read):
    records, rejects = read('[{"a": 1}, {"a": x}, "text", [2, 3], {"a": 4}]\n[{"a": 5}, {"a": ')
    assert list(records.values()) == [{"a": 1}, {"column_1": 2, "column_2": 3}, {"a": 4}, {"a": 5}]
    assert [reject.id for reject in rejects] == [1, 2, 6]


@quick
@given(RECORDS.filter(bool), st.sampled_from([1, 10, 13, 123, 256, 100_200]), st.integers(1, 30))
def test_confluents_prefix_is_passed_over(read, records, schema_id, size):
    messages = [schema_id.to_bytes(5) + json.dumps(record).encode() for record in records]
    assert list(map(decode_message, messages)) == records
    with patch("streamnovelty.connectors.formats.chunks.CHUNK", size):
        assert read(b"\n".join(messages)) == (dict(enumerate(records)), [])


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"Obj\x01\x04\x14avro.codec\x08null", "is Avro"),
        (b"\0\0\0\0\x07\x04h1\x9a\x99\x99\x99\x99\x99\xf1?", "Avro, Protobuf"),
        (b"\n\x02h1\x10\x05", "Protobuf"),
        (PROMETHEUS, "Prometheus"),
        (b"node_load1 0.5\nnode_load5 1e-2\n", "Prometheus"),
    ],
)
def test_a_format_that_is_not_read_is_named(read, data, name):
    for decode in (read, decode_message):
        with pytest.raises(InputError, match=name):
            decode(data)


@pytest.fixture
def stored(tmp_path):
    def stored(table):
        parquet.write_table(table, tmp_path / "in", row_group_size=3000)
        return lambda: open_file(str(tmp_path / "in"), FormatOptions())

    return stored


def test_parquets_types(stored, drain):
    columns = {
        "at": arrow.array([1_706_713_440 * 10**9 + 1], arrow.timestamp("ns", "UTC")),
        "took": arrow.array([1500], arrow.duration("ms")),
        "price": [Decimal("1.50")],
        "cpu": [{"load": None, "cores": [1, 2]}],
        "tags": arrow.array([[("a", 1)]], arrow.map_(arrow.string(), arrow.int8())),
    }
    records, _ = drain(stored(arrow.table(columns))())
    assert records[0] == {
        "at": datetime(2024, 1, 31, 15, 4, tzinfo=UTC),
        "took": timedelta(seconds=1.5),
        "price": 1.5,
        "cpu": {"load": None, "cores": [1, 2]},
        "tags": {"a": 1},
    }


def test_only_the_same_parquet_file_resumes(stored, drain):
    reopen = stored(arrow.table({"a": range(10_000)}))
    first, second = reopen(), reopen()
    count = len(first.read().ids)
    second.seek(position := first.position())
    assert drain(second) == ({n: {"a": n} for n in range(count, 10_000)}, [])
    first.close()
    other = stored(arrow.table({"a": range(1, 10_001)}))()
    with pytest.raises(StateError, match="not the file"):
        other.seek(position)
    other.close()


def test_parquet_that_cannot_be_read_says_why(stored, read, tmp_path):
    reopen, path = stored(arrow.table({"a": [1]})), tmp_path / "in"
    with pytest.raises(InputError, match="file given by name"):
        read(path.read_bytes())
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="as Parquet"):
        reopen()
