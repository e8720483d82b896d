"""The arrays that the step reads and writes."""

import math
from typing import NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, inline, record
from streamnovelty.novelty.calibration import Calibration
from streamnovelty.novelty.members import MEMBERS
from streamnovelty.novelty.parameters import Parameters
from streamnovelty.novelty.quarantine import Quarantine
from streamnovelty.scores.signals import Residuals

# What a call does beside judging: nothing; follow the stream; also learn; learn without doubt.
PEEK, FOLLOW, LEARN, TRUST = range(4)
# The two alarms. An episode is an incident at the fixed level that decides what is learnt.
EPISODE, INCIDENT = range(2)

PROGRESS = record(
    seen="i8",  # records learnt
    run="i8",  # suspects in a row
    shift="f8",  # the evidence over time
    peak="f8",  # the highest evidence of the open episode
    alarming="f8",  # records above the alarm level in the open episode
    pattern="i8",  # of that episode
    adapted="?",  # the next record is to say so
    time="f8",
    interval="f8",  # the mean seconds between records
    intervals="f8",  # that it rests on
)
ARRIVAL = record(time="f8", clock="f8", label="i4", number="i8")
VERDICT = record(
    score="f8",
    lof="f8",
    local="f8",
    p_value="f8",
    ready="?",
    label="i4",
    evidence="f8",
    in_incident="?",
    adapted="?",
    opens="?",
    own="f8",  # the record's surprise by itself
    distance="f8",  # that of its neighbour distance
    serial="f8",  # how far each record follows from the one before, from 0 to 1
    recurrence="f8",
    shift="f8",
    surprise="f8",  # of all of them together
    shifted_chart="i8",  # the chart that has strayed furthest, or -1
    raw=("f4", MEMBERS),
)


class State(NamedTuple):
    """`notes` is the reference's ring, in which the engine's sample 0 has position `offset`.

    The reference holds `stored` records. Those above `odd` `wait` for so many to join them.
    """

    p: Parameters
    progress: Array
    alarms: Array
    calibration: Calibration
    residuals: Residuals
    charts: Array
    quarantine: Quarantine
    notes: Array
    offset: int
    stored: int
    wait: float
    odd: float
    budget: tuple[float, float]


class Batch(NamedTuple):
    """A row of each for every record, and working memory."""

    rows: Array
    arrivals: Array
    geometry: Array
    predictions: Array
    verdicts: Array
    work: Array


def undecided(count: int) -> Array:
    verdicts = np.zeros(count, VERDICT)
    verdicts["lof"] = verdicts["p_value"] = 1.0
    return verdicts


def as_arrivals(times: object, clocks: object, labels: object, numbers: Array) -> Array:
    arrivals = np.empty(len(numbers), ARRIVAL)
    arrivals["time"], arrivals["clock"] = times, clocks
    arrivals["label"], arrivals["number"] = labels, numbers
    return arrivals


@inline
def keep_time(progress: np.record, time: float) -> float:
    """The seconds since the last record. A long gap counts as an hour, or as a few intervals."""
    elapsed = time - progress.time
    progress.time = progress.time if math.isnan(time) else time
    if math.isnan(elapsed):
        return float(progress.interval)
    longest = max(8 * progress.interval, 3600.0) if progress.intervals else np.inf
    elapsed = min(max(elapsed, -abs(progress.interval)), longest)
    if progress.intervals < 8 and elapsed > 0:  # The very first may have come from a wrong time.
        progress.interval = min(progress.interval, max(100 * elapsed, 3600.0))
    progress.intervals = min(progress.intervals + 1, 1000.0)
    progress.interval += (elapsed - progress.interval) / progress.intervals
    return float(elapsed)
