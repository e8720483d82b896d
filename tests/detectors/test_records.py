"""The forms in which values, batches, labels and times reach `NoveltyDetector`."""

import array
import enum
import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from streamnovelty import LOF, Category, NoveltyDetector, load
from streamnovelty.errors import InputError
from tests.detectors.test_novelty import ORDINARY, blamed, noise, novel_rows
from tests.novelty.streams import random, trained
from tests.vectors import loop, stream


@pytest.mark.parametrize("gap", [slice(0, 40), slice(150, 1200)])
def test_an_array_keeps_its_width_through_a_long_gap(gap):
    points = stream("random", 1400)
    points[gap, 2] = np.nan
    scores = NoveltyDetector(window=100).score_learn_many(points)
    assert_array_equal(scores, loop(NoveltyDetector(window=100), points))


@pytest.mark.parametrize("names", [["a", "b", "c"], [2, 0, 1], [1, 2, 3]])
def test_an_array_follows_the_first_samples_order(names):
    frame = pd.DataFrame(stream("random", 300) + [0, 100, 200], columns=names)  # noqa: RUF005
    frame.iloc[0, 0] = np.nan
    detector = trained(frame)
    assert_array_equal(detector.score_many(frame.to_numpy()), detector.score_many(frame))


@pytest.mark.parametrize(
    ("first", "rest"), [(0, "ok"), (1.0, [1.0] * 20), ([1.0] * 17, [1.0] * 20)]
)
def test_an_odd_first_value_locks_nothing_out(first, rest):
    records = [x | {"c": rest if i else first} for i, x in enumerate(noise(200))]
    assert trained(records).n_samples == 200


def test_an_embedding_of_another_length_is_novel_and_named():
    vectors = stream("random", 600, 20)
    detector = trained([x | {"text": v} for x, v in zip(noise(600), vectors, strict=True)])
    assert blamed(detector, ORDINARY | {"text": [0.1] * 19}).name == "text"


def test_fresh_keys_in_every_record_neither_fill_the_model_nor_a_batch():
    records = [x | {f"k{i}-{j}": 1.0 for j in range(5)} for i, x in enumerate(noise(900))]
    detector = trained(records[:600], timeseries=True)
    assert detector._intake.model.fields.width < 1200
    for each in (detector, trained(noise(300))):
        assert_array_equal(each.score_many(records[600:]), list(map(each.score_one, records[600:])))


@pytest.mark.parametrize(
    "spell", [lambda day: day, lambda day: day.to_numpy(), lambda day: str(day.date())]
)
def test_dates_count_for_nothing(spell):
    days = pd.date_range("2024-01-01", periods=1000, freq="10min").normalize()
    records = [x | {"day": spell(day)} for x, day in zip(noise(1000), days, strict=True)]
    assert novel_rows(records) == novel_rows(noise(1000))


def test_a_duration_is_a_number():
    detector = trained([{"took": timedelta(milliseconds=100 + 5 * x["a"])} for x in noise(300)])
    assert blamed(detector, {"took": np.timedelta64(5, "h")}).value == 5 * 3600


def test_ids_that_sometimes_spell_a_number_count_for_nothing():
    ids = random().integers(2**32, size=3000)
    records = [x | {"id": f"{number:08x}"} for x, number in zip(noise(3000), ids, strict=True)]
    assert novel_rows(records) == novel_rows(noise(3000))


def test_a_new_category_spelt_in_digits_is_novel():
    records = [x | {"status": Category((200, 201, 500)[i % 3])} for i, x in enumerate(noise(600))]
    assert blamed(trained(records), ORDINARY | {"status": Category(204)}).name == "status"
    frame = pd.DataFrame([*records, ORDINARY | {"status": "204"}]).astype({"status": int})
    assert NoveltyDetector().assess_learn_many(frame.astype({"status": "category"}))[-1].novel


@pytest.mark.parametrize(
    "wrap", [tuple, np.array, pl.Series, lambda values: array.array("d", values)]
)
def test_a_vector_in_any_container_is_a_vector(wrap):
    points = stream("random", 200, 20).tolist()
    expected = NoveltyDetector().score_learn_many([{"v": values} for values in points])
    assert_array_equal(NoveltyDetector().score_learn_many({"v": wrap(v)} for v in points), expected)


def test_a_set_of_tags_has_no_order():
    detector = trained([x | {"tags": ["b", "a", "c"]} for x in noise(200)])
    assert not detector.assess_one(ORDINARY | {"tags": {"c", "a", "b"}}).novel


def test_a_mask_means_missing():
    detector, masked = (
        trained(stream("random", 300)),
        np.ma.masked_equal([[0.1, -9999, 0.2]], -9999),
    )
    assert detector.score_many(masked)[0] == detector.score_one([0.1, None, 0.2])


def test_a_frame_is_no_sample():
    with pytest.raises(InputError, match="_many"):
        trained(noise(100)).score_one(pd.DataFrame([ORDINARY]))


def test_scoring_leaves_no_history_in_a_frozen_series():
    probed, plain = (trained(noise(200), timeseries=True) for _ in range(2))
    for detector in (probed, plain):
        detector.freeze()
        detector.learn_many([{"a": 0, "z": 100.0 * i} for i in range(5)])
        detector.freeze(False)
    probed.score_one({"a": 0})
    later = noise(400, "abz")
    assert_array_equal(probed.score_learn_many(later), plain.score_learn_many(later))


@pytest.mark.parametrize("call", [({"z": 1.0}, [1]), ({"z": 1.0}, None, "soon"), ({"z": np.inf},)])
def test_a_refused_record_leaves_no_trace(call):
    detector = trained(noise(100))
    before = pickle.dumps(detector)
    with pytest.raises(InputError):
        detector.learn_one(*call)
    assert pickle.dumps(detector) == before


def test_labels_and_times_come_in_any_column(tmp_path):
    kinds = enum.StrEnum("Kind", "LOW HIGH")
    labels = pd.DataFrame({"y": [kinds.LOW, kinds.HIGH] * 100}, dtype=object)
    detector = trained([x | {"note": "x\udc80"} for x in noise(200)], labels)
    detector.save(tmp_path / "model")
    assert load(tmp_path / "model").assess_one(ORDINARY).label in kinds.__members__.values()
    lof, days = LOF(window=timedelta(seconds=10)), ["2024-01-01", None, *["2024-01-02"] * 8]
    lof.learn_many(stream("random", 10), t=pd.Series(pd.to_datetime(days)))
    assert lof.n_samples == 8
