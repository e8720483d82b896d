import io
import logging
import sys
import traceback

import pytest

from streamnovelty.connectors.hooks.urls import SECRET_VARIABLE, open_hooks
from streamnovelty.errors import SettingsError
from streamnovelty.monitor.delivery import Delivery
from tests.alerts import opened
from tests.waiting import wait_for


@pytest.fixture
def logged(caplog):
    """All that a program's own root handler would see; `caplog` also taps detached loggers."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream.getvalue
    logging.root.removeHandler(handler)


def test_names_outlast_reordering_and_a_new_password():
    names = list(open_hooks(["http://a:old@127.0.0.1/x?t=1", "alertmanager://127.0.0.1"]))
    again = list(open_hooks(["alertmanager://127.0.0.1", "http://a:new@127.0.0.1/x?t=2"]))
    assert names == again[::-1]
    assert [name.partition("-")[0] for name in names] == ["webhook", "alertmanager"]


def test_each_distinct_url_is_one_hook():
    assert len(open_hooks(f"http://127.0.0.1/?team={team}" for team in "abca")) == 3


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1/hunter2",
        "http:///hunter2",
        "http://me:hunter2/x@127.0.0.1/",
        "http://[hunter2]/",
        "http://hunter2..x/",
        "alertmanager://me:hunter2@",
        "alertmanager://me:hunter2@127.0.0.1?a.b=c",
        "alertmanager://me:hunter2@127.0.0.1?incident=c",
        "nosuchservice://hunter2",
        "json://me:hunter2@",
    ],
)
def test_a_bad_url_is_named_by_position_alone(url, logged):
    with pytest.raises(SettingsError, match="alert URL 2") as caught:
        open_hooks(["http://127.0.0.1", url])
    assert "hunter2" not in "".join(traceback.format_exception(caught.value)) + logged()


def test_a_malformed_secret_is_refused(monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, "whsec_???")
    with pytest.raises(SettingsError, match="base64"):
        open_hooks(["http://127.0.0.1"])


def test_a_missing_apprise_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(SettingsError, match=r"\[apprise\]"):
        open_hooks(["json://127.0.0.1"])


@pytest.mark.parametrize("scheme", ["http", "alertmanager", "json"])
def test_secrets_reach_no_log_or_checkpoint(receiver, logged, scheme):
    receiver.script += [500] * 100
    delivery = Delivery(open_hooks([f"{scheme}://me:hunter2@{receiver.address}/hunter2?t=hunter2"]))
    delivery.send(opened())
    wait_for(lambda: "HTTP 500" in logged())
    delivery.close(0)
    assert "hunter2" not in logged() + str(delivery.to_state())
