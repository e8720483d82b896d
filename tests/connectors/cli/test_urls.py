from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "url",
    [
        "postgres://me:hunter2@127.0.0.1/scores",
        "jdbc:mysql://127.0.0.1/scores?password=hunter2",
        "jdbc:oracle:thin:me/hunter2@127.0.0.1",
        "kafka:/me:hunter2@127.0.0.1:1/scores",
        "kafkas://me:hunter2@127.0.0.1:1/scores",
        "kafka://me:hunter2@127.0.0.1:1/scores",
    ],
)
@pytest.mark.parametrize(
    "line",
    [
        "run",
        *(f"run in.jsonl --{flag}" for flag in ("output", "rejects", "state", "model")),
        "run in.jsonl --listen",
        "run --config",
        "fit in.jsonl --model",
        "fit in.jsonl --model m --rejects",
        "fit --model m",
        "report in.jsonl --out",
        "report --out page.html",
    ],
)
def test_a_url_that_cannot_be_used_is_not_repeated(command, line, url):
    result = command([*line.split(), url], status=2)
    assert "error:" in result.stderr
    assert "hunter2" not in result.output
    assert [path.name for path in Path().iterdir()] == ["in.jsonl"]
