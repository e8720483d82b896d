"""The command as a real process: pipes, signals, kills and a full disk."""

import json
import random
import resource
import signal
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest

from tests.streams import json_lines, parse_lines, readings, start
from tests.waiting import wait_for


def size(name):
    return Path(name).stat().st_size if Path(name).exists() else 0


def test_killed_at_random_moments_it_writes_the_same_bytes(command):
    lines = json_lines(readings(25_000, hosts=5, spikes=range(900, 25_000, 700))).splitlines()
    lines[::997] = ["{broken"] * len(lines[::997])
    Path("big.jsonl").write_text("\n".join(lines[1:]) + "\n")
    command("run big.jsonl --key host --output whole --rejects whole-bad")
    line = "run big.jsonl --key host --output out --rejects bad --state s --checkpoint-every 0"
    moments, resumed, statuses = random.Random(0), 0, []
    for share in (0.01, 0.3, 0.55):
        goal = max(share * size("whole"), size("out"))
        with start(*line.split(), stderr=PIPE, text=True) as process:
            wait_for(lambda goal=goal: size("out") > goal or process.poll() is not None, 120, 0.001)
            time.sleep(moments.uniform(0, 0.04))
            process.kill()
            resumed += "resuming" in process.stderr.read()
        statuses.append(process.returncode)
    command(line)
    assert resumed
    assert statuses.count(-signal.SIGKILL) >= 2
    assert Path("out").read_bytes() == Path("whole").read_bytes()
    assert Path("bad").read_bytes() == Path("whole-bad").read_bytes()


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_a_slow_pipe_is_answered_at_once_and_a_signal_saves(command, ending, status):
    lines = Path("in.jsonl").read_text().splitlines(keepends=True)
    flags = ["run", "--key", "host", "--state", "s"]
    with start(*flags, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as process:
        for number, line in enumerate(lines[:300]):
            print(line, end="", file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == number
        process.send_signal(ending)
        assert process.wait(30) == status
        assert "Traceback" not in process.stderr.read()
    rest = parse_lines(command(flags, "".join(lines[300:])).stdout)
    assert rest == parse_lines(command("run in.jsonl --key host").stdout)[300:]


def test_a_closed_pipe_ends_it_quietly(command):
    with start("run", "in.jsonl", stdout=PIPE, stderr=PIPE, text=True) as process:
        process.stdout.close()
        assert "rror" not in process.stderr.read()
    assert process.returncode == 0


def test_redirected_input_is_not_overwritten(command):
    before = size("in.jsonl")
    with open("in.jsonl") as file:
        assert start("run", "--output", "in.jsonl", stdin=file, stderr=DEVNULL).wait() == 2
    assert size("in.jsonl") == before


def test_a_full_disk_is_an_error_that_destroys_nothing(command):
    line = "run in.jsonl --key host --state s"
    command(line)
    with open("in.jsonl", "a") as file:
        file.write(json_lines(readings(3000, hosts=30, seed=1)))
    room = size("s/stream.checkpoint") + 20_000

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    with start(*line.split(), stdout=DEVNULL, stderr=PIPE, preexec_fn=fill_disk) as process:
        assert b"error: cannot write s/stream.checkpoint" in process.stderr.read()
    assert process.returncode == 1
    whole = command("run in.jsonl --key host").stdout
    assert command(line).stdout.splitlines() == whole.splitlines()[600:]


def test_idle_models_leave_no_file_and_a_full_temporary_folder_is_an_error(command, monkeypatch):
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("tmp").resolve()))
    Path("in.jsonl").write_text(json_lines(readings(2000, hosts=2000)))

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    line = ["run", "in.jsonl", "--key", "host", "--memory", "1kB"]
    with start(*line, stdout=DEVNULL, stderr=PIPE, preexec_fn=fill_disk) as process:
        assert b"error: cannot keep idle models in the temporary folder" in process.stderr.read()
    assert process.returncode == 1
    assert not list(Path("tmp").iterdir())
