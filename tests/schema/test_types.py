"""A bad value costs its field, and a field's type follows its stream."""

import copy
import logging
import pickle
import unicodedata

import numpy as np
import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.features.encoder import Encoder
from streamnovelty.schema.types import LASTING, BadValueWarning, Schema
from tests.detectors.test_novelty import ORDINARY, blamed, noise
from tests.novelty.streams import SEEDS, random, trained
from tests.odd_values import odd_rows, unquoted
from tests.streams import readings, watch


def read_after(earlier, value):
    """The value's reading, or else why it is bad, in a field that has held the `earlier` ones."""
    schema = Schema()
    for each in earlier:
        schema.types |= schema.read({"x": each}).types
    reading = schema.read({"x": value})
    return reading.bad.get("x") or dict(reading.values).get("x")


@pytest.mark.parametrize(
    ("text", "among_numbers", "among_words"),
    [
        (" 1e3 ", 1000, "1000"),
        ("007", 7, "007"),
        ("1,5", 1.5, "1.5"),
        ("1,234", 1234, "1,234"),
        ("1.234,5", 1234.5, "1234.5"),
        ("($1 200)", -1200, "-1200"),
        ("21.30 °C", 21.3, "21.3 °C"),
        ("3.5 Nm3/h", 3.5, "3.5 Nm3/h"),
        ("250ms", 250, "250 ms"),
        ("TRUE", True, "True"),
        ("#N/A", None, None),
        ("-", None, "-"),
        ("none", None, "none"),
    ],
)
def test_what_text_means(text, among_numbers, among_words):
    assert read_after([1.5] * 3, text) == among_numbers
    assert read_after(["run"] * 3, text) == among_words


@pytest.mark.parametrize(
    "text", ["ERR", "200 OK", "314f", "12A", "2.0rc1", "1.9.1", "10.100.100.200", "31/01/2024"]
)
def test_text_that_only_starts_like_a_number_is_a_word(text):
    assert "holds numbers" in read_after([1.5] * 3, text)


def test_a_mark_that_may_part_thousands_is_not_guessed():
    assert "decimals or thousands" in read_after([1, 2, 3], "1,234")
    assert read_after(["1,5"], "1,234") == 1.234


@pytest.mark.parametrize(
    "bad", ["ERR", np.inf, "-Infinity", 1e200, 10**400, [np.inf] * 16], ids=type
)
def test_a_bad_value_costs_only_its_field(bad, caplog):
    records = readings(400, hosts=1, spikes=[300])
    gap, spoilt = copy.deepcopy(records), copy.deepcopy(records)
    gap[300]["heat"], spoilt[300]["heat"] = None, bad
    seen = watch(spoilt, key="host")
    assert (seen.rejects, seen.stats.bad_values) == ([], 1)
    assert "left 'heat' out of record 300 (key 'h0')" in caplog.text
    assert (seen.results[300].novel, list(seen.results[300].bad_values)) == (True, ["heat"])
    seen.results[300].bad_values = None
    assert seen.results == watch(gap, key="host").results


def test_a_method_that_returns_only_scores_warns():
    detector, record = trained(noise(200)), {"a": "ERR", "b": 0.5}
    assert list(detector.assess_one(record).bad_values) == ["a"]
    for score in (detector.score_one, lambda x: detector.score_learn_many([x])[0]):
        expected = detector.score_one({"b": 0.5})
        with pytest.warns(BadValueWarning, match="'a'"):
            assert score(record) == expected


@SEEDS
@pytest.mark.parametrize("frozen", [False, True])
def test_a_lasting_change_of_kind_is_reported(seed, frozen, caplog):
    records = readings(900, spikes=[505, 800], seed=seed)
    records = [r | {"version": "1.9" if n < 500 else "1.9.1"} for n, r in enumerate(records)]
    detector = trained(records[:500] if frozen else [])
    detector.freeze(frozen)
    seen, changed = watch(records, detector), 500 + LASTING - 1
    assert (seen.rejects, seen.stats.bad_values) == ([], LASTING - 1)
    assert "'version' has changed in kind" in caplog.text
    assert f"from record {changed} on" in caplog.text
    named = {n: seen.results[n].explanation.features[0].name for n in (505, changed, 800)}
    assert named == {505: "load", changed: "version", 800: "load"}
    assert seen.results[changed].incident


