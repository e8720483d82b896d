"""Every way in, and awkward inputs: the search for cliffs and pauses."""

import argparse
import gc
import json
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from river import preprocessing

from benchmarks import timing
from benchmarks.inputs import as_dicts, clusters, write_csv, write_json_lines
from benchmarks.tables import print_table
from benchmarks.timing import event_times, events, filled, per_row, shown
from streamnovelty import LOF, LocalKNFST, NoveltyDetector

DETECTORS = (LOF, LocalKNFST, NoveltyDetector)


def calls(data):
    points = clusters(32_000, 10, seed=1)
    samples, rest = as_dicts(points), points[2000:]
    frame = pd.DataFrame(samples[2000:])
    ways = {
        "Event on a dict": lambda d: per_row(events(d), samples[2000:]),
        "Event on an array": lambda d: per_row(events(d), rest),
        "Event behind River's `MaxAbsScaler`": lambda d: per_row(
            events(filled(preprocessing.MaxAbsScaler() | d.clone(), samples[:2000])), samples[2000:]
        ),
        "`score_learn_many`, array": lambda d: per_row(d.score_learn_many, rest),
        "`score_learn_many`, dicts": lambda d: per_row(d.score_learn_many, samples[2000:]),
        "`score_learn_many`, pandas": lambda d: per_row(d.score_learn_many, frame),
        "`score_learn_many`, polars": lambda d: per_row(
            d.score_learn_many, pl.DataFrame(samples[2000:])
        ),
        "`score_many`, array": lambda d: per_row(d.score_many, rest),
    }
    rows = [
        [name, *(shown(way(filled(kind(), samples[:2000]))) for kind in DETECTORS)]
        for name, way in ways.items()
    ]
    detector = filled(NoveltyDetector(), samples[:2000])
    explaining = per_row(lambda some: list(map(detector.explain_one, some)), samples[2000:5000])
    rows.append(["`explain_one`", "", "", shown(explaining)])
    print_table("Calls, per row", ["Call", *(f"`{kind.__name__}`" for kind in DETECTORS)], rows)


def awkward_streams(data, rows=9000):
    rng = np.random.default_rng(1)
    for width in (2, 10, 100, 768):
        yield f"{width} features", clusters(rows, width, seed=1)
    yield "Sorted", np.sort(clusters(rows, 10, seed=1), axis=0)
    yield "Random walk", rng.normal(size=(rows, 10)).cumsum(axis=0)
    yield "Growing spread", rng.normal(size=(rows, 10)) * np.geomspace(1, 1e6, rows)[:, None]
    yield "90% duplicates", clusters(rows, 10, seed=1)[np.arange(rows) * (rng.random(rows) < 0.1)]
    yield "20 binary features", rng.integers(2, size=(rows, 20)).astype(float)
    for name in ("tabular/http", "tabular/shuttle", "multiclass/mnist5k") if data else ():
        yield name.split("/")[1], np.load(data / f"{name}.npz")["X"][:rows].astype(float)


def pauses(detector, points):
    samples = as_dicts(points) if points.shape[1] <= 100 else points
    filled(detector, samples[:1200]).score_one(samples[0])
    gc.collect()
    times = event_times(detector, samples[1200:])
    return " / ".join(map(shown, (times.mean(), np.quantile(times, 0.99), times.max())))


def inputs(data):
    rows = [[name, *(pauses(kind(), X) for kind in DETECTORS)] for name, X in awkward_streams(data)]
    for k in (5, 100):
        X = clusters(9000, 10, seed=1)
        rows.append([f"k = {k}", pauses(LOF(k), X), pauses(LocalKNFST(k), X), ""])
    header = ["Stream", *(f"`{kind.__name__}`" for kind in DETECTORS)]
    print_table("One event: mean / p99 / worst", header, rows)


def commands(data, count=200_000):
    rng, start_up, rows = np.random.default_rng(1), timing.start_up(), []
    plain = as_dicts(clusters(count, 10, seed=1).round(6))
    timed = [{"timestamp": 1_700_000_000 + 60 * i, **x} for i, x in enumerate(plain)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")

        def measure(name, write, records, *flags):
            elapsed, memory = timing.run(write(path, records), *flags)
            rows.append(
                [name, shown((elapsed - start_up) / len(records)), f"{memory / 1e6:.0f} MB"]
            )

        def keyed(keys, records):
            return [
                {"host": f"h{key}", **x}
                for key, x in zip(rng.integers(keys, size=len(records)), records, strict=True)
            ]

        measure("JSON Lines", write_json_lines, plain)
        measure("CSV", write_csv, plain)
        measure("`--state`", write_csv, plain, "--state", Path(folder, "one"))
        measure("`--timeseries`", write_csv, timed, "--timeseries")
        measure(
            "`--alert-rate 0.1`, so a tenth is explained", write_csv, plain, "--alert-rate", 0.1
        )
        measure("`--key`, 10 keys", write_csv, keyed(10, plain), "--key", "host")
        many, keys = keyed(10_000, plain * 5), ("--key", "host", "--memory", "4GB")
        measure("`--key`, 10,000 keys of 100 records", write_csv, many, *keys)
        measure("The same with `--state`", write_csv, many, *keys, "--state", Path(folder, "many"))
    print_table("The command", ["Run", "Per record", "Peak memory"], rows)


def pipe_latencies(samples):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*timing.COMMAND, "run"], bufsize=0, **pipes) as process:
        for sample in samples:
            line, start = json.dumps(sample).encode() + b"\n", time.perf_counter()
            process.stdin.write(line)
            process.stdout.read(65536)
            yield time.perf_counter() - start
            time.sleep(0.002)


def model_bytes(samples, copies):
    tracemalloc.start()
    models = [filled(NoveltyDetector(), samples) for _ in range(copies)]
    gc.collect()
    held = tracemalloc.get_traced_memory()[0] / len(models)
    tracemalloc.stop()
    # FAISS's float32 rows are outside Python's accounting.
    return held + 4 * 12 * models[0].n_samples


def footprint(data):
    samples = as_dicts(clusters(15_000, 10, seed=1))
    filled(NoveltyDetector(), samples[:300])
    latencies = list(pipe_latencies(samples[:3000]))[100:]
    rows = [
        ["A line on a slow pipe, p99", shown(np.quantile(latencies, 0.99))],
        ["Starting `run`, scoring 200 records and ending", shown(timing.start_up())],
        ["A full default model, 10 features", f"{model_bytes(samples, 2) / 1e6:.2f} MB"],
        ["A model with ten records", f"{model_bytes(samples[:10], 200) / 1e3:.1f} KB"],
    ]
    print_table("Latency, start-up and memory", ["Measure", "Value"], rows)


def main():
    parts = {part.__name__: part for part in (calls, inputs, commands, footprint)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
