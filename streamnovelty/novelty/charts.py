"""Evidence over time: EWMA control charts (Roberts, 1959) at three spans, for each signal.

A chart learns how far its own averages stray, and how well it knows that. The surprise of an
average is Student's t with that many degrees of freedom. So a field that wanders, or that has heavy
tails, needs a far larger shift than a steady one. Each chart stops learning by itself, so a fault
in one field leaves the others to follow their drift.
"""

import math

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner, record
from streamnovelty.novelty.parameters import REVIEW_EVERY, Parameters

SPANS = (4.0, 16.0, 64.0)
# A prediction this many deviations off the level belongs to another mode, and stands in for it.
_OTHER_MODE = 3.0
# Below this many deviations an average is ordinary, and its surprise is not worked out.
_ORDINARY = 2.0
_LONGEST_WAIT = 400
# With no degree of freedom beyond those measured, a young chart could never raise an alarm.
_PRIOR_FREEDOM = 1.0

_EACH = ("f8", len(SPANS))
CHART = record(
    level="f8",
    deviation="f8",
    count="f8",  # values learnt
    alarmed="?",
    probation="f8",  # records still to come before it learns again
    average=_EACH,  # of the standardised values
    error=_EACH,  # the standard error of each average; 0 until it is known
    freedom=_EACH,
    doubt=_EACH,
    # Of each block's mean squared average: its mean, its square and its product with the one
    # before; the average's fourth moment; and the latest.
    moments=("f8", (len(SPANS), 5)),
    pending="f8",
    sums=("f8", 2),  # of the values and their squares
    powers=("f8", (len(SPANS), 2)),  # of the averages' squares and fourth powers
)


def new_charts(means: Array, deviations: Array) -> Array:
    charts = np.zeros(len(means), CHART)
    charts["level"], charts["deviation"], charts["freedom"] = means, deviations, 1
    return charts


def longest_wait(count: float) -> int:
    """How long learning may wait on a shift. A young model has yet to see its signals' range."""
    return int(min(max(count / 8, REVIEW_EVERY), _LONGEST_WAIT))


_longest_wait = inline(longest_wait)


@inline
def standardised(chart: np.record, value: float, predicted: float) -> float:
    """The reference may hold a mode that the chart lacks. `predicted` is by the neighbours."""
    in_other_mode = abs(predicted - chart.level) > _OTHER_MODE * chart.deviation
    return float((value - (predicted if in_other_mode else chart.level)) / chart.deviation)


@inline
def chart_surprise(
    chart: np.record, z: float, least_error: float, p: Parameters, advance: bool
) -> float:
    """Of the averages with `z` taken in. `least_error` is added to their standard errors."""
    clipped, highest, refuted = min(max(z, -p.clip), p.clip), 0.0, 0.0
    for i in range(len(SPANS)):
        average, error, doubt = chart.average[i], chart.error[i], 0.0
        if abs(average) > _ORDINARY * error > 0:
            # A CUSUM for the return, which ends a large shift far sooner than its average fades.
            inflation = error * error * (2 * SPANS[i] - 1)
            doubt = max(chart.doubt[i] + average * (average / 2 - clipped) / inflation, 0.0)
            # The slower averages are made of the same records, and fall with it.
            if doubt > p.refutation or refuted * average > 0:
                refuted, average, doubt = average, 0.0, 0.0
        average += (clipped - average) / SPANS[i]
        errors = abs(average) / math.sqrt(error**2 + least_error**2) if error > 0 else 0.0
        if errors > _ORDINARY:
            highest = max(highest, t_surprise(errors, chart.freedom[i]))
        if advance:
            chart.average[i], chart.doubt[i] = average, doubt
    return highest


@inner
def t_surprise(t: float, freedom: float) -> float:
    """Two-sided, by Wallace's (1959) normal approximation to Student's t."""
    squared = max(freedom - 0.5, 0.5) * math.log1p(t * t / freedom)
    return -math.log10(math.erfc(math.sqrt(min(squared, 1000.0) / 2)))


