import pytest

from streamnovelty.connectors.hooks.urls import open_hooks
from tests.alerts import opened


@pytest.mark.parametrize("url", ["alertmanager://{}/am/", "http://{}/am/api/v2/alerts"])
def test_the_url_gives_a_prefix_and_labels(receiver, url):
    (hook,) = open_hooks([url.format(receiver.address) + "?team=ops&severity=page"]).values()
    hook(opened(partition="sensors/3"))
    assert receiver.requests[0].path == "/am/api/v2/alerts"
    assert receiver.accepted()[0][0]["labels"] == {
        "alertname": "StreamNovelty",
        "severity": "page",
        "team": "ops",
        "incident": "a1",
        "key": "pump-7",
        "partition": "sensors/3",
    }
