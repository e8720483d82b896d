"""The command, from records on a pipe to a page and a scrape, across a crash."""

import json
import random
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.receiver import HANG, Receiver
from tests.waiting import wait_for

COMMAND = Path(sys.executable).with_name("streamnovelty")


def readings(count, seed, pressure=2.0):
    rng = random.Random(seed)
    rows = ({"pressure": rng.gauss(pressure, 0.1), "flow": rng.gauss(30, 1)} for _ in range(count))
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@contextmanager
def running(*options):
    command = [COMMAND, "run", "--false-alarm-every", "10000000", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def feed(process, data):
    process.stdin.write(data)
    process.stdin.flush()


def test_an_incident_pages_outlives_a_crash_and_resolves(tmp_path, alertmanager, pager, prometheus):
    def metric(name):
        return sum(prometheus.query(f"streamnovelty_{name}"))

    with Receiver() as webhook:
        webhook.script += [HANG] + [500] * 1000
        options = ["--state", tmp_path / "state", "--listen", prometheus.target]
        options += ["--alert", f"alertmanager://{alertmanager.address}", "--alert", webhook.url]

        with running(*options) as process:
            feed(process, readings(1000, 0) + readings(3, 1, pressure=9.0))
            wait_for(lambda: process.poll() is not None or pager.accepted(), 300)  # It may compile.
            assert process.poll() is None
            (page,) = pager.accepted()
            assert "pressure was" in page["commonAnnotations"]["description"]
            wait_for(lambda: metric("records_total") == 1003, interval=0.2)
            wait_for(lambda: metric("hook_failures_total") >= 2, interval=0.2)
            assert (metric("open_incidents"), metric("alerts_pending")) == (1, 1)
            # A fall in the age shows that a checkpoint has been written since.
            resets = "resets(streamnovelty_checkpoint_age_seconds[1h])"
            before = sum(prometheus.query(resets))
            wait_for(lambda: sum(prometheus.query(resets)) > before, 60, 0.2)

        webhook.script.clear()
        webhook.script.append((429, {"Retry-After": "1"}))
        lapse = alertmanager.firing()[0]["endsAt"]
        with running(*options) as process:
            wait_for(lambda: alertmanager.firing()[0]["endsAt"] > lapse, 120, 0.1)
            feed(process, readings(200, 2))
            wait_for(lambda: pager.accepted()[-1]["status"] == "resolved", 120)
            process.stdin.close()
            assert process.wait(60) == 0

        incident = page["commonLabels"]["incident"]
        events = [(got["type"], got["data"]["incident"]) for got in webhook.accepted()]
        assert events == [("incident.opened", incident), ("incident.closed", incident)]
        assert [got["status"] for got in pager.accepted()] == ["firing", "resolved"]
