from datetime import timedelta
from pathlib import Path

from streamnovelty import load
from tests.streams import json_lines, parse_lines, readings, shifted


def scores(result):
    return [row["score"] for row in parse_lines(result.stdout)]


def test_a_fitted_model_needs_no_warm_up_and_a_frozen_one_learns_nothing(command):
    command("fit - --key host --model m", json_lines(readings(600, hosts=2)))
    odd = json_lines({**r, "host": "new"} for r in shifted(1500, range(1500), seed=1))
    frozen = parse_lines(command("run --key host --model m --freeze", odd).stdout)
    learning = parse_lines(command("run --key host --model m", odd).stdout)
    assert frozen[0]["score"] == learning[0]["score"] is not None
    assert all("incident" in row for row in frozen[-100:])
    assert sum(row["novel"] for row in learning[-100:]) < 5


def test_every_record_of_the_reference_is_normal_even_the_last(command):
    command("fit - --model m", json_lines(shifted(1210, range(1185, 1210), by=30)))
    model = load("m")
    assert (model.n_samples, model.frozen, model.adapt_after) == (1210, False, None)
    nearest = model.explain_one({"load": 30.0, "heat": 0.0}).neighbors
    assert all(near.values["load"] > 20 for near in nearest)


def test_the_budget_and_adaptation_are_saved_and_a_run_may_override_them(command):
    command("fit - --model m --false-alarm-every 2h --adapt-after never", json_lines(readings(600)))
    assert (load("m").false_alarm_every, load("m").adapt_after) == (timedelta(hours=2), "never")

    def share_in_incidents(flags, records):
        rows = parse_lines(command(f"run --model m {flags}", json_lines(records)).stdout)
        return sum("incident" in row for row in rows[-300:]) / 300

    moved, healthy = shifted(800, range(800), seed=1), readings(800, seed=1)
    assert share_in_incidents("", moved) == 1
    assert share_in_incidents("--adapt-after 200", moved) < 0.5
    assert share_in_incidents("--false-alarm-every 5", healthy) > share_in_incidents("", healthy)


def test_the_whole_reference_is_kept_unless_a_window_is_given(command):
    command("fit - --model m", json_lines(readings(1500)))
    assert load("m").window == 1500
    command("fit - --model m --window 200", json_lines(readings(1500)))
    assert load("m").window == 200


def test_a_flag_cannot_silently_disagree_with_the_model(command):
    command("fit in.jsonl --model m")
    command("run in.jsonl --model m --window 1000")
    assert "--window 1000" in command("run in.jsonl --model m --window 50", status=2).stderr


def test_state_refuses_another_model(command):
    command("fit in.jsonl --model m")
    command("run in.jsonl --model m --state s")
    command("fit - --model m", json_lines(readings(300)))
    assert "model was" in command("run in.jsonl --model m --state s", status=1).stderr


def test_a_failed_fit_keeps_the_old_model_and_the_input(command):
    Path("m").write_text("old")
    assert "too few" in command("fit - --model m", json_lines(readings(3)), status=1).stderr
    assert Path("m").read_text() == "old"
    assert "are the same" in command("fit in.jsonl --model in.jsonl", status=2).stderr


def test_the_model_remembers_how_its_reference_was_read(command):
    records = readings(300, hosts=2)
    for n, record in enumerate(records):
        record |= {"serial": n * n, "status": (200, 404)[n % 2], "kind": "ab"[n % 2], "age": n}
    flags = "--ignore serial --text status --label kind --time age --key host"
    command(f"fit - --model m {flags}", json_lines(records))
    told = command(f"run --model m --freeze {flags}", json_lines(records))
    untold = command("run --model m --freeze --key host", json_lines(records))
    assert scores(untold) == scores(told)
    bare = command("run --model m --freeze", "load,heat,status\n0.1,0.2,404\n")
    assert not parse_lines(bare.stdout)[0]["novel"]


def test_a_model_knows_its_fields_in_any_letter_case(command):
    command("fit in.jsonl --model m")
    text = Path("in.jsonl").read_text()
    shouted = command("run --model m --freeze", text.replace("load", "LOAD"))
    assert shouted.stdout == command("run --model m --freeze", text).stdout


def test_columns_that_differ_from_the_models_are_named(command):
    command("fit in.jsonl --key host --model m")
    assert "made from load, heat" in command("run --model m", "a,b\n1,2\n", status=2).stderr
    said = command("run --model m", "load,rpm\n1,2\n").stderr
    assert "never seen rpm" in said
    assert "knows heat, which the input lacks" in said


def test_a_model_with_nowhere_to_go_is_refused_before_the_work(command):
    assert "no folder" in command("fit in.jsonl --model nowhere/m", status=2).stderr
    assert "name of a file" in command("fit in.jsonl --model -", status=2).stderr
