"""Ways to time a detector and the command. Times are wall-clock seconds."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

COMMAND = [sys.executable, "-m", "streamnovelty"]
ROUNDS = 3


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def per_row(work, rows):
    """The best of a few rounds, each on its own share of `rows`."""
    size = len(rows) // ROUNDS
    shares = [rows[i * size : (i + 1) * size] for i in range(ROUNDS)]
    return min(seconds(lambda share=share: work(share)) for share in shares) / size


def events(detector):
    def work(samples):
        for sample in samples:
            detector.score_one(sample)
            detector.learn_one(sample)

    return work


def event_times(detector, samples):
    work = events(detector)
    return np.array([seconds(lambda sample=sample: work((sample,))) for sample in samples])


def filled(detector, samples):
    for sample in samples:
        detector.learn_one(sample)
    return detector


def run(*arguments):
    """The time and peak resident bytes of `streamnovelty run`, with its output discarded."""
    start, command, peak = time.perf_counter(), [*COMMAND, "run", *map(str, arguments)], 0
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        # A child's ru_maxrss starts from its parent's, so Linux's own mark is read instead.
        while process.poll() is None:
            with contextlib.suppress(OSError, IndexError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = 1024 * int(status.split("VmHWM:")[1].split()[0])
            time.sleep(0.005)
        errors.seek(0)
        assert process.returncode == 0, errors.read()
    return time.perf_counter() - start, peak


def start_up():
    """The time to start, score 200 records and end, once the kernels are compiled."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "few.jsonl")
        path.write_text("".join(f'{{"x": {i * 37 % 101}}}\n' for i in range(200)))
        return min(run(path)[0] for _ in range(ROUNDS + 1))


def shown(duration):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if duration >= size or unit == "µs":
            return f"{float(f'{duration / size:.3g}'):g} {unit}"
    return ""
