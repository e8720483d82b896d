import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.pages import HOSTILE, hostile_readings
from tests.streams import json_lines, parse_lines, readings, shifted


@pytest.fixture
def report(command):
    def make(flags, stdin=None):
        command(f"report {flags} --out out.html", stdin)
        html = Path("out.html").read_text("utf-8")
        return json.loads(re.search(r'id="data">(.*?)</script>', html)[1])

    return make


def test_it_shows_what_run_gives(command, report):
    rows = parse_lines(command("run in.jsonl --key host --window 200").stdout)
    data = report("in.jsonl --key host --window 200")
    assert data["timeline"]["scores"] == pytest.approx([row["score"] for row in rows], abs=1e-3)
    opened = [row["id"] for row in rows if row["alert"]]
    assert sorted(incident["records"][0] for incident in data["incidents"]) == opened
    for incident in data["incidents"]:
        inside = [row["id"] for row in rows if row.get("incident") == incident["id"]]
        assert incident["x"] == [inside[0], inside[-1]]
    worst = data["incidents"][0]
    assert (worst["fields"][0]["name"], worst["fields"][0]["value"]) == ("load", "19500")
    assert max(worst["close_up"]["signals"][0]["low"]) == 19500
    assert worst["neighbors"]
    for key in data["keys"]:
        assert key["timeline"]["x"] == [row["id"] for row in rows if row["key"] == key["key"]]


@pytest.mark.parametrize("flags", ["--key host", "--key host --timeseries"])
def test_other_budgets_count_what_a_run_at_each_gives(report, flags):
    records = readings(4000, hosts=2, spikes=[900, 2000, 2020])
    for number, record in enumerate(records):
        record["bad"] = number % 100 == 0 or 3000 <= number < 3200
        record["heat"] += 1.5 * (3000 <= number < 3200)
    records[901] |= {"load": None, "heat": None}
    stream, line = json_lines(records), f"- {flags} --truth bad --false-alarm-every"
    own, *others = report(f"{line} 50", stream)["budgets"]
    assert own["incidents"] > others[-1]["incidents"] > 0
    for count in others:
        data = report(f"{line} {count['every']}", stream)
        assert data["budgets"][0] == count | {"every": None}
        assert count["every"] not in [other["every"] for other in data["budgets"]]
        assert count["incidents"] == data["stats"]["incidents_opened"]
        assert count["matched"] == sum(incident["labelled"] for incident in data["incidents"])


def test_the_runs_own_row_has_its_real_incidents(report):
    records = shifted(2000, range(900, 2000))
    stream = json_lines(record | {"ts": 1.7e9 + 60 * n} for n, record in enumerate(records))
    data = report("- --false-alarm-every 3h --adapt-after 5h", stream)
    assert data["false_alarm_every"] == {"seconds": 3 * 3600}
    assert data["budgets"][0]["incidents"] == len(data["incidents"])
    assert "adapted" in {incident["ending"] for incident in data["incidents"]}


def test_the_truth_is_measured_against_and_never_learnt(command, report):
    records = readings(900, spikes=[400, 800])
    truth = np.isin(np.arange(900), [10, 400, 401, 600, 800])
    lines = (f"{r['load']},{r['heat']},{float(t)}\n" for r, t in zip(records, truth, strict=True))
    data = report("- --truth bad", "load,heat,Bad\n" + "".join(lines))
    scores = np.array(
        [r["score"] for r in parse_lines(command("run", json_lines(records)).stdout)], float
    )
    scored = truth[~np.isnan(scores)], scores[~np.isnan(scores)]
    assert data["truth"]["roc_auc"] == pytest.approx(roc_auc_score(*scored))
    assert data["truth"]["average_precision"] == pytest.approx(average_precision_score(*scored))
    assert (data["truth"]["events"], data["truth"]["caught"]) == (4, 2)
    assert {signal["name"] for signal in data["timeline"]["signals"]} == {"load", "heat"}


def test_of_hundreds_of_fields_the_blamed_one_is_drawn_first(report):
    rows = np.random.default_rng(0).normal(size=(300, 300)).round(2)
    rows[250, 287] = 1e4
    records = [{f"f{i}": value for i, value in enumerate(row)} for row in rows.tolist()]
    assert report("-", json_lines(records))["timeline"]["signals"][0]["name"] == "f287"


def test_users_text_cannot_end_the_data_element(report):
    data = report("- --key host", json_lines(hostile_readings()))
    assert data["keys"][0]["key"] == HOSTILE
    assert "<script>alert" not in Path("out.html").read_text("utf-8")


def test_the_settings_of_run_apply_but_its_outputs_and_alerts_do_not(report):
    Path("run.toml").write_text(
        'key = "host"\noutput = "scores.jsonl"\nstate = "state"\nalert = "no-such://secret"\n'
    )
    assert report("in.jsonl --config run.toml")["key_count"] == 2
    assert {path.name for path in Path().iterdir()} == {"in.jsonl", "run.toml", "out.html"}
    assert "secret" not in Path("out.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        ("in.jsonl --out ./in.jsonl", 2, "--out and the input are the same"),
        ("in.jsonl --out none/out.html", 2, "no folder none"),
        ("in.jsonl --out out.html --truth lost", 2, "'lost' matches no column"),
        ("in.jsonl --out out.html --truth host --label HOST", 2, "the model would see it"),
        ("in.jsonl --out out.html --truth host", 1, "--truth found 'h"),
        ("kafka://127.0.0.1:1/topic --out out.html", 2, "input that ends"),
        ("- --out out.html", 1, "no records"),
    ],
)
def test_a_refused_report_changes_no_file(command, flags, status, complaint):
    Path("out.html").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert complaint in command(f"report {flags}", "", status).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
