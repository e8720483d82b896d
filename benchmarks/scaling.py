"""Time and memory of the command at ten times the window, the keys and the stream."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import timing
from benchmarks.inputs import as_dicts, clusters, write_csv
from benchmarks.tables import print_table

# (records, keys, window)
RUNS = [
    (200_000, 1, 1000),
    (2_000_000, 1, 1000),
    (200_000, 1, 10_000),
    (200_000, 1, 100_000),
    (200_000, 100, 1000),
    (2_000_000, 1000, 1000),
]


def main():
    start_up, rows = timing.start_up(), []
    with tempfile.TemporaryDirectory() as folder:
        for count, keys, window in RUNS:
            records = as_dicts(clusters(count, 10, seed=2).round(6))
            hosts = np.random.default_rng(0).integers(keys, size=count).tolist()
            for record, host in zip(records, hosts, strict=True):
                record["host"] = f"h{host}"
            path = write_csv(Path(folder, "input"), records)
            elapsed, memory = timing.run(path, "--key", "host", "--window", window)
            each = timing.shown((elapsed - start_up) / count)
            rows.append([f"{count:,}", f"{keys:,}", f"{window:,}", each, f"{memory / 1e6:,.0f} MB"])
    print_table("Scaling", ["Records", "Keys", "Window", "Per record", "Peak memory"], rows)


if __name__ == "__main__":
    main()
