import json

import pytest

from streamnovelty.connectors.formats.jsonl import decode_record
from streamnovelty.errors import InputError

GOOD = b'{"a": 1.5}\n'
BAD = {
    "not valid JSON": b'{"a": 1',
    "infinite": b'{"a": -Infinity}',
    "deep": b'{"a":' * 40 + b"1" + b"}" * 40,
    "nested": b"[" * 100_000,
    "20,000 fields": json.dumps({"v": [0] * 20_001}).encode(),
    "1,000 characters": json.dumps({"n" * 1001: 1}).encode(),
    "longer than 1,048,576": json.dumps({"a": "x" * 1_100_000}).encode(),
    "neither": b'"text"',
}


@pytest.mark.parametrize(
    ("data", "record"),
    [
        (b'{"a": NaN, "b": "NA", "c": "a NaN"}', {"a": None, "b": None, "c": "a NaN"}),
        (b'{"a": "1.5", "b": "007"}', {"a": 1.5, "b": "007"}),
        (b'\xef\xbb\xbf{"a": {"b": [1, NaN]}}', {"a": {"b": [1, None]}}),
        (b"[1, 2.5]", {"column_1": 1, "column_2": 2.5}),
    ],
)
def test_a_line_and_a_message_read_alike(read, data, record):
    assert decode_record(data) == record
    assert read(data) == ({0: record}, [])


@pytest.mark.parametrize("before", [0, 3])
@pytest.mark.parametrize("reason", BAD)
def test_a_bad_value_costs_only_itself(read, reason, before):
    with pytest.raises(InputError, match=reason):
        decode_record(BAD[reason])
    records, (reject,) = read(GOOD * before + BAD[reason] + b"\n" + GOOD * 6)
    assert (len(records), reject.id, reject.line) == (before + 6, before, before + 1)
    assert reason in reject.reason


def test_a_word_does_not_retype_a_field_of_numbers(read):
    records, (reject,) = read(GOOD + b'{"a": "ERR"}\n{"a": "2"}\n')
    assert (records, reject.id) == ({0: {"a": 1.5}, 2: {"a": 2}}, 1)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_document_is_told_from_lines(read, indent):
    with pytest.raises(InputError, match="jq -c"):
        read(json.dumps([{"a": 1, "b": 2}] * 9, indent=indent))
