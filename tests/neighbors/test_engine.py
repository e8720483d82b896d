import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamnovelty import LOF, LocalKNFST
from streamnovelty.index import flat
from streamnovelty.neighbors import engine, store
from tests.naive.lof import NaiveLOF
from tests.vectors import stream


def replay_then_score(make, points):
    detector = make()
    return np.r_[detector.score_learn_many(points[:900]), detector.score_many(points[900:])]


def use_threads(monkeypatch):
    monkeypatch.setattr(engine, "usable_cores", lambda: 3)
    monkeypatch.setattr(engine, "_CELLS_WORTH_THREADS", 0)
    monkeypatch.setattr(flat, "_PRODUCTS_WORTH_THREADS", 0)


@pytest.mark.parametrize("make", [LOF, LocalKNFST])
def test_threads_change_no_score(monkeypatch, make):
    points = stream("drifting", 1500, 20)
    expected = replay_then_score(make, points)
    use_threads(monkeypatch)
    assert_array_equal(replay_then_score(make, points), expected)


def test_a_child_forked_after_threaded_calls_works(monkeypatch):
    use_threads(monkeypatch)
    points = stream("random", 1500, 200)
    expected = replay_then_score(LOF, points)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(replay_then_score, (LOF, points)).get(60), expected)


def test_separate_detectors_run_on_separate_threads():
    makers = [LOF, LocalKNFST] * 3
    streams = [stream("random", 1200, 30, seed) for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(replay_then_score, makers, streams))
    assert_array_equal(together, list(map(replay_then_score, makers, streams)))


@pytest.mark.parametrize("make", [LOF, LocalKNFST])
def test_a_pickle_mapped_read_only_still_scores(tmp_path, make):
    points, detector = stream("random", 100), make()
    detector.learn_many(points[1:])
    expected = detector.score_one(points[0])
    joblib.dump(detector, tmp_path / "model")
    assert joblib.load(tmp_path / "model", mmap_mode="r").score_one(points[0]) == expected


@pytest.mark.parametrize("gap", [1e3, 1e6, 1e9])
def test_clusters_that_float32_blurs_stay_exact_and_cheap(gap):
    points = stream("random", 1000, 4) + gap * (np.arange(1000) % 2)[:, None]
    lof, twin = LOF(5), NaiveLOF(points[:980], 5)
    lof.learn_many(points[:980])
    for queries in (points[980::2], points[981::2]):
        assert_allclose(lof.score_many(queries), list(map(twin.score, queries)), rtol=1e-9)
        assert lof._engine.search.status["near"] < 50


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_feature_that_the_window_lacks_counts_without_a_full_scan(metric):
    points, lof = stream("random", 500), LOF(5, metric=metric)
    lof.learn_many(points)
    expected = NaiveLOF(np.c_[points, np.zeros(500)], 5, metric).score([0, 1, 0, 9])
    assert lof.score_one({0: 0, 1: 1, 2: 0, "new": 9}) == pytest.approx(expected, rel=1e-9)
    assert lof._engine.search.status["near"] < 50


def test_the_kernels_stay_exact_and_in_bounds_with_the_jit_off():
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", "tests.neighbors.uncompiled"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], check=True, timeout=300)


def test_reserved_slots_are_given_up_when_the_window_widens(monkeypatch):
    monkeypatch.setattr(store, "_LARGE", 64)
    points, lof = stream("tied", 400, 5), LOF(3, None)
    points[:300, 3:] = 0
    lof.learn_many(points[:100, :3])
    lof.learn_many(points[100:300, :3])
    assert len(lof._engine.window.entries) > 100_000
    lof.learn_one(dict(enumerate(points[300])))
    assert len(lof._engine.window.entries) < 1000
    lof.learn_many(points[301:])
    assert_allclose(lof.window_scores(), NaiveLOF(points, 3).window_scores(), rtol=1e-9)
