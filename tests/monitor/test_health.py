import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.errors import SettingsError
from streamnovelty.monitor import Monitor, loop
from tests.streams import Script, readings, watch

GOOD, BAD = readings(300, hosts=1), [{"load": 1.0}]
EMPTY = [{"host": "h0", "load": gap} for gap in (None, float("nan"), "NA", "-", {})]
BLIND = "nearly all recent records of the stream were refused or empty"


@pytest.mark.parametrize("sizes", [(1,), (7, 130), (5000,)])
@pytest.mark.parametrize(
    ("ending", "blind"),
    [
        (BAD * 89, False),
        (BAD * 90, True),
        ((BAD * 19 + GOOD[:1]) * 10, True),
        ((BAD * 4 + GOOD[:1]) * 40, False),
        (BAD * 500 + GOOD[:11], False),
        (EMPTY * 17, False),
        (EMPTY * 18, True),
        ((EMPTY + BAD * 5) * 9, True),
        ([{"host": f"new{n}", "load": 1.0} for n in range(200)], False),
    ],
)
def test_a_stream_is_blind_while_nearly_all_recent_records_give_nothing(sizes, ending, blind):
    problem = watch(Script(GOOD + ending, sizes), key="host").stats.problem
    assert problem == (BLIND if blind else None)


def test_a_frozen_model_is_refused_exactly_while_it_could_never_score():
    detector, refused = NoveltyDetector(), 0
    for record in GOOD[:80]:
        detector.freeze()
        if detector.assess_one(record).ready:
            assert watch([record], detector).results[0].score is not None
        else:
            refused += 1
            with pytest.raises(SettingsError, match="frozen during its warm-up"):
                Monitor([record], detector)
        detector.freeze(False)
        detector.learn_one(record)
    assert 0 < refused < 80


def test_an_outage_is_shown_and_logged_as_it_comes_and_goes(monkeypatch, caplog):
    monkeypatch.setattr(loop, "_REPORT_EVERY", 0)
    source, seen = Script(GOOD[:5], [1]), []

    def take(result):
        seen.append(monitor.stats.problem)
        source.outage = "no answer" if result.id in (1, 2) else None

    monitor = Monitor(source, sinks=[take])
    monitor.run()
    assert seen == [None, None, "no answer", "no answer", None]
    assert caplog.messages[-2:] == ["unhealthy: no answer", "healthy again"]
