import copy
import pickle
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from streamnovelty import LOF, LocalKNFST, NoveltyDetector, load, storage
from streamnovelty.errors import StateError
from streamnovelty.neighbors import engine, inverted
from tests.vectors import KINDS, in_pieces, loop, stream


@pytest.fixture(autouse=True)
def _switch_early(monkeypatch):
    monkeypatch.setitem(engine.MOST_EXACT, "approximate", 20)


@pytest.fixture
def _search_badly(monkeypatch):
    """Searches that miss many neighbours show any dependence on how the window was read."""
    monkeypatch.setattr(inverted, "_LEAST_BUDGET", 1)
    monkeypatch.setattr(inverted, "_MOST_BUDGET", 1)


def is_approximate(detector):
    return bool(detector._engine.header.approximate)


def reloaded(detector):
    return type(detector).from_state(storage.loads(storage.dumps(detector.to_state())))


def clusters(count, drift=0.0):
    rng = np.random.default_rng(0)
    centres, bases = rng.normal(size=(8, 24)) * 3, rng.normal(size=(8, 8, 24)) / 4
    chosen = rng.integers(8, size=count)
    points = centres[chosen] + np.einsum("ni,niw->nw", rng.normal(size=(count, 8)), bases[chosen])
    return points + np.linspace(0, drift, count)[:, None]


@pytest.mark.parametrize(
    ("metric", "points"),
    [
        ("euclidean", clusters(14_200, drift=3)),
        ("cosine", clusters(7200)),
        ("manhattan", clusters(7200)),
        ("euclidean", stream("random", 7200, 24)),
    ],
    ids=["after drift", "cosine", "manhattan", "unclustered"],
)
def test_recall_and_ranking_stay_close_to_exact(metric, points):
    points, queries = points[:-200], points[-200:]
    lof, exact = LOF(10, 6000, metric, index="approximate"), LOF(10, 6000, metric, index="exact")
    lof.learn_many(points)
    exact.learn_many(points[-6000:])
    assert is_approximate(lof)
    assert lof._engine._inverted.budget < 6000
    recalls = []
    for query in queries:
        lof.score_one(query), exact.score_one(query)
        found, true = (model._engine.search.found["distance"][:10] for model in (lof, exact))
        recalls.append(np.mean(found <= true[-1] * (1 + 1e-9)))
    assert np.mean(recalls) >= 0.95
    assert spearmanr(lof.score_many(queries), exact.score_many(queries)).statistic >= 0.99
    assert spearmanr(lof.window_scores(), exact.window_scores()).statistic >= 0.99


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"tied", "one-hot"}))
def test_a_window_within_the_budget_gives_exact_scores(kind):
    points, lof = stream(kind, 1200), LOF(4, 600, index="approximate")
    assert_allclose(lof.score_learn_many(points), LOF(4, 600).score_learn_many(points), rtol=1e-9)
    assert is_approximate(lof)


@pytest.mark.parametrize("kind", ["tied", "one-hot"])
def test_ties_beyond_a_lists_room_give_nearly_exact_scores(kind):
    points, lof = stream(kind, 900, 5), LOF(4, 300, index="approximate")
    scores, exact = lof.score_learn_many(points), LOF(4, 300).score_learn_many(points)
    assert is_approximate(lof)
    assert_allclose(scores, exact, rtol=0.15)


@pytest.mark.usefixtures("_search_badly")
@pytest.mark.parametrize("kind", ["random", "drifting", "tied", "duplicated", "far-apart"])
def test_reading_saving_and_batching_change_no_result(kind):
    points = stream(kind, 3000, 8)
    plain, batched, disturbed = (LOF(3, 1400, index="approximate") for _ in range(3))
    expected = loop(plain, points)
    scores = [batched.score_learn_many(points[rows]) for rows in in_pieces(len(points))]
    assert_array_equal(np.concatenate(scores), expected)
    for turn, rows in enumerate(in_pieces(len(points))):
        disturbed.score_many(points[turn::97])
        disturbed.window_scores()
        assert disturbed.score_one(points[rows][0]) == expected[rows][0]
        disturbed = reloaded(disturbed) if turn % 3 == 0 else disturbed
        disturbed.learn_many(points[rows])
    assert storage.dumps(disturbed.to_state()) == storage.dumps(plain.to_state())


