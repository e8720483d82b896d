from datetime import timedelta

import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.monitor import Monitor
from streamnovelty.monitor.incidents import Incident
from streamnovelty.novelty.parameters import PLAIN
from tests.pages import result
from tests.streams import readings, shifted, watch

# So strict that chance gives neither a novel record nor an incident.
QUIET = NoveltyDetector(alert_rate=1e-7, false_alarm_every=10**8)
USUAL = {"load": 0.0, "heat": 0.0}


def endings(seen):
    return [alert.ending for alert in seen.alerts if alert.ending]


def test_a_burst_is_one_incident_that_opens_and_closes():
    hooked = []
    seen = watch(readings(900, spikes=(600, 601, 605)), QUIET, hooks=[hooked.append])
    assert [result.id for result in seen.results if result.alert] == [600]
    opened, closed = seen.alerts
    assert hooked == seen.alerts
    assert (opened.status, opened.explanation.features[0].name) == ("open", "load")
    assert (closed.incident, closed.ending) == (opened.incident, "calm")
    assert (closed.first_id, closed.novel_records) == (600, 3)
    inside = [result.id for result in seen.results if result.incident == opened.incident]
    assert inside == list(range(600, inside[-1] + 1))
    assert 605 <= closed.last_id < inside[-1]
    assert (seen.stats.novel, seen.stats.incidents_opened, seen.stats.incidents_open) == (3, 1, 0)


def test_an_incident_closes_on_its_last_calm_record_or_with_the_stream():
    records = readings(900, spikes=(600,))
    last = max(result.id for result in watch(records, QUIET).results if result.incident)
    assert last >= 600 + PLAIN.calm_records - 1
    assert endings(watch(records[: last + 1], QUIET)) == ["stream ended"]
    assert endings(watch(records[: last + 2], QUIET)) == ["calm"]


def test_an_incident_reaches_the_last_record_with_evidence_and_counts_only_novel_ones():
    incident = Incident.open(result(10, score=2.2, alert=True))
    for number, score in enumerate([1.0, 2.7, PLAIN.calm, 1.9], 11):
        incident.extend(result(number, score=score, time=number))
    alert = incident.alert
    assert (alert.last_id, alert.last_time, alert.novel_records) == (13, 13, 0)
    assert alert.peak_score == 2.7


def test_a_shift_with_no_novel_record_is_an_explained_incident():
    seen = watch(shifted(2400, range(1500, 1800), by=2), NoveltyDetector(alert_rate=1e-300))
    [closed] = [a for a in seen.alerts if a.ending and a.incident == seen.results[1700].incident]
    assert (closed.novel_records, closed.explanation.features[0].name) == (0, "load")
    assert closed.last_id >= 1780


def test_a_record_with_no_values_stays_in_the_open_incident():
    records = [*readings(601, spikes=[600]), {"load": None, "heat": None}, USUAL]
    spike, blank, after = watch(records, QUIET).results[600:]
    assert blank.score is None
    assert spike.incident == blank.incident == after.incident is not None


def test_a_model_that_outlives_its_stream_has_no_open_incident():
    monitor = Monitor(readings(601, spikes=[600]), QUIET)
    assert monitor.run().incidents_opened == 1
    assert not monitor.model().assess_one(USUAL).in_incident


def test_a_key_does_not_inherit_the_templates_incident():
    template = QUIET.clone()
    template.learn_many(readings(601, spikes=[600]))
    assert watch([USUAL] * 3, template).alerts == []
    assert template.assess_one(USUAL).in_incident


def test_a_restored_model_takes_both_settings_from_this_run(tmp_path):
    watch(readings(100), state=tmp_path)
    for settings in ((timedelta(days=2), "never"), (None, None)):
        detector = NoveltyDetector(false_alarm_every=settings[0], adapt_after=settings[1])
        monitor = Monitor(readings(1), detector, state=tmp_path)
        monitor.run()
        assert (monitor.model().false_alarm_every, monitor.model().adapt_after) == settings


@pytest.mark.parametrize("time", [{}, {"ts": "99.99 o'clock"}, {"ts": "01/02/2024"}])
def test_without_readable_times_durations_give_way_to_counts(time, caplog):
    records = [record | time for record in shifted(2200, range(600, 2200))]
    hour = timedelta(hours=1)
    seen = watch(records, NoveltyDetector(false_alarm_every=hour, adapt_after=hour))
    assert seen == watch(records)
    assert (len(seen.results), seen.rejects) == (2200, [])
    assert "adapted" in endings(seen)
    assert "--false-alarm-every is a duration" in caplog.text


@pytest.mark.parametrize("roles", [{}, {"time": "ts"}, {"key": "host"}, {"time_format": "s"}])
def test_readable_times_reach_the_detector(roles):
    records = [
        {"ts": 1_700_000_000 + 60 * n, "host": "a", **record}
        for n, record in enumerate(shifted(1000, range(600, 1000)))
    ]
    seen = watch(records, NoveltyDetector(adapt_after=timedelta(hours=2)), **roles)
    [adapted] = [alert for alert in seen.alerts if alert.ending == "adapted"]
    assert 700 < adapted.last_id < 800


def test_a_frozen_model_budgets_by_the_times_of_its_stream():
    def incidents(every):
        frozen = NoveltyDetector(false_alarm_every=every)
        frozen.learn_many(readings(1000))
        frozen.freeze()
        records = [r | {"ts": 1.7e9 + 60 * n} for n, r in enumerate(readings(3000, seed=1))]
        return [result.id for result in watch(records, frozen).results[50:] if result.alert]

    assert incidents(timedelta(minutes=100)) == incidents(100) != []
