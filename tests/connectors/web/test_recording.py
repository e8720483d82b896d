from contextlib import closing

import numpy as np
import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.connectors.web import page, tally
from streamnovelty.connectors.web.recording import INCIDENTS_KEPT, Recording
from streamnovelty.connectors.web.report import POINTS, describe_replay
from streamnovelty.connectors.web.spool import Spool
from streamnovelty.connectors.web.tally import is_anomaly
from streamnovelty.errors import InputError
from streamnovelty.monitor.incidents import Incident
from streamnovelty.schema.names import Names
from tests.pages import result


def record(results, records, truth=None, size=4000):
    """The report's data, where each alert is an incident of one record."""
    with closing(Spool()) as spool:
        recording = Recording(spool, NoveltyDetector(), Names(ignore=("truth",)), None, truth)
        for first in range(0, len(results), size):
            batch = results[first : first + size]
            recording.write(batch, records[first : first + size])
            for incident in (Incident.open(found) for found in batch if found.alert):
                recording.on_alert(incident.alert)
                recording.on_alert(incident.close("calm"))
        return describe_replay(recording)


def test_a_long_stream_with_thousands_of_incidents_stays_small_and_loses_no_spike():
    count, random = 100_000, np.random.default_rng(0)
    records = [dict(zip("abcd", row, strict=True)) for row in random.random((count, 4)).tolist()]
    records[54_321]["a"], records[54_322]["a"] = 500.0, -700.0
    scores = [3 + n / 1000 if n % 41 == 0 else 1.0 for n in range(count)]
    data = record([result(n, f"k{n % 300}", s, alert=s > 1) for n, s in enumerate(scores)], records)
    timeline = data["timeline"]
    assert len(timeline["x"]) <= POINTS
    assert (min(timeline["signals"][0]["low"]), max(timeline["signals"][0]["high"])) == (-700, 500)
    peaks = [incident["peak"] for incident in data["incidents"]]
    assert peaks == pytest.approx(sorted(scores, reverse=True)[:INCIDENTS_KEPT])
    assert len(page.render(data)) < 3e6


@pytest.mark.parametrize("size", [1, 7, 4000])
def test_events_are_runs_within_a_key_and_delays_count_its_records(size, monkeypatch):
    monkeypatch.setattr(tally, "_BLOCK", size)
    labelled = {"a": [*range(100, 110), *range(300, 305)], "b": range(105, 120)}
    opening = {"a": [103, 200], "b": [90, 112, 115]}
    results, records = [], []
    for place in range(400):
        for key in "ab":
            alert = place in opening[key]
            time = 1.7e9 + 60 * place
            results.append(result(len(results), key, 4.5 if alert else 1, alert=alert, time=time))
            records.append({"Truth": "yes"} if place in labelled[key] else {})
    data = record(results, records, "truth", size)
    expected = {"events": 3, "caught": 2, "matched": 3, "anomalies": 30}
    expected |= {"delay": 5, "longest_delay": 7, "delay_seconds": 300}
    assert {name: data["truth"][name] for name in expected} == expected
    # Replayed, the last two openings of b are one incident, and none is strong enough for 100,000.
    counts = [(count["incidents"], count["matched"], count["caught"]) for count in data["budgets"]]
    assert counts == [(5, 3, 2), (4, 2, 2), (4, 2, 2), (0, 0, 0), (0, 0, 0), (0, 0, 0)]


def test_signals_are_the_numeric_features_whenever_they_first_come():
    records = [
        {"ts": 1.7e9, "truth": 1, "text": "x", "deep": {"on": True}, "vector": [0.5] * 20}
        for _ in range(4003)
    ]
    for late, value in zip(records[4000:], (10**400, float("inf"), 2), strict=True):
        late["late"] = value
    signals = record([result(n) for n in range(4003)], records)["timeline"]["signals"]
    assert {signal["name"]: signal["low"][-3:] for signal in signals} == {
        "deep.on": [1, 1, 1],
        "late": [None, None, 2],
    }


def test_truth_takes_the_usual_spellings_and_guesses_no_other():
    assert all(map(is_anomaly, [1, 1.0, True, "1", " 1.0", "1,00", "TRUE", "Yes"]))
    assert not any(map(is_anomaly, [0, 0.0, False, None, "0,0", "", "NA", "normal"]))
    for other in (-1, 2, 0.5, "attack"):
        with pytest.raises(InputError, match="--truth found"):
            is_anomaly(other)
