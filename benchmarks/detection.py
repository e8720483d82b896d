"""How well the default `NoveltyDetector` detects, beside its peers."""

import argparse
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import roc_auc_score

from benchmarks import nab
from benchmarks.clean_start import clean_start
from benchmarks.detection_peers import sliding_knn, standardised, stream_peers
from benchmarks.false_alarms import false_alarms
from benchmarks.faults import faults
from benchmarks.quiet import quiet
from benchmarks.tables import print_table
from streamnovelty import LOF, LocalKNFST, NoveltyDetector

OURS = {"NoveltyDetector": lambda X: NoveltyDetector().score_learn_many(X)}
SKIPPED_ROWS = 500


def with_mean(rows):
    return [*rows, ["**Mean**", *np.mean([row[1:] for row in rows], axis=0).tolist()]]


def stream_aucs(folder, methods):
    """Shuffle, score then learn each row, and take the AUC after the first rows."""
    rows = []
    for path in sorted(folder.glob("*.npz"), key=lambda path: path.name.lower()):
        X, y = np.load(path)["X"].astype(float), np.load(path)["y"]
        kept = np.random.default_rng(0).permutation(len(X))[: 20_000 if y.mean() < 0.005 else 5000]
        X, y = X[kept], y[kept][SKIPPED_ROWS:]
        if y.any():
            aucs = [roc_auc_score(y, method(X)[SKIPPED_ROWS:]) for method in methods.values()]
            rows.append([path.stem, *aucs])
    return with_mean(rows)


def streams(data, peers=True):
    methods = OURS | (stream_peers() if peers else {})
    print_table("Streams: ROC-AUC", ["Set", *methods], stream_aucs(data / "tabular", methods))


def embeddings(data, peers=True):
    knn = {
        "k-NN distance": sliding_knn,
        "k-NN, standardised": lambda X: sliding_knn(standardised(X)),
    }
    methods = OURS | (knn if peers else {})
    print_table("Embeddings: ROC-AUC", ["Set", *methods], stream_aucs(data / "embeddings", methods))


def fitted_scores(detector, X, y, queries):
    detector.learn_many(X, y)
    return detector.score_many(queries)


def local_knfst(k):
    def scores(X, y, queries):
        gamma = 4 / np.median(pdist(X, "sqeuclidean"))
        return fitted_scores(LocalKNFST(k, gamma=gamma), X, y, queries)

    return scores


def class_aucs(folder, methods):
    """Learn 1,000 rows of half the classes; tell the other classes among 600 test rows."""
    rows = []
    for path in sorted(folder.glob("*.npz")):
        X, y, aucs = np.load(path)["X"].astype(float), np.load(path)["labels"], []
        for rng in map(np.random.default_rng, range(3)):
            known = np.isin(y, rng.choice(np.unique(y), len(np.unique(y)) // 2, replace=False))
            test, rest = np.split(rng.permutation(len(X)), [600])
            train = rest[known[rest]][:1000]
            scores = [method(X[train], y[train], X[test]) for method in methods.values()]
            aucs.append([roc_auc_score(~known[test], each) for each in scores])
        rows.append([path.stem, *np.mean(aucs, axis=0).tolist()])
    return with_mean(rows)


OURS_BY_CLASS = {"NoveltyDetector": lambda *split: fitted_scores(NoveltyDetector(), *split)}


def classes(data, peers=True):
    others = {
        "Local KNFST, k = 100": local_knfst(100),
        "Local KNFST, k = 25": local_knfst(25),
        "1-NN distance": lambda X, _, queries: cdist(queries, X).min(axis=1),
        "Plain LOF": lambda *split: fitted_scores(LOF(), *split),
    }
    methods = OURS_BY_CLASS | (others if peers else {})
    print_table(
        "Unknown classes: ROC-AUC", ["Set", *methods], class_aucs(data / "multiclass", methods)
    )


def alert_scores(path, flags):
    command = [sys.executable, "-m", "streamnovelty", "run", str(path), *flags]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return np.array([line["score"] if line["alert"] else 0 for line in map(json.loads, lines)])


def series_figures(data, flags=("--timeseries",)):
    """The command's NAB score, and how many alerts it raised."""
    runs = [(alert_scores(path, flags), spans) for path, spans in nab.labelled_series(data / "nab")]
    return nab.standard_score(runs), sum(np.count_nonzero(scores) for scores, _ in runs)


def series(data, peers=True):
    rows = []
    for flags in (["--timeseries"], [])[: 1 + peers]:
        score, alerts = series_figures(data, flags)
        rows.append([" ".join(["run", *flags]), f"{score:.1f}", alerts])
    print_table("Time series", ["Command", "NAB score", "Alerts"], rows)


def main():
    ordered = faults, quiet, clean_start, streams, classes, series, false_alarms, embeddings
    protocols = {protocol.__name__: protocol for protocol in ordered}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--only", nargs="+", choices=protocols, default=protocols)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="of the healthy streams in `quiet`")
    arguments = parser.parse_args()
    protocols["quiet"] = partial(quiet, seed=arguments.seed)
    for name in arguments.only:
        protocols[name](arguments.data, not arguments.no_peers)


if __name__ == "__main__":
    main()
