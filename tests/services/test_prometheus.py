import subprocess
import time
from urllib.request import urlopen

from streamnovelty.connectors.web.server import WebServer
from streamnovelty.monitor.stats import Stats
from tests.services.support.programs import program
from tests.waiting import wait_for


def test_prometheus_scrapes_us(prometheus):
    stats = Stats(records=7)
    stats.observe_latency(0.002, 7)
    with WebServer(prometheus.target, stats):
        wait_for(lambda: prometheus.query("streamnovelty_records_total") == [7], interval=0.2)
        (median,) = prometheus.query(
            "histogram_quantile(0.5, streamnovelty_latency_seconds_bucket)"
        )
        assert 0.001 < median <= 0.0025
        stats.records += 5
        wait_for(lambda: prometheus.query("streamnovelty_records_total") == [12], interval=0.2)


def test_the_metrics_follow_prometheus_conventions():
    stats = Stats(lag=1, checkpoint_time=time.time())
    with WebServer(0, stats) as server, urlopen(f"{server.url}/metrics") as response:
        page = response.read()
    lint = [program("promtool", "prometheus"), "check", "metrics"]
    done = subprocess.run(lint, input=page, capture_output=True)
    assert done.returncode == 0, done.stderr
