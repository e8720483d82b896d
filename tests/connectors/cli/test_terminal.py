import io
import os
import pty
import re
import threading
from contextlib import suppress

import pytest

from streamnovelty.connectors.cli.terminal import ALERTS_WAITING, TerminalView
from streamnovelty.monitor import Monitor
from streamnovelty.monitor.incidents import Incident
from tests.pages import HOSTILE_SHOWN, hostile_readings, result
from tests.streams import json_lines, parse_lines, start
from tests.waiting import wait_for


@pytest.fixture
def in_terminal(tmp_path):
    """Runs the command on hostile text, and returns all that reached its terminal."""
    (tmp_path / "in.jsonl").write_text(json_lines(hostile_readings()))

    def run(line):
        ours, theirs = pty.openpty()
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
        process = start(*line.split(), stdout=theirs, stderr=theirs, cwd=tmp_path, env=environment)
        os.close(theirs)
        seen = b""
        with suppress(OSError):  # How Linux reports the end.
            while part := os.read(ours, 65536):
                seen += part
        os.close(ours)
        assert process.wait() == 0, seen
        return seen.decode()

    return run


def test_a_terminal_gets_incidents_and_reasons_with_users_text_as_text(in_terminal):
    seen = in_terminal("run in.jsonl --key host")
    text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", seen)
    assert f"● {HOSTILE_SHOWN}  record 400" in text
    assert f"    load {HOSTILE_SHOWN} was 15800, expected " in text
    assert "\x1b]" not in seen
    assert "p_value" not in seen
    assert "records: 600" in text.splitlines()[-1]


def test_a_terminal_gets_json_when_it_asks(in_terminal):
    lines = in_terminal("run in.jsonl --key host --output -").splitlines()
    assert len(parse_lines("\n".join(line for line in lines if line.startswith("{")))) == 600


def test_a_stuck_terminal_holds_up_no_alert_and_those_not_shown_are_counted():
    stuck, freed = threading.Event(), threading.Event()

    class Screen(io.StringIO):
        def write(self, text):
            if "●" in text:
                stuck.set()
                freed.wait(30)
            return super().write(text)

    screen = Screen()
    view = TerminalView(screen)
    alerts = [Incident.open(result(n, score=4)).alert for n in range(ALERTS_WAITING + 8)]
    with view.showing(Monitor([])):
        view.on_alert(alerts[0])
        assert stuck.wait(30)
        for alert in alerts[1:]:
            view.on_alert(alert)
        freed.set()
    assert screen.getvalue().count("●") == ALERTS_WAITING + 1
    assert "7 incidents came too fast to show" in screen.getvalue()


def test_the_counts_are_live_and_an_incident_closes_in_one_line(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    screen, monitor = io.StringIO(), Monitor([])
    view, incident = TerminalView(screen), Incident.open(result(5, score=4, time=1.7e9))
    monitor.source.progress, monitor.stats.records, monitor.stats.rejects = 0.25, 1234, 3
    with view.showing(monitor):
        view.on_alert(incident.alert)
        expected = ("2023-11-14 22:13:20", "25%", "1,234 records", "3 refused")
        wait_for(lambda: all(text in screen.getvalue() for text in expected))
        view.on_alert(incident.close("calm"))
    assert "over, 1 novel since record 5" in screen.getvalue()


def test_an_adopted_shift_is_not_called_over():
    screen = io.StringIO()
    view = TerminalView(screen)
    with view.showing(Monitor([])):
        view.on_alert(Incident.open(result(5, score=2.5, alert=True)).close("adapted"))
    assert "now taken as normal, no single record novel since record 5" in screen.getvalue()