@pytest.mark.parametrize("count", [395, 405, 420, 440])
def test_auto_is_exact_until_its_successor_has_caught_up(monkeypatch, count):
    monkeypatch.setitem(engine.MOST_EXACT, "auto", 400)
    points, lof, whole = stream("random", 600), LOF(4, None), LOF(4, None)
    lof.learn_many(points[:count])
    assert is_approximate(lof) == (count > 427)
    expected = whole.score_learn_many(points)[count:]
    for resumed in (reloaded(lof), pickle.loads(pickle.dumps(lof))):
        assert_array_equal(resumed.score_learn_many(points[count:]), expected)
        assert storage.dumps(resumed.to_state()) == storage.dumps(whole.to_state())


def test_a_time_window_survives_gaps():
    points, rng = stream("drifting", 4000), np.random.default_rng(0)
    times = np.ones(4000)
    times[[25, 1200, 1900, 2600, 2601, 3300]] = 2000, 850, 500, 2000, 2000, 897
    times = (times + rng.integers(-1, 2, 4000)).cumsum()
    lof, exact = (LOF(4, timedelta(seconds=900), index=i) for i in ("approximate", "exact"))
    assert_allclose(lof.score_learn_many(points, t=times), exact.score_learn_many(points, t=times))
    assert is_approximate(lof)
    assert lof.n_samples == exact.n_samples


def test_cells_follow_drift_without_multiplying():
    lof = LOF(3, 2000, index="approximate")
    lof.learn_many(stream("random", 12_000) + np.arange(12_000)[:, None] / 100)
    cells = lof.to_state()["window"]["cells"]
    assert 2000 / 256 < len(cells["sizes"]) < 2000 / 50
    assert cells["centres"].min() > 90
    held = lof._engine.window.points[cells["members"]]
    homes = np.repeat(np.arange(len(cells["sizes"])), cells["sizes"])
    assert np.mean(cdist(held, cells["centres"]).argmin(axis=1) == homes) > 0.9


@pytest.mark.parametrize("kernel", ["rbf", "exphik", "poly"])
def test_local_models(kernel):
    points, labels = stream("random", 900, 6), np.arange(900) % 3
    model, exact = (LocalKNFST(5, 500, kernel, index=i) for i in ("approximate", "exact"))
    expected = exact.score_learn_many(points, labels)
    assert_allclose(loop(model, points[:700], labels), expected[:700], rtol=1e-6)
    assert is_approximate(model)
    assert_allclose(
        reloaded(model).score_learn_many(points[700:], labels[700:]), expected[700:], 1e-6
    )


def test_the_novelty_detector():
    points = stream("random", 900, 4)
    model, exact = (NoveltyDetector(400, index=i) for i in ("approximate", "exact"))
    scores = model.score_learn_many(points)
    assert_array_equal(scores, loop(NoveltyDetector(400, index="approximate"), points))
    assert_allclose(scores, exact.score_learn_many(points), rtol=1e-6)


def test_features_that_come_and_go():
    rng, lof, exact = np.random.default_rng(0), LOF(3, 60, index="approximate"), LOF(3, 60)
    samples = [{j: rng.random() for j in range(i, i + 3)} for i in range(500)]
    assert_allclose(loop(lof, samples), loop(exact, samples))
    assert is_approximate(lof)


@pytest.mark.parametrize(
    ("part", "name", "value"),
    [
        ("lists", "slots", 10**6),
        ("lists", "slots", -1),
        ("lists", "lengths", 99),
        ("lists", "distances", np.nan),
        ("lists", "reach", np.nan),
        ("cells", "members", 10**6),
        ("cells", "sizes", 256),
        ("cells", "centres", np.inf),
    ],
)
def test_an_inconsistent_state_is_refused(part, name, value):
    lof = LOF(3, 100, index="approximate")
    lof.learn_many(stream("random", 150))
    state = copy.deepcopy(lof.to_state())
    state["window"][part][name][0] = value
    with pytest.raises(StateError):
        LOF.from_state(state)


def test_a_file_of_format_1_still_opens():
    lof, exact = load(Path(__file__).parents[1] / "fixtures/approximate-1.model"), LOF(2, 300)
    saved = lof.to_state()["window"]
    exact.learn_many(saved["points"][saved["slots"]])
    points = stream("random", 200, 2, seed=1)
    assert is_approximate(lof)
    assert_allclose(lof.score_learn_many(points), exact.score_learn_many(points), rtol=1e-9)
