"""`NoveltyDetector` on records as they really come."""

import numpy as np
import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.errors import RecordError
from tests.novelty.streams import random, trained


def noise(count, names="ab", seed=0):
    values = random(seed).normal(size=(count, len(names)))
    return [dict(zip(names, row, strict=True)) for row in values.tolist()]


def blamed(detector, record):
    """The most responsible field of a record that must be novel."""
    assert detector.assess_one(record).novel
    return detector.explain_one(record).features[0]


def novel_rows(records, **parameters):
    found = NoveltyDetector(**parameters).assess_learn_many(records)
    return [i for i, assessment in enumerate(found) if assessment.novel]


ORDINARY = {"a": 0.1, "b": -0.2}


def test_warm_up_is_64_records_with_no_alert():
    records = noise(70)
    records[40]["a"], records[66]["a"] = 1e9, 1e3
    found = NoveltyDetector().assess_learn_many(records)
    assert [assessment.ready for assessment in found] == [False] * 64 + [True] * 6
    assert [i for i, assessment in enumerate(found) if assessment.novel] == [66]


@pytest.mark.parametrize("gap", [None, float("nan"), "", "NaN"])
@pytest.mark.parametrize("names", ["a", "ab"])
def test_a_gap_is_missing_and_harms_nothing(gap, names):
    records = noise(400, names)
    records[200]["a"], records[399]["a"] = gap, 30.0
    assert {200, 399} & set(novel_rows(records)) == {399}


def test_a_gap_between_clusters_is_not_novel():
    records = [{k: v + 50 * (i % 2) for k, v in x.items()} for i, x in enumerate(noise(600))]
    detector = trained(records)
    assert all(detector.assess_one({"a": level}).p_value > 0.005 for level in (0.0, 50.0))


def test_a_constant_never_alerts_and_any_move_does():
    assert novel_rows([{"x": 1.0}] * 2000 + [{"x": 1.5}]) == [2000]


def test_a_quiet_counter_that_jumps_is_blamed():
    detector = trained([x | {"errors": 0} for x in noise(500, "abcd")])
    blame = blamed(detector, noise(1, "abcd")[0] | {"errors": 1e6})
    assert (blame.name, blame.value, blame.expected) == ("errors", 1e6, 0)
    assert blame.share > 0.9


def test_a_new_field_is_named():
    blame = blamed(trained(noise(500)), ORDINARY | {"leak": 1e6})
    assert (blame.name, blame.value, blame.expected) == ("leak", 1e6, None)


def test_a_new_category_is_named():
    modes = ["idle", "run", "stop"]
    detector = trained([x | {"mode": modes[i % 3]} for i, x in enumerate(noise(500))])
    blame = blamed(detector, ORDINARY | {"mode": "panic"})
    assert (blame.name, blame.value, blame.expected in modes) == ("mode", "panic", True)
    assert not detector.assess_one(ORDINARY | {"mode": "run"}).novel


def test_a_new_value_among_many_is_novel():
    detector = trained([x | {"host": f"h{i * 7 % 150}"} for i, x in enumerate(noise(1500))])
    assert blamed(detector, ORDINARY | {"host": "stranger"}).name == "host"


def test_a_spike_does_not_hide_a_smaller_one():
    assert 900 in novel_rows([{"x": 0}] * 500 + [{"x": 100}] + [{"x": 0}] * 399 + [{"x": 50}])


def test_a_broken_pair_blames_the_one_that_left():
    detector = trained([x | {"twin": x["a"]} for x in noise(1000)])
    blame = blamed(detector, {"a": 0.5, "b": 0.0, "twin": 9.0})
    assert blame.name == "twin"
    assert blame.expected == pytest.approx(0.5, abs=0.25)


def test_a_large_unit_does_not_decide():
    records = [{"bytes": 1e9 + 1e8 * x["a"], "ratio": abs(x["b"]) % 1} for x in noise(500)]
    assert blamed(trained(records), {"bytes": 1e9, "ratio": 5}).name == "ratio"


@pytest.mark.parametrize("unit", [1e-200, 1e100])
def test_units_do_not_change_scores(unit):
    points = random().normal(size=(600, 3))
    scaled = NoveltyDetector().score_learn_many(points * [unit, 1, 1])
    assert scaled == pytest.approx(NoveltyDetector().score_learn_many(points), rel=1e-4)


def test_ids_prose_and_counters_change_nothing():
    plain = noise(1500)
    plain[1400]["a"] = 12.0
    extra = [
        x | {"row": i, "at": 1.7e9 + i / 3, "id": f"id-{i}", "note": f"took {x['b']} s"}
        for i, x in enumerate(plain)
    ]
    assert NoveltyDetector().score_learn_many(extra) == pytest.approx(
        NoveltyDetector().score_learn_many(plain)
    )


def test_a_row_number_may_run_on_or_start_again():
    detector = trained([x | {"q": i} for i, x in enumerate(noise(1500))])
    assert not any(detector.assess_one(ORDINARY | {"q": q}).novel for q in (0, 1e9))


