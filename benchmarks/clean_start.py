"""A clean start: normal rows first, then normal rows and anomalies mixed, with learning on."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.detection_peers import frozen_knn
from benchmarks.replay import replay
from benchmarks.tables import print_table

START_ROWS = 1000
MIXED_ROWS = 2000


class CleanStartFigures(NamedTuple):
    auc: float
    anomalies_flagged: float
    normal_flagged: float


def split(path):
    """The normal start, the mixed rows, and which of those are anomalies."""
    with np.load(path) as file:
        X, is_anomaly = file["X"].astype(float), file["y"] == 1
    # Where anomalies are very rare, a short stream would hold none.
    sample, mixed_rows = (20_000, None) if is_anomaly.mean() < 0.005 else (5000, MIXED_ROWS)
    order = np.random.default_rng(0).permutation(len(X))[:sample]
    normal = order[~is_anomaly[order]]
    start = normal[: min(START_ROWS, len(normal) // 2)]
    mixed = np.random.default_rng(1).permutation(order[~np.isin(order, start)])[:mixed_rows]
    return X[start], X[mixed], is_anomaly[mixed]


def splits(data):
    return {path.stem: split(path) for path in sorted((data / "tabular").glob("*.npz"))}


def clean_start_figures(data, **settings):
    """Our figures for each table, and their "Mean". `settings` go to `NoveltyDetector`."""
    figures = {}
    for name, (start, mixed, truth) in splits(data).items():
        run = replay(np.vstack([start, mixed]), **settings)
        auc, novel = roc_auc_score(truth, run.score[len(start) :]), run.novel[len(start) :]
        shares = float(novel[truth].mean()), float(novel[~truth].mean())
        figures[name] = CleanStartFigures(float(auc), *shares)
    return figures | {"Mean": CleanStartFigures(*np.mean(list(figures.values()), axis=0).tolist())}


def clean_start(data, peers=True):
    header = ["Set", "ROC-AUC", "Anomalies flagged", "Normal rows flagged"]
    rows = [
        [name, auc, f"{anomalies:.1%}", f"{normal:.2%}"]
        for name, (auc, anomalies, normal) in clean_start_figures(data).items()
    ]
    if peers:
        aucs = [roc_auc_score(y, frozen_knn(start, X)) for start, X, y in splits(data).values()]
        header.append("Frozen 5-NN: ROC-AUC")
        rows = [[*row, auc] for row, auc in zip(rows, [*aucs, np.mean(aucs)], strict=True)]
    print_table("A clean start, then anomalies", header, rows)
