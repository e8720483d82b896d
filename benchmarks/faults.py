"""Real faults in their own order: each series is streamed whole, with learning on."""

from typing import NamedTuple

import numpy as np

from benchmarks.detection_peers import frozen_hotelling, frozen_knn, half_space_trees
from benchmarks.fault_metrics import FaultFigures, alert_counts, f1, mean_auc, measure, row_f1
from benchmarks.replay import replay
from benchmarks.tables import print_table

SUITES = ("pumps", "plant", "servers", "cloud")
SEASONAL = ("cloud",)
# A peer has only scores. It alerts on crossing its threshold after this many rows below it.
PEER_CALM_ROWS = 50
PEERS = {
    "HalfSpaceTrees": lambda s: half_space_trees(s.X)[s.start :],
    "Frozen k-NN": lambda s: frozen_knn(s.X[: s.start], s.X[s.start :]),
    "Frozen Hotelling T²": lambda s: frozen_hotelling(s.X[: s.start], s.X[s.start :]),
}


class Series(NamedTuple):
    """Rows before `start` are only learnt from, and `truth` covers the rest."""

    X: np.ndarray
    times: np.ndarray
    start: int
    truth: np.ndarray


def load_suite(data, suite):
    loaded = []
    for path in sorted((data / "faults" / suite).glob("*.npz")):
        with np.load(path) as file:
            start = int(file["start"])
            loaded.append(Series(file["X"].astype(float), file["t"], start, file["y"][start:] == 1))
    if not loaded:
        raise FileNotFoundError(f"{data / 'faults' / suite} holds no .npz file")
    return loaded


def suite_figures(data, suite, **settings):
    """Our `FaultFigures`. `settings` go to `NoveltyDetector`."""
    settings.setdefault("timeseries", suite in SEASONAL)
    columns = []
    for series in load_suite(data, suite):
        run, counted = replay(series.X, series.times, **settings), slice(series.start, None)
        columns.append(
            (series.truth, run.score[counted], run.alert[counted], run.in_incident[counted])
        )
    return measure(*zip(*columns, strict=True))


def fault_figures(data, suites=SUITES, **settings):
    return {suite: suite_figures(data, suite, **settings) for suite in suites}


def peer_figures(suite, peer):
    """Each F1 is at the threshold that is best for it on this suite, which no user would know."""
    truths, scores = [series.truth for series in suite], list(map(peer, suite))
    shares_above = np.r_[np.linspace(1, 0.1, 91), np.geomspace(0.1, 1e-4, 100)]
    cuts = np.unique(np.quantile(np.concatenate(scores), 1 - shares_above))
    by_cut = [alert_counts(truths, [_onsets(each >= cut) for each in scores]) for cut in cuts]
    counts = max(by_cut, key=lambda counts: f1(*counts))
    best_row_f1 = max(row_f1(truths, [each >= cut for each in scores]) for cut in cuts)
    return FaultFigures(mean_auc(truths, scores), f1(*counts), best_row_f1, *counts)


def _onsets(flags):
    rows, onsets = np.flatnonzero(flags), np.zeros(len(flags), bool)
    onsets[rows[np.diff(rows, prepend=-np.inf) > PEER_CALM_ROWS]] = True
    return onsets


def faults(data, peers=True):
    rows = []
    for suite in SUITES:
        for timeseries in (True,) if suite in SEASONAL else (False, True):
            name = "NoveltyDetector" + ", `timeseries=True`" * timeseries
            rows.append([suite, name, *suite_figures(data, suite, timeseries=timeseries)])
        for name, peer in PEERS.items() if peers else ():
            rows.append([suite, name, *peer_figures(load_suite(data, suite), peer)])
    header = ["Suite", "Detector", "ROC-AUC", "Alert F1", "Row F1", "Caught", "Missed", "False"]
    print_table("Real faults, in order", header, rows)
