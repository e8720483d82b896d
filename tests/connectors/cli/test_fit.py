from pathlib import Path

from streamnovelty import load
from tests.streams import json_lines, parse_lines, readings


def scores(result):
    return [row["score"] for row in parse_lines(result.stdout)]


def test_a_fitted_model_needs_no_warm_up_and_a_frozen_one_learns_nothing(command):
    command("fit in.jsonl --key host --model m")
    odd = json_lines([{"load": 0.1, "heat": 9.0, "host": "new"}] * 200)
    frozen = scores(command("run --key host --model m --freeze", odd))
    learning = scores(command("run --key host --model m", odd))
    assert frozen == [learning[0]] * 200
    assert learning[-1] != learning[0]
    assert frozen[0] is not None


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
