"""Ten million hostile records: memory must stay flat, and `LOF` must still equal a refit."""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from benchmarks.timing import COMMAND
from streamnovelty import LOF
from tests.naive.lof import NaiveLOF

BLOCK = 50_000
BAD_LINES = (b'{"host": "h0", "f0": ', b"\xff\xfe", b'{"host": "h0", "f0": "broken"}', b'{"f0": 1}')


def blocks(count):
    """Four features that wander and change in spread. A fifth of the rows repeat a recent one."""
    rng, centre = np.random.default_rng(0), np.zeros(4)
    for start in range(0, count, BLOCK):
        path = centre + rng.normal(0, 0.02, (BLOCK, 4)).cumsum(axis=0)
        points, centre = path + rng.normal(0, rng.uniform(0.3, 3), (BLOCK, 4)), path[-1]
        back = rng.integers(1, 50, BLOCK) * (rng.random(BLOCK) < 0.2)
        yield start, points.round(4)[np.maximum(np.arange(BLOCK) - back, 0)]


def lines(start, points):
    """Twenty keys are live at a time, and one is replaced every 2,000 records."""
    rng = np.random.default_rng(start)
    hosts = (start + np.arange(BLOCK)) // 2000 + rng.integers(20, size=BLOCK)
    for i, (host, point) in enumerate(zip(hosts.tolist(), points.tolist(), strict=True)):
        record = {"host": f"h{host}", **{f"f{j}": value for j, value in enumerate(point)}}
        yield BAD_LINES[i // 1000 % 4] if i % 1000 == 999 else json.dumps(record).encode()


def resident_megabytes(pid):
    return round(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000_000)
    count = parser.parse_args().records
    command = [*COMMAND, "run", "--key", "host", "--memory", "100MB", "--output", "/dev/null"]
    lof, rows = LOF(), []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        for start, points in blocks(count):
            run.stdin.write(b"\n".join(lines(start, points)) + b"\n")
            lof.score_learn_many(points)
            if (start + BLOCK) % (count // 5) < BLOCK:
                error = np.abs(
                    lof.window_scores() / NaiveLOF(points[-1000:], 20).window_scores() - 1
                )
                memory = [f"{resident_megabytes(pid)} MB" for pid in (run.pid, "self")]
                rows.append([f"{start + BLOCK:,}", *memory, f"{error.max():.0e}"])
    assert run.returncode == 0
    header = [
        "Records",
        "`run --key --memory 100MB`",
        "The process with `LOF`",
        "`LOF` against a refit",
    ]
    print_table("Soak", header, rows)


if __name__ == "__main__":
    main()