def test_a_clock_that_is_coarser_than_the_records_is_left_out():
    records = [x | {"at": 1_700_000_000 + i // 100} for i, x in enumerate(noise(3000))]
    assert sum(row > 300 for row in novel_rows(records)) <= 6


def test_nested_fields_flags_and_short_lists_go_by_their_own_names():
    def record(a, b, ok=True):
        return {"cpu": {"load": a, "ok": ok}, "place": [b, -b], "tags": ["x", "y"]}

    detector = trained([record(**x) for x in noise(500)])
    assert blamed(detector, record(40, 0)).name == "cpu.load"
    assert blamed(detector, record(0, 0) | {"place": [0, 30]}).name == "place[1]"
    blame = blamed(detector, record(0, 0, ok=False))
    assert (blame.name, blame.value, blame.expected) == ("cpu.ok", False, True)


def test_an_embedding_and_a_number_beside_it_both_count():
    rng = random()
    topics = rng.normal(size=(4, 200))

    def record(topic, load=0.0):
        return {"text": (topics[topic] + 0.3 * rng.normal(size=200)).tolist(), "load": load}

    detector = trained([record(i % 3, rng.normal()) for i in range(400)])
    assert blamed(detector, record(3)).name == "text"
    assert blamed(detector, record(0, 12.0)).name == "load"


def test_numbers_written_as_text_are_numbers():
    detector = trained([{"x": f"{x['a']:.3f}"} for x in noise(300)])
    assert blamed(detector, {"x": "25"}).value == 25


def test_fields_that_never_stop_appearing_stay_bounded_and_quiet():
    records = [x | {f"k{i}": 1.0} for i, x in enumerate(noise(2500))]
    detector = NoveltyDetector(window=100)
    assert sum(found.novel for found in detector.assess_learn_many(records)) < 10
    assert detector._intake.model.fields.width < 700


@pytest.mark.parametrize(
    ("bad", "message"),
    [({"a": "high"}, "'a': it holds numbers"), ({"b": -np.inf}, "must be finite"), (7, "a dict")],
)
def test_a_record_with_only_bad_values_is_placed_and_those_before_it_are_kept(bad, message):
    records, detector = noise(200), NoveltyDetector()
    with pytest.raises(RecordError, match=message) as caught:
        detector.assess_learn_many([*records[:150], bad, *records])
    found = caught.value.assessments + detector.assess_learn_many(records[caught.value.row :])
    assert found == NoveltyDetector().assess_learn_many(records)


def test_unknown_classes_are_novel_and_the_nearest_is_named():
    centres = {"cat": 0, "dog": 12}
    labels = ["cat", "dog"] * 300
    records = [
        {"a": x["a"] + centres[y], "b": x["b"]} for x, y in zip(noise(600), labels, strict=True)
    ]
    detector = trained(records, labels)
    known, unknown = (detector.assess_one({"a": a, "b": 0}) for a in (12, 40))
    assert (known.novel, known.label, unknown.novel, unknown.label) == (False, "dog", True, "dog")


def test_the_same_fault_is_novel_every_time():
    records, faults = noise(2000), list(range(1200, 1950, 150))
    for row in faults:
        records[row] = {"a": 7.0, "b": 7.0}
    assert set(faults) <= set(novel_rows(records))


def test_a_lasting_change_is_reported_and_then_learnt():
    records = [x | {"a": x["a"] + 25 * (i >= 1500)} for i, x in enumerate(noise(3000))]
    after = [row for row in novel_rows(records) if row >= 1500]
    assert after[:950] == list(range(1500, 2450))
    assert sum(row > 2600 for row in after) <= 4


def test_the_scale_follows_the_stream():
    records = [
        {"a": x["a"] * (1e3 if i < 800 else 1), "b": x["b"]} for i, x in enumerate(noise(3000))
    ]
    assert blamed(trained(records), {"a": 15, "b": 0}).name == "a"


def test_a_frozen_detector_learns_nothing():
    detector, shifted = trained(noise(500)), [x | {"a": x["a"] + 30} for x in noise(1200, seed=1)]
    detector.freeze()
    assert all(found.novel for found in detector.assess_learn_many(shifted))
    assert detector.n_samples == 500
    detector.freeze(False)
    assert not detector.assess_learn_many(shifted)[-1].novel


@pytest.mark.parametrize("grid", [False, True], ids=["continuous", "a grid with jitter"])
def test_false_alarms_stay_in_budget(grid):
    rng = random()
    points = rng.normal(size=(30_000, 2))
    points = (points * 2).round() / 2 + rng.normal(0, 1e-3, points.shape) if grid else points
    p_values = np.array([found.p_value for found in NoveltyDetector().assess_learn_many(points)])
    for rate in (0.01, 0.001):
        assert 0.5 <= (p_values <= rate).mean() / rate <= 1.5


def test_neighbors_are_past_records():
    records = noise(300)
    detector = NoveltyDetector()
    detector.learn_many(records, t=np.arange(300) + 1.7e9)
    nearest = detector.explain_one(records[250]).neighbors[0]
    assert (nearest.age, nearest.time, nearest.distance) == (49, 1.7e9 + 250, 0)
    assert nearest.values == records[250]
