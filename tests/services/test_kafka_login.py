"""The command against a listener of the real broker that asks for a password."""

import subprocess
from contextlib import closing

import pytest

from tests.services.support.kafka import PASSWORD, USER
from tests.services.support.topics import Reader, ending, send
from tests.streams import readings, start

CONFIG = """
[kafka]
"security.protocol" = "SASL_PLAINTEXT"
"sasl.mechanism" = "PLAIN"
"sasl.username" = "{user}"
"sasl.password" = "{password}"
"""


@pytest.fixture
def worker(kafka, tmp_path):
    def worker(topic, password):
        (config := tmp_path / "monitor.toml").write_text(
            CONFIG.format(user=USER, password=password)
        )
        url = f"kafka://{kafka.guarded}/{topic}"
        flags = ["--config", config, "--state", tmp_path / "state", "--output", f"{url}-scores"]
        return ending(start("run", url, *flags, stderr=subprocess.PIPE, text=True))

    return worker


def test_the_password_lets_a_worker_in_and_is_written_nowhere(kafka, worker, tmp_path):
    send(kafka, kafka.create_topic("guarded"), [(0, record) for record in readings(200)])
    scores = Reader(kafka, kafka.create_topic("guarded-scores"))
    with closing(scores), worker("guarded", PASSWORD) as process:
        assert len(scores.wait_for(200)) == 200
        process.terminate()
        _, said = process.communicate(timeout=60)
    saved = [path.read_bytes() for path in (tmp_path / "state").glob("*.checkpoint")]
    assert (process.returncode, len(saved)) == (0, 1)
    assert PASSWORD not in said
    assert PASSWORD.encode() not in saved[0]


def test_a_wrong_password_is_a_clear_error(kafka, worker):
    with worker(kafka.create_topic("barred"), "hunter2") as process:
        _, said = process.communicate(timeout=25)
    assert process.returncode == 1
    assert "Authentication failed" in said.splitlines()[-1]
    assert "hunter2" not in said
