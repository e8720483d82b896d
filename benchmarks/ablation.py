"""What each part of `NoveltyDetector` buys: the detection protocols, with one part patched out.

Each variant runs in a process of its own, as numba bakes a kernel's globals into its code.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks import nab
from benchmarks.detection import OURS, OURS_BY_CLASS, class_aucs, stream_aucs
from benchmarks.tables import print_table
from streamnovelty import NoveltyDetector
from streamnovelty.features import fit
from streamnovelty.features.history import History
from streamnovelty.kernels.compile import inline
from streamnovelty.monitor.incidents import CALM_SERIES_RECORDS


def series_score(data):
    runs = []
    for path, spans in nab.labelled_series(data / "nab"):
        frame = pd.read_csv(path, parse_dates=["timestamp"])
        detector = NoveltyDetector(timeseries=True)
        found = detector.assess_learn_many(frame[["value"]], t=frame["timestamp"])
        novel = np.flatnonzero([each.novel for each in found])
        scores = np.zeros(len(found))
        for row in novel[np.diff(novel, prepend=-np.inf) > CALM_SERIES_RECORDS]:
            scores[row] = found[row].score
        runs.append((scores, spans))
    return f"{nab.standard_score(runs):.1f}"


PROTOCOLS = {
    "Streams": lambda data: stream_aucs(data / "tabular", OURS)[-1][1],
    "Classes": lambda data: class_aucs(data / "multiclass", OURS_BY_CLASS)[-1][1],
    "Series": series_score,
    "Embeddings": lambda data: stream_aucs(data / "embeddings", OURS)[-1][1],
}


def by_deviation(rows, sources, capped_at, robust=fit._fit_axes):
    axes, deviations = robust(rows, sources, capped_at), rows[:, sources].std(axis=0)
    axes["gain"] = 1 / np.where(axes["gain"] > 0, deviations, np.inf)
    return axes


def without_times(history, rows, times, advance, fill=History.fill):
    fill(history, rows, [np.nan] * len(times), advance)


def no_links(axes, eligible, rows, fit_links=fit.fit_links):
    return fit_links(axes, eligible, rows[:0])


# The name of a variant: what it replaces, by what, and the protocols that it can change.
UNORDERED, SERIES = ("Streams", "Classes", "Embeddings"), ("Series",)
IN_PYTHON = {
    "Standard deviation as the scale": ("features.fit._fit_axes", by_deviation, PROTOCOLS),
    "No shared scale for wide rows": ("features.fit._level_gains", lambda *_: None, UNORDERED),
    "No links": ("features.fit.fit_links", no_links, UNORDERED),
    "Labels ignored": ("decision.reference.Reference._has_classes", lambda _: False, ["Classes"]),
    "The value alone": ("features.fit.RESIDUAL", 1, SERIES),
    "No timestamps": ("features.history.History.fill", without_times, SERIES),
    "A window of 1,000": ("detectors.novelty._SERIES_WINDOW", 1000, SERIES),
}
UNLABELLED = ("Streams", "Series", "Embeddings")
IN_KERNELS = {
    "Every record trusted": ("decision.verdict.trust", inline(lambda rank: 1.0), UNORDERED),
    "No local model": ("decision.verdict.variance", inline(lambda a, b, c: 0.0), UNLABELLED),
    "Nothing withheld from calibration": (
        "decision.calibration._is_anomaly",
        inline(lambda a, b, c: False),
        UNLABELLED,
    ),
}
VARIANTS = {"The default": None} | IN_PYTHON | IN_KERNELS


def measure(name, data):
    protocols = PROTOCOLS
    if VARIANTS[name]:
        target, replacement, protocols = VARIANTS[name]
        mock.patch(f"streamnovelty.{target}", replacement).start()
    return [name, *(run(data) if each in protocols else "" for each, run in PROTOCOLS.items())]


def measure_apart(name, data):
    with tempfile.TemporaryDirectory() as folder:
        # Patched kernels must neither come from the usual cache nor go into it.
        cache = {"NUMBA_CACHE_DIR": folder} if name in IN_KERNELS else {}
        with (
            mock.patch.dict(os.environ, cache),
            ProcessPoolExecutor(1, get_context("spawn")) as pool,
        ):
            return pool.submit(measure, name, data).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    data = parser.parse_args().data
    print_table("Ablation", ["Variant", *PROTOCOLS], [measure_apart(v, data) for v in VARIANTS])


if __name__ == "__main__":
    main()
