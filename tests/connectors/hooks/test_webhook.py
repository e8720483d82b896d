import base64
import hmac
import time
from email.utils import formatdate

import msgspec
import pytest

from streamnovelty.connectors.hooks import endpoint
from streamnovelty.connectors.hooks.urls import SECRET_VARIABLE, open_hooks
from streamnovelty.connectors.hooks.webhook import Webhook, sign, signing_keys
from streamnovelty.monitor.courier import Timing
from streamnovelty.monitor.delivery import Delivery
from streamnovelty.monitor.ports import Alert, Refused, RetryLater
from tests.alerts import closed, opened
from tests.receiver import HANG, TRICKLE
from tests.waiting import free_port


def test_the_signature_matches_the_standards_published_example():
    [key] = signing_keys("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    signature = sign(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", b'{"test": 2432232314}')
    assert signature == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


@pytest.mark.parametrize(
    ("secret", "keys"),
    [
        ("sesame!", [b"sesame!"]),
        ("whsec_c2VzYW1lIQ==\n", [b"sesame!"]),
        ("whsec_c2VzYW1lIQ", [b"sesame!"]),
        ("c2VzYW1lIQ==", [b"sesame!", b"c2VzYW1lIQ=="]),
    ],
)
def test_a_receiver_can_verify_and_read_an_alert(receiver, monkeypatch, secret, keys):
    monkeypatch.setenv(SECRET_VARIABLE, secret)
    (hook,) = open_hooks([receiver.url]).values()
    hook(opened(key="<b>é\n"))
    (request,), (payload,) = receiver.requests, receiver.accepted()
    headers = request.headers
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + request.body
    digests = [base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys]
    assert headers["webhook-signature"].split(" ") == [f"v1,{digest}" for digest in digests]
    assert abs(int(headers["webhook-timestamp"]) - time.time()) < 300
    assert payload["type"] == "incident.opened"
    assert msgspec.convert(payload["data"], Alert) == opened(key="<b>é\n")


@pytest.mark.parametrize("fault", [HANG, TRICKLE, 429, 500, 404, (503, {"Retry-After": "soon"})])
def test_an_unwell_receiver_gets_its_alerts_once_it_recovers(receiver, monkeypatch, fault):
    monkeypatch.setattr(endpoint, "TIMEOUT", 0.25)
    receiver.script += [fault, fault]
    delivery = Delivery(open_hooks([receiver.url]), timing=Timing(timeout=0.5, first_retry=0.01))
    delivery.send(opened())
    delivery.send(closed())
    delivery.close(30)
    assert [got["type"] for got in receiver.accepted()] == ["incident.opened", "incident.closed"]
    ids = [request.headers["webhook-id"] for request in receiver.requests]
    assert ids[0] == ids[1] == ids[2] != ids[3]
    assert delivery.failures == 2


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_read(receiver, as_date):
    wait = formatdate(time.time() + 600, usegmt=True) if as_date else "600"
    receiver.script.append((429, {"Retry-After": wait}))
    with pytest.raises(RetryLater) as caught:
        Webhook(receiver.url)(opened())
    assert caught.value.after == pytest.approx(600, abs=30)


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_a_receiver_that_is_gone_hears_no_more_and_its_successor_gets_all(receiver, scheme, caplog):
    receiver.script.append(410)
    timing = Timing(first_retry=0.001)
    first = Delivery(open_hooks([f"{scheme}://{receiver.address}/old"]), timing=timing)
    for alert in opened("a"), closed("a"), opened("b"):
        first.send(alert)
    first.close(30)
    assert (len(receiver.requests), first.pending, first.abandoned) == (1, 3, 0)
    assert "the receiver is gone: HTTP 410" in caplog.text
    second = Delivery(open_hooks([f"{receiver.url}/new"]))
    second.restore(first.to_state())
    second.close(30)
    assert [got["data"]["incident"] for got in receiver.accepted()] == ["a", "a", "b"]


def test_a_bad_request_is_final(receiver):
    receiver.script.append(400)
    with pytest.raises(Refused, match="400"):
        Webhook(receiver.url)(opened())


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_redirects_are_not_followed(receiver, status):
    receiver.script.append((status, {"Location": f"{receiver.url}/elsewhere"}))
    with pytest.raises(RetryLater, match="redirects"):
        Webhook(receiver.url)(opened())
    assert len(receiver.requests) == 1


def test_a_login_in_the_url_becomes_basic_authentication(receiver):
    Webhook(f"http://me:p%40ss@{receiver.address}/in box/é%2F?token=a+b")(opened())
    (request,) = receiver.requests
    assert request.path == "/in%20box/%C3%A9%2F?token=a+b"
    assert request.headers["Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_a_closed_port_is_named_as_the_cause():
    with pytest.raises(RetryLater, match=r"^Connection refused$"):
        Webhook(f"http://127.0.0.1:{free_port()}/token")(opened())
