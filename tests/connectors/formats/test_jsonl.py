import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnovelty.connectors.formats.jsonl import as_record, parse
from streamnovelty.connectors.formats.messages import decode_message
from streamnovelty.errors import InputError

GOOD = b'{"a": 1.5}\n'
BAD = {
    "not valid JSON": b'{"a": 1',
    "deep": b'{"a":' * 40 + b"1" + b"}" * 40,
    "nested": b'{"a":' + b"[" * 100_000,
    "20,000 fields": json.dumps({"v": [0] * 20_001}).encode(),
    "1,000 characters": json.dumps({"n" * 1001: 1}).encode(),
    "longer than 1,048,576": json.dumps({"a": "x" * 1_100_000}).encode(),
    "neither": b'"text"',
}


@pytest.mark.parametrize(
    ("data", "record"),
    [
        (b'{"a": NaN, "b": "NA", "c": "a NaN"}', {"a": None, "b": "NA", "c": "a NaN"}),
        (b'{"a": Infinity, "b": 1e999}', {"a": math.inf, "b": math.inf}),
        (b'\xef\xbb\xbf{"a": {"b": [1, NaN]}}', {"a": {"b": [1, None]}}),
        (b"[1, 2.5]", {"column_1": 1, "column_2": 2.5}),
    ],
)
def test_a_line_and_a_message_read_alike(read, data, record):
    assert decode_message(data) == record
    assert read(data) == ({0: record}, [])


@pytest.mark.parametrize("before", [0, 3])
@pytest.mark.parametrize("reason", BAD)
def test_a_bad_line_costs_only_itself(read, reason, before):
    with pytest.raises(InputError, match=reason):
        decode_message(BAD[reason])
    records, (reject,) = read(GOOD * before + BAD[reason] + b"\n" + GOOD * 6)
    assert (len(records), reject.id, reject.line) == (before + 6, before, before + 1)
    assert reason in reject.reason


def test_an_object_over_several_lines_is_told_from_records(read):
    with pytest.raises(InputError, match="jq -c"):
        read(json.dumps({"data": [{"a": 1, "b": 2}] * 9}, indent=2))


VALUES = st.text("1e.-NaI", max_size=4) | st.integers() | st.floats() | st.booleans()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(st.sampled_from("abc"), VALUES | st.none()))
def test_the_quick_way_to_read_a_message_changes_nothing(record):
    def outcome(read):
        try:
            return repr(read(json.dumps(record)))
        except InputError as error:
            return str(error)

    slow = outcome(lambda text: as_record(parse(text)))
    assert outcome(lambda text: decode_message(text.encode())) == slow
