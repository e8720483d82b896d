import socket
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamnovelty.connectors.web.server import MAX_CLIENTS, Response, WebServer, is_own_host
from streamnovelty.errors import SettingsError
from streamnovelty.monitor.stats import Stats

PAGES = {"/": lambda query: Response(f"hello {query.get('who')}".encode())}


def get(server, path, host=None, method="GET"):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.request(method, path, headers={"Host": host} if host else {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def scrape(server):
    return {
        (sample.name.removeprefix("streamnovelty_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(get(server, "/metrics")[1])
        for sample in family.samples
    }


@pytest.fixture
def stats():
    return Stats()


@pytest.fixture
def server(stats):
    with WebServer("0", stats, PAGES) as running:
        yield running


def test_a_scrape_shows_the_present_counts(server, stats):
    assert scrape(server).keys().isdisjoint([("lag_records",), ("checkpoint_age_seconds",)])
    stats.records, stats.rejects, stats.hook_failures, stats.lag = 12, 3, 2, 0
    stats.checkpoint_time = time.time() - 1000
    stats.observe_latency(0.001, 10)
    stats.observe_latency(60, 2)
    seen = scrape(server)
    names = "records_total", "rejects_total", "hook_failures_total", "lag_records"
    assert [seen[name,] for name in names] == [12, 3, 2, 0]
    assert seen["checkpoint_age_seconds",] == pytest.approx(1000, abs=60)
    bounds = "0.0005", "0.001", "10.0", "+Inf"
    assert [seen["latency_seconds_bucket", bound] for bound in bounds] == [0, 10, 10, 12]
    assert seen["latency_seconds_sum",] == pytest.approx(120.01)


def test_health_follows_the_loop(server, stats):
    assert get(server, "/healthz") == (200, "ok\n")
    stats.problem = "the topic cannot be reached"
    assert get(server, "/healthz") == (503, "the topic cannot be reached\n")
    stats.problem = None
    stats.heartbeat -= 1000
    assert get(server, "/healthz")[0] == 503


def test_it_is_on_loopback_and_read_only(server):
    assert server.url.startswith("http://127.0.0.1:")
    assert get(server, "/?who=you") == (200, "hello you")
    assert get(server, "/", method="HEAD") == (200, "")
    assert get(server, "/", method="POST")[0] == 501
    assert get(server, "/../etc")[0] == 404


def test_a_foreign_host_sees_metrics_only_on_an_address_that_was_asked_for(server, stats):
    assert [get(server, path, "other.invalid")[0] for path in ("/", "/metrics")] == [403, 403]
    with WebServer("127.0.0.1:0", stats, PAGES) as named:
        assert [get(named, path, "other.invalid")[0] for path in ("/", "/metrics")] == [403, 200]


@pytest.mark.parametrize(
    ("header", "on_loopback", "in_public"),
    [
        ("LocalHost:80", True, True),
        ("[::1]:9100", True, True),
        ("given.invalid", True, True),
        ("192.0.2.7:9100", False, True),
        ("localhost.other.invalid", False, False),
        ("127.0.0.1.other.invalid", False, False),
        ("other.invalid@localhost", False, False),
        ("", False, False),
    ],
)
def test_which_hosts_are_ours(header, on_loopback, in_public):
    assert is_own_host(header, "given.invalid", "127.0.0.1") == on_loopback
    assert is_own_host(header, "given.invalid", "0.0.0.0") == in_public


def test_idle_clients_are_bounded_and_block_nobody(server):
    with ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 5))
            for _ in range(MAX_CLIENTS + 5)
        ]
        assert get(server, "/healthz")[0] == 200
        assert idle[0].recv(1) == b""


def test_a_busy_port_is_a_clear_error(server, stats):
    with pytest.raises(SettingsError, match=rf"127.0.0.1:{server.port}: Address already in use"):
        WebServer(server.port, stats)


@pytest.mark.parametrize("listen", ["", "web", "localhost:", "70000", "-1", "http://localhost:1"])
def test_a_bad_address_is_a_clear_error(listen, stats):
    with pytest.raises(SettingsError, match="HOST:PORT"):
        WebServer(listen, stats)
