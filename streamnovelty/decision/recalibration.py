"""A check of the calibrations before freezing, by judging each stored record against the others.

Scores from learning tell how well the past foretold the very next record. That misleads about a
fixed reference set if it came sorted by class or regime, or if each record resembled the last.
"""

import numpy as np

from streamnovelty.decision.calibration import READY_AFTER, Calibration, observe, surprise
from streamnovelty.decision.records import Records
from streamnovelty.decision.space import Space
from streamnovelty.decision.verdict import SCRATCH, VERDICT, Judge, verdict_step
from streamnovelty.features.sampling import spread_over
from streamnovelty.kernels.compile import Array, entry
from streamnovelty.scores.lof import slot_lofs

_FEWEST, _MOST = 64, 3000
_MOST_APART = 16
# A calibration stands unless it gives p <= 0.01 to over this share of the window, and so many more,
_TOO_MANY, _BY_CHANCE = 0.02, 5
# or gives the window's own largest scores a p-value above this.
_TOO_BLUNT = 0.01


def recalibrated(space: Space, records: Records, judge: Judge) -> list[Calibration]:
    """The plain, classed and lone calibrations, each one replaced if it misjudges the window."""
    calibrations = [judge.plain, judge.classed, judge.lone]
    if len(space.engine) < _FEWEST:
        return calibrations
    verdicts = _judge_stored(space, records, judge)
    for i, name in enumerate(("raw", "raw_by_class", "nearest_distance")):
        known = verdicts[~np.isnan(verdicts[name])]
        if len(known) >= _FEWEST and _misjudges(calibrations[i], known[name].copy()):
            # A calibration keeps the newer half of what it is shown.
            raws, nearest = np.tile(known[name], 2), np.tile(known["nearest_distance"], 2)
            calibrations[i] = Calibration.empty().with_room(len(raws))
            _observe_all(calibrations[i], raws, nearest, judge.series)
    return calibrations


def _judge_stored(space: Space, records: Records, judge: Judge) -> Array:
    """Verdicts in a scattered order, each without the record and those just before and after."""
    numbers = spread_over(space.first, space.stop, _MOST)
    numbers = numbers[np.argsort(np.arange(len(numbers)) * 0.6180339887498949 % 1)]
    verdicts = np.zeros(len(numbers), VERDICT)
    verdicts["own"], verdicts["apart"] = numbers, min(len(space.engine) // 64, _MOST_APART)
    space.engine.score_many(
        space.scale.apply(records.take(numbers)[0]),
        verdict_step,
        lambda part: (judge, SCRATCH.arrays, False, verdicts[part]),
        settle_all=lambda: slot_lofs(space.engine, False),
    )
    return verdicts


def _misjudges(calibration: Calibration, raws: Array) -> bool:
    if calibration.tail[0].seen < READY_AFTER:
        return False
    scores = np.empty(len(raws))
    _score_all(calibration, raws, scores)
    too_many = (scores >= 2).sum() > _TOO_MANY * len(scores) + _BY_CHANCE
    return bool(too_many or 10 ** -scores.max() > _TOO_BLUNT)


@entry
def _score_all(calibration: Calibration, raws: Array, scores: Array) -> None:
    for i in range(len(raws)):
        scores[i] = surprise(calibration, raws[i], 0.0)


@entry
def _observe_all(calibration: Calibration, raws: Array, nearest: Array, series: bool) -> None:
    for i in range(len(raws)):
        observe(calibration, raws[i], nearest[i], series)
