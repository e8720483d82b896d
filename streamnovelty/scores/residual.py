"""Residuals of the signals, and the two scores made of them.

A signal's residual is its value less the local model's prediction. Part of that may be *drift*,
which the residuals just before it foretold. The rest is measured by a Mahalanobis norm, so a broken
relation counts although each field is in range. *Volatility* is the smoothed size of the steps that
the signals take from record to record.
"""

import math

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner
from streamnovelty.kernels.vectors import dot
from streamnovelty.scores.signals import (
    BY_PREVIOUS,
    DRIFT_SQUARED,
    LEVEL,
    PREVIOUS_SQUARED,
    RESIDUAL_BY_DRIFT,
    STEP,
    Covariance,
    Residuals,
)

_FURTHEST = 1e6
# Drift and volatility are averages over so many records, and drift grows by so many deviations.
_SMOOTHING, _DRIFT_STEP = 4.0, 4.0
# An excused move of this many units of the scale has left the reference behind. It is forgotten
# over so many records, as the reference catches up.
_LEFT_BEHIND, _CATCHING_UP = 0.35, 32
# The lag-one autocorrelation above which a signal is slow.
_SLOW = 0.4

# The rows of a step's working memory, which has a column for each signal.
WORK_ROWS = 14
VALUE, PREDICTED, ACTIVITY, ADJUSTED, ADJUSTED_PREDICTED = range(5)
_STANDARD, _UNEXPLAINED, _EXCUSED, _ASIDE, _STEPS, _PRODUCT, _SLOPE, _DIRECTION, _BEND = range(
    5, WORK_ROWS
)


@inner
def residual_norm(
    residuals: Residuals, row: Array, prediction: Array, work: Array
) -> tuple[float, float]:
    """The Mahalanobis norm, and the squared distance in the scale that drift accounts for."""
    explained = usual = 0.0
    for j, signal in enumerate(residuals.signals):
        usual += (signal.residual_deviation * signal.gain) ** 2 / len(residuals.signals)
        work[VALUE, j] = row[signal.column]
        work[ACTIVITY, j] = math.sqrt(abs(work[VALUE, j] - signal.last))
        work[PREDICTED, j] = signal.centre + prediction[signal.axis] / signal.gain
        residual = work[VALUE, j] - work[PREDICTED, j]
        if math.isnan(residual):
            work[_UNEXPLAINED, j] = work[_EXCUSED, j] = 0.0
            continue
        # Drift only ever shortens a residual, so a return to normal leaves no echo.
        work[_EXCUSED, j] = _part(signal.unseen, residual)
        work[PREDICTED, j] += work[_EXCUSED, j]
        rest = residual - work[_EXCUSED, j]
        rest -= _part(signal.persistence * signal.drift, rest)
        work[_UNEXPLAINED, j] = _cut(rest / signal.residual_deviation, _FURTHEST)
        explained += _cut(residual * signal.gain, _FURTHEST) ** 2
        explained -= _cut(rest * signal.gain, _FURTHEST) ** 2
    _fill_gaps(residuals.local.precision, work, work[_UNEXPLAINED])
    _multiply(residuals.local.precision, work[_UNEXPLAINED], work[_PRODUCT])
    # In a dense reference nearly every residual is tiny, and a small one would look huge.
    squared = dot(work[_UNEXPLAINED], work[_PRODUCT]) * min(usual, 1.0)
    return math.sqrt(max(squared, 0.0)), explained


@inner
def standardise(residuals: Residuals, work: Array) -> None:
    """Leave in `work` what the other signals cannot foretell of each value and each prediction.

    These are Hawkins' (1991) regression-adjusted variables.
    """
    precision = residuals.overall.precision
    for j, signal in enumerate(residuals.signals):
        standard = (work[VALUE, j] - signal.level) / signal.deviation
        work[_STANDARD, j] = 0.0 if math.isnan(standard) else _cut(standard, _FURTHEST)
        work[_ASIDE, j] = _cut(work[_EXCUSED, j] / signal.deviation, _FURTHEST)
        work[_PRODUCT, j] = _cut((work[PREDICTED, j] - signal.level) / signal.deviation, _FURTHEST)
    _fill_gaps(precision, work, work[_STANDARD])
    for j in range(len(precision)):
        work[ADJUSTED, j] = work[ADJUSTED_PREDICTED, j] = np.nan
        if not math.isnan(work[VALUE, j]):
            unit = 1 / math.sqrt(precision[j, j])
            aside = dot(precision[j], work[_ASIDE])
            work[ADJUSTED, j] = unit * (dot(precision[j], work[_STANDARD]) - aside)
            work[ADJUSTED_PREDICTED, j] = unit * (dot(precision[j], work[_PRODUCT]) - aside)