@inline
def learn(
    chart: np.record, z: float, own: float, evidence: float, trusted: bool, p: Parameters
) -> None:
    """`own` is the chart's surprise, and `evidence` the same allowing for how many there are."""
    level = p.stirring if chart.alarmed else p.alarm
    chart.alarmed = evidence > level and not trusted
    chart.probation = (
        p.probation if chart.alarmed else max(chart.probation - 1, 0.0) * (not trusted)
    )
    if chart.probation:
        _forget_pending(chart)
        return
    z = min(max(z, -p.winsor), p.winsor)
    chart.pending += 1
    chart.sums[0] += z
    chart.sums[1] += z * z
    for i in range(len(SPANS)):
        squared = chart.average[i] ** 2
        if chart.count > REVIEW_EVERY:
            squared = min(squared, (p.winsor * chart.error[i]) ** 2)
        chart.powers[i, 0] += squared
        chart.powers[i, 1] += squared * squared
    # A shift that neither fades nor alarms is learnt in the end, and a gross one last.
    wait = _LONGEST_WAIT if abs(z) > p.clip else _longest_wait(chart.count)
    is_free = trusted or own < p.calm or chart.pending >= REVIEW_EVERY + wait
    if is_free and chart.pending >= min(chart.count + REVIEW_EVERY / 2, REVIEW_EVERY):
        _take_in_pending(chart, p)


@inline
def any_on_probation(charts: Array) -> bool:
    for chart in charts:  # noqa: SIM110 (numba has no generator expressions)
        if chart.probation:
            return True
    return False


@inner
def _take_in_pending(chart: np.record, p: Parameters) -> None:
    block = chart.pending
    chart.count += block
    weight, shift = block / max(min(chart.count / 2, p.memory / 2), block), chart.sums[0] / block
    variance = 1 - weight + weight * (chart.sums[1] / block - weight * shift * shift)
    chart.level += weight * shift * chart.deviation
    growth = max(variance, 0.1)
    chart.deviation = max(chart.deviation * math.sqrt(growth), 1e-300)

    weight = min(block / min(chart.count / 2, p.memory), 1.0)
    records = 1.5 * block / weight
    for i in range(len(SPANS)):
        moments, latest = chart.moments[i], chart.powers[i, 0] / block
        news = latest, latest * latest, latest * (moments[4] or latest), chart.powers[i, 1] / block
        for j in range(4):
            moments[j] += weight * (news[j] - moments[j])
        # All is kept in today's deviation, or the first guess at it would weigh on for long.
        moments[4], white = latest / growth, 1 / (2 * SPANS[i] - 1)
        for j in range(4):
            moments[j] /= growth * growth if j else growth
        chart.average[i] /= math.sqrt(growth)
        variance = max(moments[0], white / 2)
        chart.error[i] = math.sqrt(variance)
        # Satterthwaite's degrees of freedom, from how much the blocks' variances differ.
        square = moments[0] ** 2
        unrest = max(moments[1] - square, 0.0) + 2 * max(moments[2] - square, 0.0) + 1e-30
        known = min(2 * square / unrest / REVIEW_EVERY, 2 * white / variance, 0.5 / SPANS[i])
        # Those of the t distribution that has the averages' kurtosis.
        tailed = 4 + 6 / max(moments[3] / variance**2 - 3, 1e-3)
        chart.freedom[i] = _PRIOR_FREEDOM + 1 / (1 / max(known * records, 1.0) + 1 / tailed)
    _forget_pending(chart)


@inline
def _forget_pending(chart: np.record) -> None:
    chart.pending = chart.sums[0] = chart.sums[1] = 0.0
    for i in range(len(SPANS)):
        chart.powers[i, 0] = chart.powers[i, 1] = 0.0
