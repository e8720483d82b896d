"""Residuals of the signals, and the two scores made of them.

A signal's residual is its value less the local model's prediction. The residuals are measured by a
Mahalanobis norm, so a broken relation counts although each field is in range. *Volatility* is the
smoothed size of the steps that the signals take from record to record.

While an episode lasts nothing is learnt, and healthy signals move on. That *drift* is taken off the
residuals until the reference has caught up.
"""

import math

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner
from streamnovelty.kernels.vectors import dot
from streamnovelty.scores.signals import (
    BY_PREVIOUS,
    LEVEL,
    PREVIOUS_SQUARED,
    STEP,
    Covariance,
    Residuals,
)

_FURTHEST = 1e6
# Volatility is an average over so many records.
_SMOOTHING = 4.0
# A stream is serial as far as some signal's lag-one autocorrelation is above this.
_LEAST_MEMORY = 0.3
# With fewer records than this for each signal, a regression on the others changes at every refit.
_RECORDS_PER_SIGNAL = 4
# A signal may drift if its lag-one autocorrelation is above this. Drift fades over so many records.
_SLOW, _CATCHING_UP = 0.4, 32

# The rows of a step's working memory, which has a column for each signal.
WORK_ROWS = 15
VALUE, PREDICTED, ACTIVITY, ADJUSTED, ADJUSTED_PREDICTED, ADJUSTED_UNIT = range(6)
_STANDARD, _RESIDUAL, _DRIFT, _CUT, _STEPS, _PRODUCT, _SLOPE, _DIRECTION, _BEND = range(
    6, WORK_ROWS
)


@inner
def residual_norm(
    residuals: Residuals, row: Array, prediction: Array, vagueness: float, work: Array
) -> tuple[float, float]:
    """The Mahalanobis norm, and the squared distance in the scale that drift accounts for.

    The norm shrinks once the prediction's `vagueness` exceeds the usual squared residual.
    """
    explained = usual = 0.0
    for j, signal in enumerate(residuals.signals):
        usual += (signal.residual_deviation * signal.gain) ** 2
        work[VALUE, j] = row[signal.column]
        work[ACTIVITY, j] = math.sqrt(abs(work[VALUE, j] - signal.last))
        work[PREDICTED, j] = signal.centre + prediction[signal.axis] / signal.gain
        whole = work[VALUE, j] - work[PREDICTED, j]
        whole = 0.0 if math.isnan(whole) else _cut(whole, _FURTHEST / signal.gain)
        # Drift only ever shortens a residual, so a return to normal leaves no echo.
        work[_DRIFT, j] = min(max(signal.drift, min(whole, 0.0)), max(whole, 0.0))
        work[PREDICTED, j] += work[_DRIFT, j]
        work[_RESIDUAL, j] = (whole - work[_DRIFT, j]) / signal.residual_deviation
        explained += (whole * signal.gain) ** 2 - ((whole - work[_DRIFT, j]) * signal.gain) ** 2
    _fill_gaps(residuals.local.precision, work, work[_RESIDUAL])
    _multiply(residuals.local.precision, work[_RESIDUAL], work[_PRODUCT])
    # In a dense reference nearly every residual is tiny, and a small one would look huge.
    squared = dot(work[_RESIDUAL], work[_PRODUCT]) * min(
        usual / max(len(residuals.signals), 1), 1.0
    )
    squared *= usual / vagueness if vagueness > usual else 1.0
    return math.sqrt(max(squared, 0.0)), explained


@inner
def standardise(residuals: Residuals, work: Array, winsor: float) -> None:
    """Leave in `work` what the other signals cannot foretell of each value and each prediction.

    These are Hawkins' (1991) regression-adjusted variables. `ADJUSTED_UNIT` is what a move of one
    unit of the scale does to each.
    """
    precision = residuals.overall.precision
    for j, signal in enumerate(residuals.signals):
        standard = (work[VALUE, j] - signal.level) / signal.deviation
        work[_STANDARD, j] = 0.0 if math.isnan(standard) else _cut(standard, _FURTHEST)
    _fill_gaps(precision, work, work[_STANDARD])
    for j, signal in enumerate(residuals.signals):
        # One wild value would otherwise shift all the others, through their chance correlations.
        drift = work[_DRIFT, j] / signal.deviation
        work[_CUT, j] = _cut(work[_STANDARD, j] - drift, winsor)
        predicted = (work[PREDICTED, j] - signal.level) / signal.deviation
        work[_PRODUCT, j] = _cut(predicted - drift, winsor)
    is_settled = residuals.totals[0].count >= _RECORDS_PER_SIGNAL * len(precision)
    for j in range(len(precision)):
        signal, sharpness = residuals.signals[j], math.sqrt(precision[j, j])
        work[ADJUSTED, j] = work[ADJUSTED_PREDICTED, j] = np.nan
        work[ADJUSTED_UNIT, j] = sharpness / (signal.gain * signal.deviation)
        if is_settled and not math.isnan(work[VALUE, j]):
            work[ADJUSTED, j] = dot(precision[j], work[_CUT]) / sharpness
            work[ADJUSTED_PREDICTED, j] = dot(precision[j], work[_PRODUCT]) / sharpness


