import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnovelty.connectors.formats.jsonl import JsonLines, parse
from streamnovelty.connectors.formats.messages import Messages
from streamnovelty.errors import InputError

decode_record = Messages().decode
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


WORDS = st.sampled_from(["NA", "", "null", "\\N", "1.5", " 7\n", "007", "Infinity", "NA\n", "on"])
VALUES = WORDS | st.text("1e.-N A", max_size=4) | st.integers() | st.floats() | st.booleans()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(st.sampled_from("abc"), VALUES | st.none()))
def test_the_quick_way_to_read_a_message_changes_nothing(record):
    def outcome(read):
        try:
            return repr(read(json.dumps(record)))
        except InputError as error:
            return str(error)

    slow = outcome(lambda text: JsonLines().record(parse(text), frozenset()))
    assert outcome(lambda text: decode_record(text.encode())) == slow


def test_nothing_inside_an_ignored_object_spoils_a_record(read):
    lines = [{"Meta": {"code": 1}}, {"Meta": {"code": "x", "all": ["Infinity"]}}]
    records, rejects = read("\n".join(map(json.dumps, lines)), text_fields=("meta",))
    assert (list(records.values()), rejects) == (lines, [])
