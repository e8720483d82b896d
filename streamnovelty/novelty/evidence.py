"""Weak signs add up: over time, in control charts, and over space, in suspects that recur."""

import math

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner
from streamnovelty.novelty import charts, quarantine
from streamnovelty.novelty.members import VARIANCE
from streamnovelty.novelty.parameters import Parameters
from streamnovelty.novelty.state import LEARN, PEEK, TRUST, State
from streamnovelty.scores import residual

# The kinds of chart, in their order: three for each signal, and one for the whole record.
VALUE, ACTIVITY, ADJUSTED, SURPRISE = range(4)


@inline
def over_space(state: State, point: Array, radius: float, surprise: float) -> float:
    if not surprise > state.p.odd:
        return 0.0
    seen, run_length = state.progress[0].seen, state.calibration.tails[VARIANCE].run_length
    return quarantine.recurrence(state.quarantine, point, radius, seen, state.window, run_length)


@inner
def over_time(
    state: State, work: Array, mean: float, nearest: int, mode: int, verdict: np.record
) -> None:
    """Give the verdict its `shift`. `mean` is the members' surprise, and `nearest` a position."""
    p, signals, last = state.p, len(state.residuals.signals), len(state.charts) - 1
    multiplicity, highest = math.log10(len(state.charts) * len(charts.SPANS) / 2), 0.0
    # The reference remembers normal behaviour that is older than anything the charts know.
    note = state.notes[nearest % len(state.notes)]
    is_remembered = note.retained or note.number < state.progress[0].era
    for c, chart in enumerate(state.charts):
        if c < signals:
            kind, value, predicted = VALUE, work[residual.VALUE, c], work[residual.PREDICTED, c]
        elif c < 2 * signals:
            kind, value, predicted = ACTIVITY, work[residual.ACTIVITY, c - signals], np.nan
        elif c < last:
            kind, value = ADJUSTED, work[residual.ADJUSTED, c - 2 * signals]
            predicted = work[residual.ADJUSTED_PREDICTED, c - 2 * signals]
        else:
            # Where the reference is thin for a known reason, scores run high without a shift.
            is_thin = is_remembered or residual.is_catching_up(state.residuals)
            kind, value, predicted = SURPRISE, chart.level if is_thin else mean, np.nan
        z = charts.standardised(chart, value, predicted if is_remembered else np.nan)
        if math.isnan(z):
            continue
        own = charts.chart_surprise(chart, z, p.chart_gains[kind], kind == SURPRISE, p, mode > PEEK)
        if mode >= LEARN:
            charts.learn(chart, z, own, own - multiplicity, mode == TRUST, p)
        if own > highest:
            highest, verdict.shifted_chart = own, c if c < last else verdict.shifted_chart
    verdict.shift = max(highest - multiplicity, 0.0)


@inline
def for_incident(own: float, verdict: np.record, alarming: float, p: Parameters) -> float:
    """`own` is the record's evidence by itself, and `alarming` the episode's so far."""
    evidence = max(own, verdict.shift, verdict.recurrence - p.recurrence_handicap)
    # What a chart can see is bounded, but chance does not keep it up for long.
    lasting = min(alarming / p.lasting, p.most_added) if evidence > p.alarm else 0.0
    return float(evidence + lasting)


@inline
def score(verdict: np.record, peak: float, p: Parameters) -> float:
    """A record that takes an alarming shift to a new `peak` is as surprising as the shift.

    The others may be ordinary records among faulty ones, so they rank high without being novel.
    """
    if verdict.shift > max(peak, p.alarm):
        return float(max(verdict.surprise, verdict.shift))
    lift = 2 * max(verdict.shift - p.lift_from, 0.0)
    return float(max(verdict.surprise, p.most_added * lift / (lift + p.most_added)))
