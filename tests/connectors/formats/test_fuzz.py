"""Any bytes give records or a clear error, however they are cut. FUZZ_EXAMPLES runs more."""

import csv
import gzip
import io
import os
from unittest.mock import patch

import msgspec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamnovelty.errors import InputError

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
CELLS = (
    '1|-0|2.5|1,5|1.234|1,234|007|1e999|NA|-|| |a|b|true|é|"|"x"|"1,5"|[1]|null|\ufeffa|2024-01-02'
)
VALUES = '1|2.5|"3"|"NA"|"x"|"y\\""|null|true|NaN|Infinity|[1,"2"]|{"b":1}|{"b":"x"}|"\\ud800"|'


def joined(parts, glue, most):
    return st.lists(parts, max_size=most).map(glue.join)


cell = st.sampled_from(CELLS.split("|"))
field = st.tuples(st.sampled_from("abc"), st.sampled_from(VALUES.split("|")))
objects = joined(field.map(lambda pair: f'"{pair[0]}":{pair[1]}'), ",", 2).map("{{{}}}".format)
texts = st.one_of(
    *(joined(joined(cell, delimiter, 4), end, 30) for delimiter, end in (",\n", ";\r", " \n")),
    joined(st.tuples(cell, cell).map(",".join), "\r\n", 30).map(("a,b\n" + "1,2\n" * 4).__add__),
    joined(st.tuples(cell, cell).map(";".join), "\n", 30).map(("a;b\n" + "1,5;\n" * 4).__add__),
    joined(objects, "\n", 30).map(('{"a":1,"c":"x"}\n' * 3).__add__),
)
damaged = st.tuples(texts.map(str.encode), st.binary(max_size=3), st.integers(0, 80))
inputs = damaged.map(lambda d: d[0][: d[2]] + d[1] + d[0][d[2] :]) | st.binary(max_size=60)


def outcome(read, data):
    try:
        return msgspec.json.encode(read(data))
    except InputError as error:
        return str(error)


@fuzz
@given(inputs, st.integers(1, 40))
def test_chunks_and_fast_paths_change_nothing(read, data, size):
    whole = outcome(read, data)
    with patch("streamnovelty.connectors.formats.chunks.CHUNK", size):
        assert outcome(read, data) == whole
        if not data.startswith(b"\x1f\x8b"):
            assert outcome(read, gzip.compress(data)) == whole


@fuzz
@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.text('xy,;"\n')), min_size=1
    ),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_comes_back(read, rows, delimiter):
    rows = [(0.5, "x")] * 4 + [(number, f"<{text[:50]}>") for number, text in rows]
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows([("a", "b"), *rows])
    assert read(file.getvalue()) == ({i: {"a": a, "b": b} for i, (a, b) in enumerate(rows)}, [])
