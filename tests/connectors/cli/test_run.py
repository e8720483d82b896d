import json
import os
import re
from pathlib import Path

import pytest

from tests.receiver import Receiver
from tests.streams import json_lines, parse_lines, readings, shifted

FIELDS = ["id", "key", "time", "score", "lof", "local", "p_value", "novel", "alert"]


def table(records):
    rows = [
        f"2024-03-01 00:{n // 60:02}:{n % 60:02};{r['host']};{r['load']};{r['heat']};{n % 2}"
        for n, r in enumerate(records)
    ]
    return "\n".join(["DateTime;Host;load;heat;Truth", *rows, ""])


def test_a_table_on_stdin_gives_a_line_per_record(command):
    text = table(readings(600, hosts=2, spikes=[500]))
    result = command("run --key HOST --ignore truth", text)
    rows = parse_lines(result.stdout)
    assert [row["id"] for row in rows] == list(range(600))
    assert list(rows[0]) == FIELDS
    assert (rows[0]["time"], rows[0]["score"]) == ("2024-03-01 00:00:00", None)
    assert rows[500]["novel"]
    assert rows[500]["explanation"]["features"][0]["name"] == "load"
    assert result.stderr.count("time: DateTime; ignored: truth; features: load, heat") == 1
    from_json = parse_lines(command("run in.jsonl --key host").stdout)
    assert [row["score"] for row in rows] == [row["score"] for row in from_json]


def test_text_makes_a_category_of_numbers(command):
    rows = [f"{r['load']},{(200, 404)[n % 2]}" for n, r in enumerate(readings(400))]
    text = "\n".join(["load,status", *rows, "0.1,teapot"])
    assert "refused: 0, bad values: 1" in command("run", text).stderr
    last = parse_lines(command("run --text STATUS", text).stdout)[-1]
    assert last["explanation"]["features"][0]["value"] == "teapot"
    assert "'stats' matches no column" in command("run --text stats", text, status=2).stderr


def test_empty_input_is_no_error(command):
    assert command("run --key host", "").stdout == ""


def test_bad_records_go_to_rejects_with_position_and_reason(command):
    lines = Path("in.jsonl").read_text().splitlines(keepends=True)
    lines[300:300] = ["{broken\n", '{"load": 1, "heat": 1}\n']
    result = command("run --key host --rejects bad.jsonl", "".join(lines))
    unreadable, keyless = parse_lines(Path("bad.jsonl").read_text())
    assert (unreadable["id"], unreadable["line"], unreadable["text"]) == (300, 301, "{broken")
    assert (keyless["id"], json.loads(keyless["text"])) == (301, {"load": 1, "heat": 1})
    assert "key field" in keyless["reason"]
    assert "refused record 300 (line 301)" in result.stderr
    clean = parse_lines(command("run in.jsonl --key host").stdout)
    assert [r["score"] for r in parse_lines(result.stdout)] == [r["score"] for r in clean]


def test_input_that_is_nearly_all_refused_fails(command):
    result = command("run", '{"load": 1}\n' + "{broken\n" * 50, status=1)
    assert "50 of 51 records were refused" in result.stderr


def test_a_stream_that_has_run_empty_does_not_pass_for_warming_up(command):
    result = command("run", '{"load": 1}\n' * 100 + '{"load": null}\n' * 200)
    assert "unhealthy: nearly all recent records" in result.stderr
    assert "in warm-up: 64," in result.stderr
    assert "empty: 200" in result.stderr


@pytest.mark.parametrize("flag", ["key", "time", "label", "ignore"])
def test_a_misspelt_column_stops_a_table_before_any_output(command, flag):
    result = command(f"run --{flag} hots", table(readings(5, hosts=1)), status=2)
    assert (
        "'hots' matches no column (did you mean 'Host'?); the input has DateTime" in result.stderr
    )
    assert result.stdout == ""


