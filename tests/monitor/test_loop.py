import copy
import doctest
import logging

import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.errors import InputError
from streamnovelty.monitor import Monitor, loop
from tests.naive import monitor as naive
from tests.streams import Script, Seen, readings, watch


def test_the_docstring_is_true():
    assert doctest.testmod(loop) == (0, 4)


@pytest.mark.parametrize("sizes", [(1,), (7, 1, 300), (5000,)])
def test_any_batching_equals_the_naive_monitor(sizes):
    records = readings(1500, hosts=3, spikes=(500, 505, 510, 900, 1490))
    rows, alerts = naive.monitor(records, NoveltyDetector, "host")
    seen = watch(Script(records, sizes), key="host")
    assert [
        (r.id, r.key, r.score, r.novel, r.alert, bool(r.incident)) for r in seen.results
    ] == rows
    told = [a for a in seen.alerts if a.ending != "stream ended"]
    assert [(a.ending, a.key, a.first_id, a.last_id, a.novel_records) for a in told] == alerts
    assert len(alerts) >= 5


def test_numbers_are_none_during_warm_up():
    seen = watch(readings(300))
    first, last = seen.results[0], seen.results[-1]
    assert (first.score, first.lof, first.local, first.p_value, first.evidence) == (None,) * 5
    assert None not in (last.score, last.lof, last.local, last.p_value, last.evidence)
    assert seen.stats.warming == sum(result.score is None for result in seen.results)


def test_a_generator_gets_each_result_before_its_next_item():
    seen = Seen()

    def patient():
        for number, record in enumerate(readings(20)):
            assert len(seen.results) == number
            yield record

    assert len(watch(patient(), seen=seen).results) == 20


def test_neither_the_detector_nor_the_records_change():
    records, detector = readings(200, hosts=2), NoveltyDetector()
    before = copy.deepcopy(records)
    assert watch(records, detector, key="host") == watch(records, detector, key="host")
    assert records == before


def test_every_key_starts_from_a_trained_detector():
    trained = NoveltyDetector()
    trained.assess_learn_many(readings(300))
    records = [{"load": 0.0, "heat": 500.0, "host": host} for host in "ab"]
    one, other = watch(records, trained, key="host").results
    assert one.alert
    assert other.alert
    assert one.score == other.score


def test_stop_ends_an_endless_source():
    monitor = Monitor(iter(lambda: {"load": 1.0}, None), sinks=[lambda result: monitor.stop()])
    assert monitor.run().records == 1
    with pytest.raises(RuntimeError, match="runs once"):
        monitor.run()


@pytest.mark.parametrize(
    "bad",
    [
        {"load": float("inf"), "host": "h0"},
        {"load": "broken", "heat": None, "host": "h0"},
        {"load": 0.0, "heat": 0.0},
        {"load": 0.0, "heat": 0.0, "host": ""},
        {"load": 0.0, "heat": 0.0, "host": ["h0"]},
        {"load": 0.0, "heat": 0.0, "host": "h" * 1025},
        {"host": "h0"},
        "no dict",
    ],
)
def test_a_bad_record_is_refused_and_touches_no_model(bad, caplog):
    records = readings(400, hosts=2)
    seen = watch([*records[:300], bad, *records[300:]], key="host")
    [reject] = seen.rejects
    assert (reject.id, seen.stats.rejects) == (300, 1)
    assert f"refused record 300: {reject.reason}" in caplog.text
    assert [r.score for r in seen.results] == [r.score for r in watch(records, key="host").results]


@pytest.mark.parametrize("sizes", [(13,), (5000,)])
def test_a_stream_of_little_but_bad_records_is_stopped(sizes, caplog):
    records = readings(20) + [{}] * 1000 + readings(3000)
    with pytest.raises(InputError, match="1,000 of 1,020 records were refused; the usual reason"):
        watch(Script(records, sizes))
    assert sum(entry.levelno == logging.WARNING for entry in caplog.records) < 30


def test_a_short_bad_input_fails_at_its_end():
    with pytest.raises(InputError, match="3 of 3"):
        watch([{"load": float("inf")}] * 3)


def test_a_bad_stretch_stops_no_healthy_stream_even_after_a_restart(tmp_path):
    watch(readings(300), state=tmp_path)
    assert watch([{}] * 1200, state=tmp_path).stats.rejects == 1200
