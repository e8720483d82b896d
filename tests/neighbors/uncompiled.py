"""Short exactness checks, for a process with the JIT off, where NumPy checks every index."""

from datetime import timedelta

import numpy as np
from numpy.testing import assert_allclose

from streamnovelty import LOF, LocalKNFST
from streamnovelty.neighbors import cells, engine, inverted
from tests.naive.knfst import local_knfst
from tests.naive.lof import NaiveLOF
from tests.vectors import KINDS, loop, stream


def check_lof(points, window, metric="euclidean", index="exact"):
    lof, half = LOF(2, window, metric, index=index), len(points) // 2
    scores = np.r_[lof.score_learn_many(points[:half]), loop(lof, points[half:])]
    twins = [NaiveLOF(points[max(0, i - window) : i], 2, metric) for i in range(len(points) + 1)]
    assert_allclose(scores, list(map(NaiveLOF.score, twins, points)), rtol=1e-9)
    assert_allclose(lof.window_scores(), twins[-1].window_scores(), rtol=1e-9)
    assert lof._engine.header.approximate == (index == "approximate")


def check_knfst(kernel):
    points, labels = np.abs(stream("random", 20, 9)), np.arange(20) % 2
    scores = LocalKNFST(5, 12, kernel, 0.3).score_learn_many(points, labels)
    twin = local_knfst(points[7:19], labels[7:19], points[19], 5, kernel, 0.3)
    assert_allclose(scores[-1], twin, rtol=1e-6)


def check_cells():
    engine.MOST_EXACT["approximate"] = 8
    for module in (cells, inverted):
        module.CAPACITY = 16
    cells.DWINDLING, cells._CROWDED = 3, 14
    check_lof(stream("drifting", 90), 40, index="approximate")
    points, times = stream("random", 70), np.r_[:40, 70:100]
    lof, exact = (LOF(2, timedelta(seconds=35), index=i) for i in ("approximate", "exact"))
    assert_allclose(lof.score_learn_many(points, t=times), exact.score_learn_many(points, t=times))


if __name__ == "__main__":
    for kind in KINDS:
        check_lof(stream(kind, 44), 20)
    check_lof(stream("random", 100), 80, "manhattan")
    check_knfst("rbf")
    check_knfst("hik")
    check_cells()
