import logging
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.errors import InputError, SettingsError
from streamnovelty.schema.names import Columns, Names
from streamnovelty.schema.roles import Roles
from tests.streams import Script, readings, watch


def split(record, **names):
    features, label, time, _ = Roles(Columns(Names(**names))).split(record, strict=False)
    return SimpleNamespace(features=features, label=label, time=time)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("timestamp", 17),
        ("@timestamp", "2024-03-01T10:00:00Z"),
        ("Time", 1_700_000_000_000),
        ("time", "10:15:00"),
        ("created_at", 1.7e9),
        ("Date", "01/02/2024"),
        ("Zeit", "13.02.2024 10:00"),
        ("when", datetime(2024, 3, 1)),
    ],
)
def test_a_time_field_is_found(name, value):
    parts = split({"load": 1.0, name: value})
    assert (parts.time, parts.features) == (value, {"load": 1.0})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("time", 0.35),
        ("T", 21.5),
        ("response_time", 1.7e9),
        ("bytes", 1_700_000_000),
        ("version", "1.2.10"),
        ("lap", "12:30"),
        ("time", "morning"),
        ("time", 10**400),
    ],
)
def test_a_lookalike_stays_a_feature(name, value):
    parts = split({name: value})
    assert (parts.time, parts.features) == (None, {name: value})


def test_the_best_named_date_is_the_time_and_other_dates_are_left_out():
    record = {"shipped": "2024-01-05", "timestamp": "2024-01-06", "load": 1}
    found, named = split(record), split(record, time="shipped")
    assert (found.time, named.time) == ("2024-01-06", "2024-01-05")
    assert found.features == named.features == {"load": 1}


def test_the_first_record_may_lack_its_time():
    records = [{"ts": None, "load": 1.0}, {"ts": 5, "load": 2.0}]
    assert [result.time for result in watch(records).results] == [None, 5]


def test_names_match_in_any_case_but_the_exact_one_wins():
    parts = split({"T": 1, "t": 2, "Kind": "a", "NOTE": "x"}, label="kind", ignore=("t", "note"))
    assert (parts.features, parts.label) == ({"T": 1}, "a")


def test_numbers_in_a_text_field_become_categories():
    parts = split({"Code": 404.0, "zone": None, "load": 2.0}, text=("code", "zone"))
    assert parts.features == {"Code": "404", "zone": None, "load": 2.0}


def test_dotted_names_reach_into_objects():
    record = {"Meta": {"host": "a", "at": {"ms": 5}, "rack": 3}, "load": 1.0}
    [result] = watch([record], key="meta.host", time="meta.at.ms").results
    assert (result.key, result.time) == ("a", 5)
    assert split(record, ignore=("meta.host", "meta.at")).features == {"Meta.rack": 3, "load": 1.0}


def test_one_number_is_one_key_however_it_is_spelt():
    records = [{"id": key, "load": 1.0} for key in (7, 7.0, "7", "007", 10**30)]
    keys = [result.key for result in watch(records, key="id").results]
    assert keys == ["7", "7", "7", "007", str(10**30)]


def test_the_choice_is_said_once(caplog):
    caplog.set_level(logging.INFO)
    records = [{**r, "ts": n, "note": "x"} for n, r in enumerate(readings(30, hosts=3))]
    watch(Script(records, [4]), key="host", ignore="note")
    assert caplog.messages == ["key: host; time: ts; ignored: note; features: load, heat"]


@pytest.mark.parametrize("count", [5, 500])
@pytest.mark.parametrize("role", ["key", "time", "label", "ignore"])
def test_a_name_that_matches_nothing_is_an_error(role, count):
    with pytest.raises(SettingsError, match=r"'haet' matches no column .*'heat'.* has load, heat"):
        watch(readings(count), **{role: "haet"})


@pytest.mark.parametrize("count", [5, 500])
@pytest.mark.parametrize("name", ["debug", "fan2"])
def test_an_optional_field_that_never_comes_is_only_a_warning(caplog, name, count):
    records = [{**record, "fan1": 1} for record in readings(count)]
    assert watch(records, ignore=name).stats.records == count
    assert caplog.text.count(f"{name!r} matches no column") == 1


def test_a_date_and_a_time_of_day_make_one_time(tmp_path):
    start, records = datetime(2024, 3, 13, 23), readings(400, spikes=[350])
    times = [start + timedelta(minutes=n) for n in range(400)]
    pairs = list(zip(times, records, strict=True))
    apart = [{"Date": f"{t:%d/%m/%Y}", "Time": f"{t:%H:%M}", **r} for t, r in pairs]
    whole = [{"timestamp": f"{t:%d/%m/%Y %H:%M}", **r} for t, r in pairs]
    detector = NoveltyDetector(timedelta(hours=3))
    resumed = watch(apart[:200], detector, state=tmp_path)
    watch(apart[200:], detector, resumed, state=tmp_path)
    assert resumed.results == watch(whole, detector).results


def test_a_time_inside_an_object_is_found():
    record = {"meta": {"at": {"ts": 1_700_000_000}, "rack": 3}, "load": 1.0}
    parts = split(record)
    assert (parts.time, parts.features) == (1_700_000_000, {"meta.rack": 3, "load": 1.0})
    assert split({**record, "ts": 5}).time == 5


def test_a_rare_field_can_be_ignored():
    records = readings(300)
    noisy = [*records[:-1], {**records[-1], "debug": 1e9}]
    assert watch(noisy, ignore=["debug"]) == watch(records)


def test_a_bad_time_refuses_a_record_only_if_the_model_uses_times():
    records = [{"ts": ts, "load": 1.0} for ts in ("2024-03-01", "soon", None, "2024-03-02")]
    assert not watch(records).rejects
    assert [r.id for r in watch(records, NoveltyDetector(timeseries=True)).rejects] == [1]
    assert [r.id for r in watch(records, NoveltyDetector(timedelta(hours=2))).rejects] == [1, 2]


def test_a_duration_window_needs_times():
    with pytest.raises(InputError, match="has no time"):
        watch(readings(5), NoveltyDetector(timedelta(hours=2)))


def test_ambiguous_dates_stop_a_model_that_uses_them():
    records, detector = [{"date": "01/02/2024", "load": 1.0}], NoveltyDetector(timeseries=True)
    with pytest.raises(SettingsError, match="--time-format"):
        watch(records, detector)
    assert watch(records, detector, time_format="%d/%m/%Y").stats.records == 1


@pytest.mark.parametrize("settings", [{"time": "mode"}, {"time_format": "%d/%m/%Y"}])
def test_flags_for_times_that_fit_no_time_get_a_warning(caplog, settings):
    records = [{"ts": "2024-03-01", "mode": "on", "load": 1.0}]
    watch(records, time="ts")
    assert "not read as a time" not in caplog.text
    watch(records, **settings)
    assert "not read as a time" in caplog.text


def test_a_field_that_once_held_a_date_is_not_lost():
    roles = Roles(Columns(Names()))
    assert roles.split({"value": "2024-01-31"}, strict=False)[0] == {}
    for value in (2024, "0.2024", "on"):
        assert roles.split({"value": value}, strict=False) == ({"value": value}, None, None, None)
