"""Weak signs add up: over time, in control charts, and over space, in odd records that recur."""

import math

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner
from streamnovelty.novelty import charts, quarantine
from streamnovelty.novelty.members import VARIANCE
from streamnovelty.novelty.parameters import Parameters
from streamnovelty.novelty.state import LEARN, PEEK, TRUST, State
from streamnovelty.scores import residual

# The kinds of chart, in their order. Each signal has one of each.
VALUE, ACTIVITY, ADJUSTED = range(3)


@inline
def over_space(state: State, point: Array, radius: float, verdict: np.record) -> None:
    """Give the verdict its `recurrence`. `radius` reaches the second nearest reference record.

    In a serial stream recent records lie together anyway, and it counts for nothing.
    """
    verdict.recurrence = 0.0
    if verdict.own > state.odd and verdict.serial < 1:
        since = state.progress[0].seen - state.wait
        count = quarantine.count_witnesses(state.quarantine, point, radius, since)
        occasions = count / state.calibration.tails[VARIANCE].run_length
        share = state.wait / (state.wait + state.stored)
        surprise = min(two_sample_surprise(occasions, share), state.p.most_recurrence * verdict.own)
        verdict.recurrence = (1 - verdict.serial) * surprise


@inline
def two_sample_surprise(count: float, share: float) -> float:
    """Of meeting `count` recent records before the second old one, where `share` are recent."""
    return -count * math.log10(share) - math.log10(1 + count * (1 - share))


@inner
def over_time(state: State, work: Array, mode: int, verdict: np.record) -> None:
    """Give the verdict its `shift`."""
    p, signals = state.p, state.residuals.signals
    multiplicity, highest = math.log10(max(len(state.charts), 1) * len(charts.SPANS) / 2), 0.0
    for c, chart in enumerate(state.charts):
        kind, j = divmod(c, len(signals))
        if kind == VALUE:
            value, predicted = work[residual.VALUE, j], work[residual.PREDICTED, j]
            unit = 1 / signals[j].gain
        elif kind == ACTIVITY:
            value, predicted, unit = work[residual.ACTIVITY, j], np.nan, chart.level
        else:
            value, predicted = work[residual.ADJUSTED, j], work[residual.ADJUSTED_PREDICTED, j]
            unit = work[residual.ADJUSTED_UNIT, j]
        z = charts.standardised(chart, value, predicted)
        if math.isnan(z):
            continue
        least_error = p.least_errors[kind] * unit / chart.deviation
        own = charts.chart_surprise(chart, z, least_error, p, mode > PEEK)
        if mode >= LEARN:
            charts.learn(chart, z, own, own - multiplicity, mode == TRUST, p)
        if own > highest:
            highest, verdict.shifted_chart = own, c
    verdict.shift = max(highest - multiplicity, 0.0)


@inline
def for_incident(own: float, verdict: np.record, alarming: float, p: Parameters) -> float:
    """`own` is the record's evidence by itself, and `alarming` the episode's so far."""
    together = verdict.own + verdict.serial * verdict.shift - p.sum_handicap
    evidence = max(own, verdict.shift, together, verdict.recurrence - p.recurrence_handicap)
    # What a chart can see is bounded, but chance does not keep it up for long.
    lasting = min(alarming / p.lasting, p.most_added) if evidence > p.alarm else 0.0
    return float(evidence + lasting)


@inline
def score(verdict: np.record, peak: float, p: Parameters) -> float:
    """A record that takes an episode to a new `peak` is as surprising as its evidence.

    During a shift the others may be ordinary records among faulty ones, so they rank high, in their
    own order, without being novel.
    """
    # A gross record needs no company.
    surprise = max(verdict.surprise, verdict.own - p.lone_handicap)
    if verdict.evidence > max(peak, p.alarm):
        return float(max(surprise, verdict.evidence))
    lift = 2 * max(verdict.shift - p.lift_from, 0.0)
    return float(surprise + max(p.most_added - surprise, 0.0) * lift / (lift + p.most_added))
