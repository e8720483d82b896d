"""Speed beside the peers, one thread each, in one run. `make bench` runs it."""

import argparse
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from river import anomaly, neighbors
from scipy.spatial.distance import cdist
from sklearn.neighbors import LocalOutlierFactor

from benchmarks import timing
from benchmarks.inputs import as_dicts, clusters, write_csv, write_json_lines
from benchmarks.tables import print_table
from benchmarks.timing import events, filled, per_row, seconds, shown
from streamnovelty import LOF, LocalKNFST, NoveltyDetector
from tests.naive.knfst import knfst


class Row(NamedTuple):
    work: str
    size: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None


def lof_streaming(window, width, peer_events, target):
    points = clusters(window + 60_000, width)
    samples, size = as_dicts(points), f"{window:,} x {width}"
    river = anomaly.LocalOutlierFactor(20, neighbors.LazySearch(window_size=window))
    theirs = per_row(events(filled(river, samples[:window])), samples[window:][:peer_events])
    ours = per_row(events(filled(LOF(window=window), samples[:window])), samples[window:])
    yield Row("`LOF` event", size, ours, "River LOF", theirs, target)
    if find_spec("dSalmon"):
        from dSalmon.outlier import SWLOF

        swlof = SWLOF(window, 20)
        swlof.fit(points[:window])
        yield Row(
            "`LOF` event", size, ours, "dSalmon SWLOF", per_row(swlof.fit_predict, points[-150:])
        )
    if window == 1000:
        ours = per_row(filled(LOF(), points[:window]).score_learn_many, points[window:])
        yield Row("`LOF.score_learn_many`", size, ours, "River LOF", theirs, 2000)


def lof_fixed(window, width):
    train, queries = np.split(clusters(window + 12_000, width), [window])
    size, ours, peer = f"{window:,} x {width}", LOF(window=None), LocalOutlierFactor(novelty=True)
    ours.learn_many(train)
    peer.fit(train)
    if window == 1000:
        named = filled(LOF(), as_dicts(train))
        one = per_row(lambda rows: list(map(named.score_one, rows)), as_dicts(queries))
        theirs = per_row(lambda rows: [peer.score_samples(x[None]) for x in rows], queries[:900])
        yield Row("`LOF.score_one`", size, one, "scikit-learn", theirs, 30)
        return
    times = per_row(ours.score_many, queries), per_row(peer.score_samples, queries)
    yield Row("`LOF.score_many`", size, times[0], "scikit-learn", times[1], 2)
    if width == 32:

        def fit_and_score():
            lof = LOF(window=window)
            lof.learn_many(train)
            lof.score_one(queries[0])

        times = [min(map(seconds, [work] * 3)) for work in (fit_and_score, lambda: peer.fit(train))]
        yield Row(
            "`LOF.learn_many` and a score, in all", size, times[0], "scikit-learn", times[1], 2
        )


def local_models():
    train, queries = np.split(clusters(9000, 32), [3000])
    gamma, model = 1 / 128, LocalKNFST(50, None, gamma=1 / 128)
    model.learn_many(train)

    def the_authors_way(rows):
        for similarity in np.exp(-gamma * cdist(rows, train, "sqeuclidean")):
            chosen = np.argpartition(-similarity, 50)[:50]
            gram = np.exp(-gamma * cdist(train[chosen], train[chosen], "sqeuclidean"))
            knfst(gram, similarity[chosen], np.zeros(50))

    times = per_row(model.score_many, queries), per_row(the_authors_way, queries[:900])
    yield Row("`LocalKNFST.score_many`, k = 50", "3,000 x 32", times[0], "NumPy", times[1], 15)


def novelty_events():
    samples = as_dicts(clusters(62_000, 10))
    ours, theirs = (
        per_row(events(filled(detector, samples[:2000])), samples[2000:])
        for detector in (NoveltyDetector(), anomaly.HalfSpaceTrees(seed=0))
    )
    yield Row("`NoveltyDetector` event", "1,000 x 10", ours, "River HalfSpaceTrees", theirs, 1 / 2)


def command():
    points = clusters(300_000, 10).round(6)
    records, peer, start_up = as_dicts(points), "our `score_learn_many`", timing.start_up()
    NoveltyDetector().learn_many(points[:500])
    batch = min(seconds(lambda: NoveltyDetector().score_learn_many(points)) for _ in range(3))
    with tempfile.TemporaryDirectory() as folder:
        for name, write in (("JSON Lines", write_json_lines), ("CSV", write_csv)):
            path = write(Path(folder, "input"), records)
            ours = (min(timing.run(path)[0] for _ in range(3)) - start_up) / len(points)
            yield Row(f"`run` on {name}", "1,000 x 10", ours, peer, batch / len(points), 0.75)
    if shutil.which("mvn"):
        from benchmarks.kafka_rate import seconds_per_record

        ours = seconds_per_record(records)
        yield Row("`run`, Kafka to Kafka", "1,000 x 10", ours, peer, batch / len(points), 0.6)


def million():
    from benchmarks.approximate import event_and_flat_search

    ours, theirs = event_and_flat_search()
    yield Row(
        "`LOF` event, approximate", "1,000,000 x 64", ours, "one flat FAISS search", theirs, 30
    )


GROUPS = {
    "stream": lambda: lof_streaming(1000, 10, 60, 1000),
    "large-stream": lambda: lof_streaming(10_000, 32, 6, 25_000),
    "fixed": lambda: [*lof_fixed(1000, 10), *lof_fixed(10_000, 32), *lof_fixed(10_000, 384)],
    "local": local_models,
    "novelty": novelty_events,
    "command": command,
    "million": million,
}


def ratio(value):
    return "" if value is None else f"{value:,.0f}x" if value >= 20 else f"{value:.2f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--plot", type=Path, help="draw the table into this image")
    arguments = parser.parse_args()
    rows = [row for name in arguments.only for row in GROUPS[name]()]
    header = ["Work, per row", "Window", "Ours", "Peer", "Peer's", "Speed-up", "Target"]
    cells = [
        [
            r.work,
            r.size,
            shown(r.ours),
            r.peer,
            shown(r.theirs),
            *map(ratio, (r.theirs / r.ours, r.target)),
        ]
        for r in rows
    ]
    print_table("Speed", header, cells)
    if arguments.plot:
        from benchmarks.plot import draw

        draw([row for row in rows if not row.peer.startswith("our")], arguments.plot)


if __name__ == "__main__":
    main()
