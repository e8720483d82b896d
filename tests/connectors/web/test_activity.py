import json
import time
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest

from streamnovelty.connectors.web import activity as module
from streamnovelty.connectors.web.activity import INCIDENTS_KEPT, KEYS_KEPT, TICKS_KEPT, Activity
from streamnovelty.connectors.web.describe import Clock
from streamnovelty.connectors.web.live import describe_activity, live_routes
from streamnovelty.connectors.web.server import WebServer
from streamnovelty.monitor import Monitor
from streamnovelty.monitor.incidents import Incident
from streamnovelty.monitor.stats import Stats
from streamnovelty.schema.names import Names
from tests.pages import result
from tests.streams import Script, readings


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, time=time.time)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(module, "time", clock)
    return clock


def look(activity, clock, key=None):
    clock.now += 1
    return describe_activity(activity, key, Clock())


def test_it_shows_the_monitors_incidents_and_the_key_behind_them(clock):
    records, alerts = readings(3000, hosts=3, spikes=[2000, 2001, 2002, 2003, 2990]), []
    activity = Activity(Names(key="host"))
    outlets = {"sinks": [activity], "observers": [activity.on_alert, alerts.append]}
    Monitor(Script(records, sizes=(1, 700, 30)), key="host", **outlets).run()
    data = look(activity, clock, records[2990]["host"])
    closed = {a.incident: (a.novel_records, a.ending) for a in alerts if a.status == "closed"}
    assert len(closed) >= 2
    assert {i["id"]: (i["novel"], i["ending"]) for i in data["incidents"]} == closed
    assert data["keys"][0]["peak"] == max(alert.peak_score for alert in alerts)
    assert [signal["name"] for signal in data["timeline"]["signals"]] == ["load", "heat"]
    assert data["timeline"]["signals"][0]["low"][0] > 1000


def test_an_open_incident_shows_how_far_it_has_come(clock):
    activity = Activity(Names())
    first = result(0, score=4, alert=True)
    for batch in ([first], [result(1, score=9), result(2, score=2.5)], [result(3)]):
        for found in batch:
            found.incident = first.incident
        activity.write(batch, [{}] * len(batch))
        clock.now += 1
    activity.write([result(4, score=5)], [{}])
    (incident,) = look(activity, clock)["incidents"]
    assert (incident["novel"], incident["peak"], incident["ending"]) == (2, 9, None)
    assert (incident["records"], incident["x"]) == ([0, 2], [0, 2])


def test_an_incident_from_before_a_restart_is_listed_when_it_closes(clock):
    activity = Activity(Names())
    activity.on_alert(Incident.open(result(7, score=4, alert=True)).close("calm"))
    assert [incident["records"] for incident in look(activity, clock)["incidents"]] == [[7, 7]]


def test_the_most_novel_of_any_number_of_keys_are_found_in_bounded_memory(clock):
    activity = Activity(Names())
    scores = [number * 7919 % 20_000 / 1000 for number in range(20_000)]
    for first in range(0, len(scores), 500):
        batch = [
            result(n, f"k{n}", scores[n], alert=scores[n] >= 3) for n in range(first, first + 500)
        ]
        activity.write(batch, [{"v": 1.0}] * 500)
        assert len(activity._peaks) <= 2 * KEYS_KEPT
    data = look(activity, clock)
    assert [key["peak"] for key in data["keys"]] == sorted(scores, reverse=True)[:100]
    assert len(data["incidents"]) == INCIDENTS_KEPT


def test_only_the_last_ticks_are_kept_and_warm_up_has_no_score(clock):
    activity = Activity(Names())
    for number in range(TICKS_KEPT + 50):
        activity.write([result(number, "a", None)], [{"v": number}])
        clock.now += 1
    data = look(activity, clock)
    assert data["timeline"]["signals"][0]["low"] == list(range(50, TICKS_KEPT + 50))
    assert set(data["timeline"]["scores"]) == {None}
    assert (data["warming_now"], data["keys"][0]["peak"]) == (1, None)


@pytest.mark.parametrize("path", ["/", "/live.json", "/live.json?key=unknown"])
def test_the_page_is_read_only_and_refuses_a_foreign_host(path):
    stats = Stats(records=5)
    with WebServer(0, stats, live_routes(Activity(Names()), stats, {})) as server:

        def ask(method, **headers):
            connection = HTTPConnection("127.0.0.1", server.port)
            connection.request(method, path, headers=headers)
            with connection.getresponse() as response:
                return response.status, response.read()

        status, body = ask("GET")
        assert status == 200
        assert b"default-src 'none'" in body or json.loads(body)["stats"]["records"] == 5
        assert ask("GET", Host="rebound.example")[0] == 403
        assert ask("POST")[0] == 501