def test_escape_codes_in_data_do_not_reach_the_terminal(command):
    stderr = command("run", json_lines([{"\x1b[2J\nforged": 1.0}])).stderr
    assert r"features: \x1b[2J\nforged" in stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--output in.jsonl",
        "--rejects ./in.jsonl",
        "--output soft",
        "--output hard",
        "--output new --rejects ./new",
        "--rejects -",
        "--model kept --output kept",
        "--config kept --rejects kept",
        "--state . --output stream.checkpoint",
    ],
)
def test_no_output_overwrites_an_input_or_another_output(command, flags):
    os.symlink("in.jsonl", "soft")
    os.link("in.jsonl", "hard")
    Path("kept").write_text("# kept")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "error" in command(f"run in.jsonl {flags}", status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("missing.csv", 1, "cannot read missing.csv"),
        ("in.jsonl --window soon", 2, "a count of records, a duration"),
        ("in.jsonl --memory 5", 2, "a size such as"),
        ("in.jsonl --alert-rate 2", 2, "rate"),
        ("in.jsonl --freeze", 2, "--freeze needs --model"),
        ("in.jsonl --key host --label host", 2, "different fields"),
        ("in.jsonl --state in.jsonl", 1, "state folder"),
        ("- --model in.jsonl", 1, "not a streamnovelty file"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_output_alone(command, flags, status, message):
    Path("out").write_text("precious")
    assert message in command(f"run {flags} --output out", "", status).stderr
    assert Path("out").read_text() == "precious"


def test_an_output_starts_afresh_unless_a_checkpoint_resumes_it(command):
    whole, text = command("run in.jsonl --key host").stdout, Path("in.jsonl").read_text()
    Path("out").write_text("old\n")
    for length in (text.index("\n", len(text) // 2) + 1, len(text), len(text)):
        Path("in.jsonl").write_text(text[:length])
        command("run in.jsonl --key host --state s --output out")
    assert Path("out").read_text() == whole


def test_a_pipe_carries_on_its_ids_and_models(command):
    lines = Path("in.jsonl").read_text().splitlines(keepends=True)
    Path("out").write_text("old\n")
    for part in (lines[:300], lines[300:]):
        command("run --key host --state s --output out", "".join(part))
    assert Path("out").read_text() == command("run in.jsonl --key host").stdout


def test_another_input_file_is_refused_and_destroys_nothing(command):
    command("run in.jsonl --state s --output out")
    before = Path("out").read_bytes(), Path("s/stream.checkpoint").read_bytes()
    Path("in.jsonl").write_text(json_lines(readings(700, hosts=2, seed=1)))
    assert "not the file" in command("run in.jsonl --state s --output out", status=1).stderr
    assert (Path("out").read_bytes(), Path("s/stream.checkpoint").read_bytes()) == before


def test_an_incident_reaches_a_webhook(command):
    with Receiver() as receiver:
        command(f"run in.jsonl --key host --false-alarm-every 10000000 --alert {receiver.url}")
        assert len(receiver.accepted()) == 2


def test_a_window_may_be_a_duration(command):
    rows = parse_lines(command("run --window 5m", table(readings(600, hosts=1))).stdout)
    assert rows[-1]["score"] is not None


@pytest.mark.parametrize("name", ["", "run", "fit"])
def test_help_has_examples(command, name):
    assert "Example" in command(f"{name} --help").stdout


def test_the_demo_catches_its_faults_in_a_few_incidents(command):
    story = command("demo").stdout
    assert "records: 15,426" in story
    assert "their order is arranged" in story
    assert int(re.search(r"Faults caught: (\d) of 5", story)[1]) >= 4
    assert story.count("Incident at") <= 15
    assert "expected" in story


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--window 1M", "millions, minutes or months"),
        ("--false-alarm-every 1", "at least 2 records"),
        ("--false-alarm-every never", "not a count of records, or a duration"),
        ("--adapt-after 1M", "millions, minutes or months"),
        ("--adapt-after soon", "or 'never'"),
        ("--window 0", "cannot be empty"),
        ("--alert-rate 5", "'--alert-rate': '5' is not a share"),
        ("--alert-rate x%", "is not a share"),
        ("--key host --key load", "takes one field"),
    ],
)
def test_a_flag_that_could_be_misread_is_refused(command, flags, message):
    assert message in command(f"run in.jsonl {flags}", status=2).stderr


def test_a_rate_may_be_in_per_cent(command):
    rates = [command(f"run in.jsonl --alert-rate {rate}").stdout for rate in ("7%", "0.07", "1e-3")]
    assert rates[0] == rates[1] != rates[2]


def test_a_misspelt_column_leaves_the_last_output(command):
    Path("out").write_text("old\n")
    command("run --key hots --output out", table(readings(5, hosts=1)), status=2)
    assert Path("out").read_text() == "old\n"
    command("run --output out", "")
    assert Path("out").read_text() == ""


def test_a_run_that_never_left_warm_up_says_so(command):
    assert "values of 'load'" in command("run in.jsonl --key load").stderr
    assert "no record got a score" not in command("run in.jsonl --key host").stderr


@pytest.mark.parametrize("text", [json_lines(readings(200)), table(readings(200, hosts=1))])
def test_a_line_that_was_half_written_is_read_again(command, text):
    cut = text.index("\n", len(text) // 2) + 12
    Path("log").write_text(text[:cut])
    for _ in range(2):
        command("run log --state s --output out --rejects bad")
    assert len(Path("bad").read_text().splitlines()) == 1
    Path("log").write_text(text)
    command("run log --state s --output out --rejects bad")
    assert Path("out").read_text() == command("run log").stdout


def test_a_last_line_without_an_end_is_scored_again_only_if_it_grows(command):
    Path("log").write_text("load\n1\n2\n3")
    assert len(command("run log --state s").stdout.splitlines()) == 3
    assert command("run log --state s").stdout == ""
    Path("log").write_text("load\n1\n2\n35\n4\n")
    assert [row["id"] for row in parse_lines(command("run log --state s").stdout)] == [3, 4]


def test_a_run_without_the_output_files_does_not_cost_them(command):
    Path("log").write_text("load\n1\n2\n3\nx\n")
    for flags in ("--output out --rejects bad", "", "--output out --rejects bad"):
        command(f"run log --state s {flags}")
    assert [len(Path(name).read_text().splitlines()) for name in ("out", "bad")] == [3, 1]


def run_with_alerts(command, records, flags=""):
    """The output's rows, and the closing alerts by incident."""
    with Receiver() as receiver:
        line = f"run --false-alarm-every 10000000 --alert {receiver.url} {flags}"
        rows = parse_lines(command(line, json_lines(records)).stdout)
        alerts = [message["data"] for message in receiver.accepted()]
    return rows, {alert["incident"]: alert for alert in alerts if alert["ending"]}


def test_a_lasting_fault_is_one_incident_that_closes_after_the_return(command):
    rows, closed = run_with_alerts(command, shifted(2600, range(1500, 2100)))
    [name] = {row.get("incident") for row in rows[1502:2100]}
    assert [row["incident"] for row in rows[1500:] if row["alert"]] == [name]
    assert closed[name]["ending"] == "calm"
    assert 2099 <= closed[name]["last_id"] < 2300
    assert "incident" not in rows[-1]


@pytest.mark.parametrize(("after", "ending"), [("300", "adapted"), ("never", "stream ended")])
def test_a_change_that_stays_is_adopted_unless_that_is_forbidden(command, after, ending):
    rows, closed = run_with_alerts(
        command, shifted(3000, range(1500, 3000)), f"--adapt-after {after}"
    )
    [name] = {row.get("incident") for row in rows[1502:1790]}
    assert closed[name]["ending"] == ending
    assert {row.get("incident") for row in rows[1900:]} == {None if ending == "adapted" else name}


def test_a_repeated_fault_alerts_each_time(command):
    faults = range(1500, 2250, 150)
    rows, _ = run_with_alerts(command, shifted(2400, faults, by=30))
    assert [row["id"] for row in rows[1450:] if row["alert"]] == list(faults)
