"""LOF on the approximate index, against one exact FAISS search, before and after drift.

    OMP_NUM_THREADS=1 python -m benchmarks.approximate [--window 1000000]

The stream is 200 Gaussian clusters, each in its own 12-dimensional subspace of 64 features. While
the window turns over, every cluster travels about its own diameter. Times are CPU times.
"""

import argparse
import gc
import os
import time
from pathlib import Path

import faiss
import numpy as np
from scipy.stats import spearmanr

from streamnovelty import LOF

K, WIDTH, CLUSTERS, INTRINSIC, BLOCK = 20, 64, 200, 12, 10_000


class Stream:
    """It keeps the latest `window` rows, in a flat FAISS index that is both peer and truth."""

    def __init__(self, window: int, seed: int) -> None:
        rng = self._rng = np.random.default_rng(seed)
        self._centres = rng.normal(size=(CLUSTERS, WIDTH)) * 2
        self._bases = rng.normal(size=(CLUSTERS, INTRINSIC, WIDTH)) / np.sqrt(WIDTH)
        self._bases *= rng.uniform(0.5, 2, (CLUSTERS, 1, 1))
        self._headings = np.einsum(
            "ci,ciw->cw", rng.normal(size=(CLUSTERS, INTRINSIC)), self._bases
        )
        self._headings += rng.normal(size=(CLUSTERS, WIDTH)) * np.sqrt(INTRINSIC / WIDTH)
        self.flat, self._count = faiss.IndexFlatL2(WIDTH), 0
        self.flat.add(np.zeros((window, WIDTH), np.float32))
        self.held = faiss.rev_swig_ptr(self.flat.get_xb(), window * WIDTH).reshape(window, WIDTH)

    def draw(self, count: int) -> np.ndarray:
        clusters = self._rng.integers(CLUSTERS, size=count)
        travelled = np.maximum((self._count + np.arange(count)) / len(self.held) - 1, 0)
        rows = self._centres[clusters] + travelled[:, None] * self._headings[clusters]
        for axis in range(INTRINSIC):
            rows += self._rng.normal(size=(count, 1)) * self._bases[clusters, axis]
        return rows + self._rng.normal(size=rows.shape) * 0.01

    def advance(self, count: int) -> np.ndarray:
        rows = self.draw(count)
        self.held[(self._count + np.arange(count)) % len(self.held)] = rows
        self._count += count
        return rows


def exact_lof(stream: Stream, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The queries' LOFs and k-distances, by brute force."""

    def neighbors(points: np.ndarray, stored: bool) -> tuple[np.ndarray, np.ndarray]:
        rows = stream.flat.search(points.astype(np.float32), K + stored)[1][:, int(stored) :]
        return np.linalg.norm(stream.held[rows] - points[:, None], axis=2), rows

    to_first, first = neighbors(queries, False)
    to_second, second = neighbors(stream.held[first.ravel()], True)
    distinct, at = np.unique(second, return_inverse=True)
    kdists = neighbors(stream.held[distinct], True)[0].max(axis=1)[at.reshape(second.shape)]
    theirs = np.maximum(to_second, kdists).mean(axis=1).reshape(first.shape)
    own = np.maximum(to_first, to_second.max(axis=1).reshape(first.shape)).mean(axis=1)
    return (own[:, None] / theirs).mean(axis=1), to_first.max(axis=1)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def feed(lof: LOF, stream: Stream, count: int) -> float:
    seconds = 0.0
    for done in range(0, count, BLOCK):
        rows = stream.advance(min(BLOCK, count - done))
        start = time.process_time()
        lof.learn_many(rows)
        seconds += time.process_time() - start
    return seconds


def time_events(lof: LOF, stream: Stream, events: int) -> tuple[list[float], float]:
    """The seconds of each event, and of one flat search."""
    seconds, searches = [], []
    gc.collect()  # Or a collection owed to the imports would count as a pause.
    for row in stream.advance(events):
        sample, start = dict(enumerate(row.tolist())), time.process_time()
        lof.score_one(sample)
        lof.learn_one(sample)
        seconds.append(time.process_time() - start)
    for query in stream.draw(30).astype(np.float32):
        start = time.process_time()
        stream.flat.search(query[None], K)
        searches.append(time.process_time() - start)
    return seconds, float(np.median(searches))


def compile_kernels() -> None:
    """So that compiling counts as neither time nor memory."""
    LOF(K, 11_000, index="approximate").score_learn_many(Stream(11_000, 0).draw(30_000))


def event_and_flat_search(window: int = 1_000_000) -> tuple[float, float]:
    """The mean time of an event, and the time of one flat search, in seconds."""
    compile_kernels()
    stream, lof = Stream(window, 0), LOF(K, window, index="approximate")
    feed(lof, stream, window)
    seconds, search = time_events(lof, stream, 10_000)
    return float(np.mean(seconds)), search


def report_speed(lof: LOF, stream: Stream, events: int) -> None:
    seconds, search = time_events(lof, stream, events)
    event = np.mean(seconds)
    print(
        f"  event             {event * 1e6:.0f} us, p99 {np.quantile(seconds, 0.99) * 1e6:.0f} us"
    )
    print(f"  worst pause       {max(seconds) * 1e3:.1f} ms in {events:,} events")
    print(f"  speed-up          {search / event:.1f}x one flat search of {search * 1e3:.2f} ms")


def report_quality(lof: LOF, stream: Stream, count: int) -> None:
    queries, scores, found = stream.draw(count), [], []
    for query in queries:
        scores.append(lof.score_one(query))
        found.append(lof._engine.search.found["distance"][:K].copy())
    exact, kdists = exact_lof(stream, queries)
    print(f"  recall            {np.mean(np.array(found) <= kdists[:, None] * (1 + 1e-5)):.3f}")
    print(f"  rank correlation  {spearmanr(scores, exact).statistic:.4f} over {count} queries")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--window", type=int, default=1_000_000)
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    compile_kernels()
    stream, lof = Stream(options.window, options.seed), LOF(K, options.window, index="approximate")
    before = resident_bytes()
    for stage in ("loaded", "turned over under drift"):
        seconds = feed(lof, stream, options.window)
        print(f"{options.window:,} x {WIDTH}, {stage} in {seconds:.0f} s")
        memory = resident_bytes() - before
        print(f"  memory            {memory / 1e6:.0f} MB, {memory / stream.held.nbytes:.2f}x raw")
        report_speed(lof, stream, options.events)
        report_quality(lof, stream, options.queries)


if __name__ == "__main__":
    main()
