from datetime import timedelta
from pathlib import Path

import pytest

from streamnovelty.connectors.cli import values
from streamnovelty.connectors.cli.run import run


def test_a_file_equals_its_flags_and_flags_win(command):
    Path("c.toml").write_text(
        'source = "in.jsonl"\nkey = "host"\nignore = ["heat"]\nalert-rate = 0.01\nwindow = 300\n'
        'false-alarm-every = 100\nadapt-after = "never"\n'
    )
    flags = "run in.jsonl --key host --ignore heat --alert-rate 0.01 --false-alarm-every 100"
    flags += " --adapt-after never --window"
    assert command("run --config c.toml").stdout == command(f"{flags} 300").stdout
    assert command("run --window 200 --config c.toml").stdout == command(f"{flags} 200").stdout


def test_kafka_settings_of_file_and_flags_add_up(command):
    Path("c.toml").write_text('[kafka]\ngroup.id = "a"\n"linger.ms" = 5\ncheck.crcs = true')
    context = run.make_context("run", ["--config", "c.toml", "--kafka", "group.id=b=c"])
    assert context.params["kafka"] == {"group.id": "b=c", "linger.ms": "5", "check.crcs": "true"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("windw = 5", "unknown setting 'windw'; did you mean 'window'?"),
        ('timeseries = "no"', "'timeseries' must be true or false"),
        ("key = true", "'key' must be text or a number"),
        ('alert = [{url = "https://a/hunter2"}]', "'alert' must be text"),
        ('kafka = "hunter2"', "'kafka' must be a table"),
        ('[kafka]\nsasl.password = "hunter2', "not valid TOML"),
        ('alert-rate = "often"', "--alert-rate"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is(command, text, message):
    Path("c.toml").write_text(text)
    stderr = command("run --config c.toml", "", status=2).stderr
    assert message in stderr
    assert "hunter2" not in stderr


def test_units():
    assert [values.window(text) for text in ("50", "ALL", "1.5h", "30m")] == [
        50,
        "all",
        timedelta(minutes=90),
        timedelta(minutes=30),
    ]
    assert [values.size(text) for text in ("500MB", "2 GiB")] == [500_000_000, 2**31]
    assert [values.adapt_after(text) for text in ("0", "0s", "Never")] == [0, 0, "never"]
    assert values.false_alarm_every("30d") == timedelta(days=30)
    assert values.duration("0.5") == values.duration("500ms")