@inner
def volatility(residuals: Residuals, work: Array, clip: float) -> tuple[float, float]:
    """Squared, and smoothed as far as the signals have memory; and the longest memory."""
    energy = memory = longest = 0.0
    for j, signal in enumerate(residuals.signals):
        step = (work[_STANDARD, j] - signal.memory * _previous(signal)) / signal.step_deviation
        work[_STEPS, j] = 1.0 if math.isnan(work[VALUE, j]) else _cut(step, clip) ** 2
        energy, longest = energy + work[_STEPS, j], max(longest, signal.memory)
        memory += signal.memory / len(residuals.signals)
    smoothed = residuals.totals[0].volatility
    return smoothed + (energy - smoothed) / (1 + (_SMOOTHING - 1) * memory), longest


@inner
def is_slow(residuals: Residuals, work: Array) -> bool:
    """Whether the residual lies mostly in signals with a long memory."""
    total = slow = 0.0
    for j, signal in enumerate(residuals.signals):
        if not math.isnan(work[VALUE, j]):
            squared = _cut((work[VALUE, j] - work[PREDICTED, j]) * signal.gain, _FURTHEST) ** 2
            total, slow = total + squared, slow + squared * signal.memory
    return slow > _SLOW * total


@inline
def is_catching_up(residuals: Residuals) -> bool:
    """Whether some signal has left the reference behind during an episode."""
    for signal in residuals.signals:  # noqa: SIM110 (numba has no generator expressions)
        if abs(signal.unseen) * signal.gain > _LEFT_BEHIND:
            return True
    return False


@inner
def accumulate(residuals: Residuals, work: Array, winsor: float) -> None:
    """Add the record in `work` to the pending sums. Call it before `follow`."""
    residuals.totals[0].pending += 1
    _add_products(residuals.local, work[VALUE], work[_UNEXPLAINED], winsor)
    _add_products(residuals.overall, work[VALUE], work[_STANDARD], winsor)
    for j, signal in enumerate(residuals.signals):
        standard, sums = _cut(work[_STANDARD, j], winsor), signal.sums
        sums[LEVEL] += standard
        sums[STEP] += min(work[_STEPS, j], winsor**2)
        if not math.isnan(work[VALUE, j]):
            residual = _cut((work[VALUE, j] - work[PREDICTED, j]) * signal.gain, winsor)
            drift = _cut(signal.drift * signal.gain, winsor)
            previous = _cut(_previous(signal), winsor)
            sums[RESIDUAL_BY_DRIFT] += residual * drift
            sums[DRIFT_SQUARED] += drift * drift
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
def follow(
    residuals: Residuals, work: Array, smoothed: float, sudden: float, withheld: bool
) -> None:
    """Move on past the record in `work`."""
    residuals.totals[0].volatility = smoothed
    for j, signal in enumerate(residuals.signals):
        if math.isnan(work[VALUE, j]):
            continue
        signal.last = work[VALUE, j]
        if not withheld:  # The reference catches up.
            signal.unseen += (work[_EXCUSED, j] - signal.unseen) / _CATCHING_UP
        if abs(work[_UNEXPLAINED, j]) < sudden and not withheld:
            # It grows by small steps, and may fall back to nothing at once.
            reach = _DRIFT_STEP * signal.residual_deviation
            low, high = min(signal.drift - reach, -reach), max(signal.drift + reach, reach)
            residual = min(max(work[VALUE, j] - work[PREDICTED, j], low), high)
            signal.drift += (residual - signal.drift) / _SMOOTHING


@inner
def excuse(residuals: Residuals, work: Array, charts: Array, sudden: float) -> None:
    """During an episode, note how the slow signals that are not its cause move on.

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
            signal.unseen += step * (signal.memory > _SLOW)


@inline
def _part(claim: float, whole: float) -> float:
    """As much of `claim` as lies between 0 and `whole`."""
    return min(max(claim, min(whole, 0.0)), max(whole, 0.0))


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
