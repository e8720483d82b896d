import importlib

import pytest
from apprise import NotifyBase
from apprise.manager_plugins import NotificationManager

from streamnovelty.connectors.hooks.services import INCIDENT_NAMES, AppriseService
from streamnovelty.monitor.ports import Refused, RetryLater
from tests.alerts import closed, opened

TOKEN = "00000000-0000-4000-8000-000000000000"


def test_one_message_opens_and_one_closes(receiver):
    hook = AppriseService(f"json://{receiver.address}")
    hook(opened())
    hook(closed())
    first, second = receiver.accepted()
    assert (first["type"], first["title"]) == ("failure", "Novel behaviour on pump-7")
    assert "pressure was 9.5, expected 2.125" in first["message"]
    assert (second["type"], second["title"]) == ("success", "Resolved: Novel behaviour on pump-7")


def test_data_pings_nobody_in_chat(receiver):
    AppriseService(f"mmost://{receiver.address}/token")(opened(key="@channel <!here>"))
    (payload,) = receiver.accepted()
    assert "channel" in payload["text"]
    assert set(payload["text"]).isdisjoint("@<>")


@pytest.mark.parametrize(("query", "names"), [("", ["a", "b", "a"]), ("?dedup=x", ["x"] * 3)])
def test_a_page_is_resolved_by_the_name_of_its_incident(receiver, monkeypatch, query, names):
    monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)
    hook = AppriseService(f"goalert://{receiver.address}/{TOKEN}{query}")
    for alert in opened("a"), opened("b"), closed("a"):
        hook(alert)
    events = receiver.accepted()
    assert [event["dedup"] for event in events] == names
    assert [event.get("action") == "close" for event in events] == [False, False, True]


@pytest.mark.parametrize("scheme", ["opsgenie", "jira"])
@pytest.mark.parametrize("query", ["", "?entity=plant"])
def test_a_close_ends_its_own_page_even_after_a_restart(receiver, monkeypatch, scheme, query):
    plugin = importlib.import_module(f"apprise.plugins.{scheme}")
    regions = getattr(plugin, f"{scheme.upper()}_API_LOOKUP")
    for region in regions:
        monkeypatch.setitem(regions, region, f"{receiver.url}/alerts")
    monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)
    receiver.reply = b'{"requestId": "r1"}'
    hook, restarted = (AppriseService(f"{scheme}://{TOKEN}{query}") for _ in range(2))
    for alert in opened("a"), opened("b"), closed("a"):
        hook(alert)
    restarted(closed("b"))
    assert [request.path for request in receiver.requests] == [
        *["/alerts"] * 2,
        *(f"/alerts/{alias}/close?identifierType=alias" for alias in "ab"),
    ]
    entity = "plant" if query else None
    pages = [(page["alias"], page.get("entity")) for page in receiver.accepted()[:2]]
    assert pages == [("a", entity), ("b", entity)]


@pytest.mark.parametrize(
    ("answer", "error"),
    [(429, RetryLater), (500, RetryLater), (400, Refused), ((307, {"Location": "/b"}), RetryLater)],
)
def test_failures_are_told_apart_and_redirects_not_followed(receiver, answer, error):
    receiver.script.append(answer)
    with pytest.raises(error, match="HTTP"):
        AppriseService(f"json://{receiver.address}")(opened())
    assert len(receiver.requests) == 1


def test_every_service_that_can_resolve_takes_the_name_of_an_incident():
    # The name is set as an attribute, which a new release of apprise could rename unnoticed.
    checked = []
    for service in NotificationManager().plugins():
        if "map" in service.template_args.get("action", {}).get("values", ()):
            name = next(name for name in INCIDENT_NAMES if name in service.template_args)
            assert name in service.send.__code__.co_names, service
            checked.append(service.__name__)
    assert "NotifyPagerDuty" in checked