def test_a_changed_field_comes_to_be_watched_as_its_new_kind():
    detector = trained([x | {"level": "off"} for x in noise(300)], window=100)
    detector.learn_many(noise(3000, ["a", "b", "level"], seed=1))
    assert blamed(detector, ORDINARY | {"level": 40}).value == 40
    assert list(detector.assess_one(ORDINARY | {"level": "off"}).bad_values) == ["level"]


def test_numbers_are_watched_at_once_when_they_return():
    records = noise(500)
    detector = trained(records[:400])
    detector.assess_learn_many([x | {"a": "ERR"} for x in records[400:]])
    assert blamed(detector, ORDINARY | {"a": 40}).value == 40


def test_scattered_bad_values_change_no_type():
    records = [x | {"a": "ERR"} if i % 5 == 4 else x for i, x in enumerate(noise(1000))]
    assert watch(records).stats.bad_values == 200


def test_types_belong_to_a_key():
    records = [r | {"status": 0 if r["host"] == "h0" else "ok"} for r in readings(900, hosts=3)]
    seen = watch(records, key="host")
    assert (len(seen.results), seen.stats.bad_values) == (900, 0)


@pytest.mark.filterwarnings("ignore::streamnovelty.schema.types.BadValueWarning")
@SEEDS
def test_types_are_saved_and_scoring_leaves_them_alone(seed):
    records, detector, scores = list(map(unquoted, odd_rows(seed))), NoveltyDetector(), []
    for number, record in enumerate(records):
        scores.append(detector.score_one(record))
        detector.learn_one(record)
        if number % 7 == 0:
            detector = pickle.loads(pickle.dumps(detector))
    assert scores == NoveltyDetector().score_learn_many(records).tolist()


@SEEDS
def test_the_encoders_shortcuts_change_nothing(seed, monkeypatch):
    records = list(map(unquoted, odd_rows(seed)))
    records = [{name: record[name] for name in ("load", "mode")} for record in records]
    quick = watch(records)
    monkeypatch.setattr(Encoder, "_plan_for", lambda self, sample: None)
    assert watch(records) == quick


@SEEDS
def test_a_number_with_a_unit_is_a_number(seed):
    degrees = random(seed).normal(21, 0.5, 400)
    detector = trained([{"temp": f"{value:.2f} °C"} for value in degrees])
    assert blamed(detector, {"temp": "95 °C"}).value == 95
    assert not detector.assess_one({"temp": 21.1}).novel
    assert blamed(detector, {"temp": "21.1 °F"}).name == "temp (°F)"


@pytest.mark.parametrize("spelt", ["Run", "RUN ", unicodedata.normalize("NFD", "Arrêt")])
def test_case_and_composition_make_no_new_category(spelt):
    records = [x | {"mode": ["run", "arrêt"][i % 2]} for i, x in enumerate(noise(400))]
    detector = trained(records)
    usual = "run" if spelt[0] == "R" else "arrêt"
    assert detector.score_one(ORDINARY | {"mode": spelt}) == detector.score_one(
        ORDINARY | {"mode": usual}
    )
    assert blamed(detector, ORDINARY | {"mode": "Rung"}).value == "Rung"


def test_only_watched_fields_are_listed_as_features(caplog):
    caplog.set_level(logging.INFO)
    extra = {"born": "31 Jan 1990", "spare": None, "mode": "on"}
    watch([r | extra | {"row": n, "uid": f"u-{n}"} for n, r in enumerate(readings(500))])
    assert caplog.messages == [
        "time: none found; features: load, heat, mode; not watched: "
        "row (it counts the records or the time), uid (new values are common in it), "
        "born (it holds dates), spare (it has had no usable value)"
    ]


def test_a_change_in_what_is_watched_is_said(caplog):
    caplog.set_level(logging.INFO)
    watch(r | {"mode": "on", "row": n} for n, r in enumerate(readings(300)))
    assert caplog.messages == [
        "time: none found; features: load, heat, row; not watched: mode (too few records so far)",
        "further features: mode; not watched: row (it counts the records or the time)",
    ]
