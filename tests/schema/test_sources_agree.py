"""A value has one reading, however it arrives. tests/services/test_spark.py adds Spark."""

import csv
import json

import pandas as pd
import pyarrow as arrow
import pytest
from pyarrow import parquet

from streamnovelty import NoveltyDetector
from streamnovelty.connectors.formats.messages import decode_message
from streamnovelty.connectors.formats.options import FormatOptions
from streamnovelty.connectors.formats.source import open_file
from tests.odd_values import odd_rows, unquoted
from tests.streams import Script, json_lines, readings, watch


def through_each_source(rows, path):
    def from_file():
        return watch(open_file(str(path), FormatOptions())).results

    yield "Python", watch(rows).results
    yield "Python, unquoted and singly", watch(Script(list(map(unquoted, rows)), [1])).results
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0], *map(dict.values, rows)])
    yield "CSV", from_file()
    for spell in (dict, unquoted):
        path.write_text(json_lines(map(spell, rows)))
        yield "JSON Lines", from_file()
        messages = [json.dumps(spell(row)).encode() for row in rows]
        yield "Kafka", watch(list(map(decode_message, messages))).results
    path.write_text(json.dumps(rows, indent=1))
    yield "a JSON array", from_file()
    parquet.write_table(arrow.Table.from_pylist(rows), path)
    yield "Parquet", from_file()


def verdict(found):
    return found.score, found.novel, found.bad_values


@pytest.mark.parametrize("seed", range(8))
def test_random_odd_values_get_the_same_verdicts(seed, tmp_path):
    rows = odd_rows(seed)
    alone = NoveltyDetector().assess_learn_many(pd.DataFrame(rows))
    expected = [verdict(f) if f.ready else (None, False, f.bad_values) for f in alone]
    assert sum(bool(found.bad_values) for found in alone) > 10
    for source, results in through_each_source(rows, tmp_path / "input"):
        assert list(map(verdict, results)) == expected, source


@pytest.mark.parametrize(("cell", "meant"), [("-", None), ("?", None), ("#N/A", None), ("007", 7)])
def test_an_odd_cell_after_many_numbers(cell, meant, tmp_path):
    records = readings(301)
    expected = watch([*records[:300], records[300] | {"load": meant}]).results
    rows = [{name: str(value) for name, value in record.items()} for record in records]
    rows[300]["load"] = cell
    for source, results in through_each_source(rows, tmp_path / "input"):
        assert results == expected, source