@inner
def volatility(residuals: Residuals, work: Array, clip: float) -> tuple[float, float]:
    """Squared, and smoothed as far as the signals have memory; and how serial they are, 0 to 1."""
    energy = memory = longest = 0.0
    for j, signal in enumerate(residuals.signals):
        step = (work[_STANDARD, j] - signal.memory * _previous(signal)) / signal.step_deviation
        work[_STEPS, j] = 1.0 if math.isnan(work[VALUE, j]) else _cut(step, clip) ** 2
        energy, longest = energy + work[_STEPS, j], max(longest, signal.memory)
        memory += signal.memory / len(residuals.signals)
    smoothed = residuals.totals[0].volatility
    smoothed += (energy - smoothed) / (1 + (_SMOOTHING - 1) * memory)
    return smoothed, min(max(2 * (longest - _LEAST_MEMORY), 0.0), 1.0)


@inner
def accumulate(residuals: Residuals, work: Array, winsor: float) -> None:
    """Add the record in `work` to the pending sums. Call it before `follow`."""
    residuals.totals[0].pending += 1
    _add_products(residuals.local, work[VALUE], work[_RESIDUAL], winsor)
    _add_products(residuals.overall, work[VALUE], work[_STANDARD], winsor)
    for j, signal in enumerate(residuals.signals):
        standard, sums = _cut(work[_STANDARD, j], winsor), signal.sums
        sums[LEVEL] += standard
        sums[STEP] += min(work[_STEPS, j], winsor**2)
        if not math.isnan(work[VALUE, j]):
            previous = _cut(_previous(signal), winsor)
            sums[BY_PREVIOUS] += standard * previous
            sums[PREVIOUS_SQUARED] += previous * previous


@inner
def discard(residuals: Residuals) -> None:
    """Forget the pending sums."""
    if residuals.totals[0].pending:
        residuals.totals[0].pending = 0
        for signal in residuals.signals:
            signal.sums[:] = 0.0
        for covariance in (residuals.local, residuals.overall):
            covariance.products[:] = 0.0
            covariance.squares[:] = 0.0


@inner
def follow(residuals: Residuals, work: Array, smoothed: float, withheld: bool) -> None:
    """Move on past the record in `work`."""
    residuals.totals[0].volatility = smoothed
    for j, signal in enumerate(residuals.signals):
        if not math.isnan(work[VALUE, j]):
            signal.last = work[VALUE, j]
            if not withheld:
                signal.drift += (work[_DRIFT, j] - signal.drift) / _CATCHING_UP


@inner
def excuse(residuals: Residuals, work: Array, charts: Array, sudden: float) -> None:
    """During an episode, count the moves of the slow signals that are not its cause as drift.

    Otherwise they would be far from the reference once the cause has gone, and keep the episode
    open. The cause is the signals whose `charts` are alarmed or, failing that, the furthest out.
    """
    furthest, has_cause = 0.0, False
    for j in range(len(residuals.signals)):
        furthest, has_cause = max(furthest, abs(work[_STANDARD, j])), has_cause or charts[j].alarmed
    for j, signal in enumerate(residuals.signals):
        is_blameless = (
            not charts[j].alarmed if has_cause else abs(work[_STANDARD, j]) < furthest / 2
        )
        step = work[VALUE, j] - signal.last
        if is_blameless and abs(step) < sudden * signal.step_deviation * signal.deviation:
            signal.drift += step * (signal.memory > _SLOW)


@inline
def _previous(signal: np.record) -> float:
    return _cut((signal.last - signal.level) / signal.deviation, _FURTHEST)


@inline
def _cut(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inline
def _multiply(precision: Array, vector: Array, product: Array) -> None:
    for j in range(len(vector)):
        product[j] = dot(precision[j], vector) if len(precision) else vector[j]


@inner
def _fill_gaps(precision: Array, work: Array, vector: Array) -> None:
    """Give missing entries their likeliest values, so that a gap breaks no relation.

    Conjugate gradients need one step for each gap, and no room for a matrix.
    """
    size, gaps = len(precision), 0
    values, slope, direction, bend = work[VALUE], work[_SLOPE], work[_DIRECTION], work[_BEND]
    for j in range(size):
        is_gap = math.isnan(values[j])
        slope[j] = direction[j] = -dot(precision[j], vector) if is_gap else 0.0
        gaps += is_gap
    for _ in range(2 * gaps):
        steepness = dot(slope[:size], slope)
        if steepness < 1e-12:
            return
        for j in range(size):
            bend[j] = dot(precision[j], direction) if math.isnan(values[j]) else 0.0
        length = steepness / dot(direction[:size], bend)
        for j in range(size):
            vector[j] += length * direction[j]
            slope[j] -= length * bend[j]
        turn = dot(slope[:size], slope) / steepness
        for j in range(size):
            direction[j] = slope[j] + turn * direction[j]


@inline
def _add_products(covariance: Covariance, values: Array, vector: Array, winsor: float) -> None:
    """The whole vector is shortened, as cutting one entry would break the relations."""
    largest, size = winsor, len(covariance.precision)
    for value in vector:
        largest = max(largest, abs(value))
    weight = (winsor / largest) ** 2
    for i in range(len(vector)):
        covariance.squares[i] += weight * vector[i] ** 2
        if math.isnan(values[i]):  # A filled gap lacks its own variance.
            covariance.squares[i] += 1 / covariance.precision[i, i] if size else 1.0
    for i in range(size):
        products, factor = covariance.products[i], weight * vector[i]
        for j in range(size):
            products[j] += factor * vector[j]
