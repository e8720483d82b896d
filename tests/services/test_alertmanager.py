import pytest

from streamnovelty.connectors.hooks.alertmanager import Alertmanager
from streamnovelty.connectors.hooks.urls import open_hooks
from streamnovelty.monitor.courier import Timing
from streamnovelty.monitor.delivery import Delivery
from tests.alerts import closed, opened
from tests.services.support import prometheus
from tests.waiting import wait_for


def deliver_to(alertmanager, **timing):
    hooks = open_hooks([f"alertmanager://{alertmanager.address}?team=ops"])
    return Delivery(hooks, timing=Timing(**timing))


def statuses(pager):
    return [notification["status"] for notification in pager.accepted()]


def test_an_incident_fires_through_both_restarts_and_resolves(alertmanager, pager):
    delivery = deliver_to(alertmanager, remind_every=0.2)
    delivery.send(opened(key="pump\n<7>"))
    (alert,) = wait_for(pager.accepted)[0]["alerts"]
    assert (alert["labels"]["incident"], alert["labels"]["team"]) == ("a1", "ops")
    assert "pressure was 9.5" in alert["annotations"]["description"]
    first_lapse = alertmanager.firing()[0]["endsAt"]
    wait_for(lambda: alertmanager.firing()[0]["endsAt"] > first_lapse)

    delivery.close(5)
    alertmanager.stop()
    alertmanager.start()
    assert alertmanager.firing() == []
    restarted = deliver_to(alertmanager)
    restarted.restore(delivery.to_state())
    assert wait_for(alertmanager.firing)[0]["labels"] == alert["labels"]

    restarted.send(closed(key="pump\n<7>"))
    restarted.close(30)
    wait_for(lambda: statuses(pager)[-1] == "resolved")
    assert alertmanager.firing() == []


def test_an_incident_shorter_than_group_wait_still_pages(tmp_path, pager):
    with prometheus.Alertmanager(tmp_path, pager.url, group_wait="3s") as alertmanager:
        delivery = deliver_to(alertmanager)
        delivery.send(opened())
        delivery.send(closed())
        delivery.close(30)
        wait_for(lambda: statuses(pager) == ["firing", "resolved"], timeout=20)


@pytest.mark.parametrize(
    ("route", "seconds"),
    [
        ({"group_wait": None}, 30),
        ({"group_wait": None, "routes": [{"group_wait": "1s"}]}, 30),
        ({"group_wait": "500ms"}, 0.5),
        ({"group_wait": "1s", "routes": [{"group_wait": "90s"}]}, 90),
    ],
)
def test_the_longest_group_wait_is_found(tmp_path, pager, route, seconds):
    with prometheus.Alertmanager(tmp_path, pager.url, **route) as alertmanager:
        assert Alertmanager(f"alertmanager://{alertmanager.address}").group_wait() == seconds
