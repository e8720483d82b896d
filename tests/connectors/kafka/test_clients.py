"""What needs no broker. The rest is in tests/services/test_kafka.py."""

import pytest

from streamnovelty.connectors.kafka import clients
from streamnovelty.connectors.kafka.address import Address
from streamnovelty.connectors.kafka.clients import Clients, kafka
from streamnovelty.errors import InputError, SettingsError
from tests.receiver import Receiver


@pytest.fixture
def url():
    """A server that is no broker."""
    with Receiver() as server:
        yield f"kafka://{server.url.split('/')[2]}/readings"


def test_an_address_may_list_brokers():
    assert Address.parse("kafka://a:1,[::1]:2/my.topic") == ("a:1,[::1]:2", "my.topic")


@pytest.mark.parametrize(
    "bad", ["kafka://me:hunter2@a:1/t", "kafka://a:1/t?password=hunter2", "kafka://a:1", "kafka:t"]
)
def test_a_bad_address_is_not_repeated(bad):
    with pytest.raises(SettingsError, match="kafka://HOST:PORT/TOPIC") as caught:
        Address.parse(bad)
    assert "hunter2" not in str(caught.value)


def test_a_prefix_picks_the_client(url):
    settings = {"client.id": "all", "producer.client.id": "out", "consumer.group.id": "g"}
    assert Clients(url, "producer", settings).settings == {"client.id": "out"}
    assert Clients(url, "consumer", settings).settings == {"client.id": "all", "group.id": "g"}


def test_a_misspelt_setting_is_named(url):
    with pytest.raises(SettingsError, match=r"sasl\.pasword") as caught:
        Clients(url, "producer", {"sasl.pasword": "hunter2"}).make(kafka.Producer, {}, {})
    assert "hunter2" not in str(caught.value)


def test_a_setting_that_the_guarantees_need_is_fixed(url):
    consumers = Clients(url, "consumer", {"enable.auto.commit": "true"})
    with pytest.raises(SettingsError, match=r"enable\.auto\.commit cannot be changed"):
        consumers.make(kafka.Consumer, {}, {"enable.auto.commit": False})


def test_secrets_are_cut_from_the_clients_own_words(url, caplog):
    Clients(url, "consumer", {"sasl.password": "hunter2"}).log(40, "%s", "FAIL", "me", "a hunter2")
    assert caplog.messages == ["Kafka: a ***"]


def test_an_error_that_repeats_is_logged_once(url, caplog):
    consumers = Clients(url, "consumer", {})
    for text in "refused after 0ms", "refused after 12ms", "timed out", "refused after 0ms":
        consumers.warn(text)
    assert caplog.messages == ["Kafka: refused after 0ms", "Kafka: timed out"]


def test_an_unreachable_broker_is_a_clear_error(url, monkeypatch):
    monkeypatch.setattr(clients, "CONNECT_TIMEOUT", 0.3)
    with pytest.raises(InputError, match=r"cannot use the topic readings at 127\.0\.0\.1"):
        Clients(url, "consumer", {}).identify_topic()
