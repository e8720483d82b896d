"""Residuals of the numeric fields, and the two scores made of them.

A *signal* is a field that moves in most records. Its residual is its value less the local model's
prediction. Part of that may be *drift*, which the residuals just before it foretold. The rest is
measured by a Mahalanobis norm, so a broken relation counts although each field is in range.
*Volatility* is the smoothed size of the steps that the slow signals take from record to record.

Levels and deviations are kept in the fields' own units, so a new scale leaves them as they are.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.kernels.compile import Array, inline, inner, record
from streamnovelty.kernels.tables import from_columns, to_columns
from streamnovelty.kernels.vectors import dot

# More signals than this are taken to be uncorrelated, as the cost grows with the square.
MOST_CORRELATED = 128
_FURTHEST = 1e6
_DRIFT_SPAN, _DRIFT_STEP = 4.0, 4.0
# The least deviation, in units of the scale. Without it, repeated values would leave none.
_FINEST = 0.01
_SWEEPS = 8

SIGNAL = record(
    column="i8",
    axis="i8",
    centre="f8",
    gain="f8",
    mean="f8",
    deviation="f8",  # about that mean
    residual_deviation="f8",
    step_deviation="f8",  # of the standardised value, given the one before
    drift="f8",
    previous="f8",
    persistence="f8",  # of the drift into the next residual
    memory="f8",  # the lag-one autocorrelation
    moments=("f8", 6),
    sums=("f8", 6),
)
_LEVEL, _STEP, _RESIDUAL_BY_DRIFT, _DRIFT_SQUARED, _BY_PREVIOUS, _PREVIOUS_SQUARED = range(6)
TOTALS = record(count="f8", pending="f8", volatility="f8")
# The rows of a step's working memory, which has a column for each signal.
VALUE, PREDICTED, ADJUSTED, ADJUSTED_PREDICTED, _STANDARD, _UNEXPLAINED, _STEPS, _PRODUCT = range(8)
WORK_ROWS = 8


class Covariance(NamedTuple):
    """Of standardised values. With too many signals the matrices are empty, and act as identity."""

    correlation: Array
    precision: Array
    products: Array
    squares: Array

    @classmethod
    def identity(cls, size: int) -> Self:
        side = size if size <= MOST_CORRELATED else 0
        return cls(np.eye(side), np.eye(side), np.zeros((side, side)), np.zeros(size))

    def learn(self, count: float, weight: float) -> Array:
        """Take in the sums over `count` records. Returns by how much each deviation has grown."""
        growth: Array = np.sqrt(1 - weight + weight * self.squares / count + 1e-4)
        if len(self.correlation):
            blend = (1 - weight) * self.correlation + weight / count * self.products
            self.correlation[:] = blend / np.outer(growth, growth)
        self.products[:] = self.squares[:] = 0
        return growth

    def invert(self, shrinkage: float) -> None:
        shrunk = (1 - shrinkage) * self.correlation
        np.fill_diagonal(shrunk, 1)
        values, vectors = np.linalg.eigh(shrunk)
        self.precision[:] = vectors / np.maximum(values, shrinkage) @ vectors.T


class Residuals(NamedTuple):
    """`local` is the covariance of the residuals, and `overall` that of the values."""

    totals: Array
    signals: Array
    local: Covariance
    overall: Covariance

    @classmethod
    def start(cls, columns: Array, axes: Array, centres: Array, gains: Array) -> Self:
        signals = np.zeros(len(columns), SIGNAL)
        signals["column"], signals["axis"], signals["gain"] = columns, axes, gains
        signals["centre"] = signals["mean"] = centres
        signals["deviation"] = signals["residual_deviation"] = 1 / gains
        signals["step_deviation"] = 1
        return cls(np.zeros(1, TOTALS), signals, *(Covariance.identity(len(columns)) for _ in "lo"))

    def inherit(self, earlier: "Residuals", new: Array, old: Array) -> None:
        """Signals `new` go on from the signals `old` of an earlier scale. Pending sums are lost."""
        self.totals[:], self.totals["pending"] = earlier.totals, 0
        for name in set(SIGNAL.names or ()) - {"column", "axis", "centre", "gain", "sums"}:
            self.signals[name][new] = earlier.signals[name][old]
        for own, other in ((self.local, earlier.local), (self.overall, earlier.overall)):
            if len(own.correlation) and len(other.correlation):
                own.correlation[np.ix_(new, new)] = other.correlation[np.ix_(old, old)]

    def learn(self, memory: float, drift_share: float) -> None:
        totals, signals = self.totals[0], self.signals
        if not totals.pending:
            return
        totals.count += totals.pending
        # A young model forgets its first residuals, which came from a nearly empty reference.
        weight = min(1.0, totals.pending / min(totals.count / 2, memory))
        means, moments = signals["sums"] / totals.pending, signals["moments"]
        moments += weight * (means - moments)
        signals["mean"] += weight * means[:, _LEVEL] * signals["deviation"]
        finest = _FINEST / signals["gain"]
        for name, covariance in (("deviation", self.overall), ("residual_deviation", self.local)):
            grown = signals[name] * covariance.learn(totals.pending, weight)
            signals[name] = np.maximum(grown, finest)
        steps = signals["step_deviation"] * np.sqrt(1 - weight + weight * means[:, _STEP])
        signals["step_deviation"] = np.maximum(steps, _FINEST)
        slopes = moments[:, _RESIDUAL_BY_DRIFT::2] / (moments[:, _DRIFT_SQUARED::2] + 1e-9)
        signals["persistence"], signals["memory"] = slopes.clip(0, [drift_share, 1]).T
        signals["sums"] = totals.pending = 0

    def invert(self, shrinkage: float) -> None:
        """Correlations from few records for their number are shrunk further."""
        scarcity = (len(self.signals) / max(self.totals[0].count, 1)) ** 2
        for covariance in (self.local, self.overall):
            covariance.invert(min(1.0, shrinkage + scarcity))

    def to_state(self) -> dict[str, Any]:
        matrices = [[part.copy() for part in each] for each in (self.local, self.overall)]
        tables = {"totals": to_columns(self.totals), "signals": to_columns(self.signals)}
        return tables | {"covariances": matrices}

    def restore(self, state: dict[str, Any]) -> None:
        signals, frame = (
            from_columns(state["signals"], SIGNAL),
            ["column", "axis", "centre", "gain"],
        )
        self.totals[:] = from_columns(state["totals"], TOTALS)
        for own, saved in zip((self.local, self.overall), state["covariances"], strict=True):
            for part, values in zip(own, saved, strict=True):
                part[:] = values
        deviations = [signals[f"{kind}deviation"] for kind in ("", "residual_", "step_")]
        if not (
            np.array_equal(signals[frame], self.signals[frame])
            and (np.array(deviations) > 0).all()
            and all((np.abs(part) < 1e12).all() for part in (*self.local, *self.overall))
            and min(self.totals[0].count, self.totals[0].pending) >= 0
        ):
            raise StateError("the saved residuals do not fit the saved scale")
        self.signals[:] = signals


@inner
def residual_norm(
    residuals: Residuals, row: Array, prediction: Array, work: Array
) -> tuple[float, float]:
    """The Mahalanobis norm, and the squared distance in the scale that drift accounts for."""
    explained = 0.0
    for j, signal in enumerate(residuals.signals):
        work[VALUE, j] = row[signal.column]
        work[PREDICTED, j] = signal.centre + prediction[signal.axis] / signal.gain
        residual = work[VALUE, j] - work[PREDICTED, j]
        if math.isnan(residual):
            work[_UNEXPLAINED, j] = 0.0
            continue
        # Drift only ever shortens a residual, so a return to normal leaves no echo.
        drift = signal.persistence * signal.drift
        rest = residual - min(max(drift, min(residual, 0.0)), max(residual, 0.0))
        work[_UNEXPLAINED, j] = _cut(rest / signal.residual_deviation, _FURTHEST)
        explained += _cut(residual * signal.gain, _FURTHEST) ** 2
        explained -= _cut(rest * signal.gain, _FURTHEST) ** 2
    _fill_gaps(residuals.local.precision, work[VALUE], work[_UNEXPLAINED])
    _multiply(residuals.local.precision, work[_UNEXPLAINED], work[_PRODUCT])
    return math.sqrt(max(dot(work[_UNEXPLAINED], work[_PRODUCT]), 0.0)), explained


@inner
def standardise(residuals: Residuals, work: Array) -> None:
    """Leave in `work` what the other signals cannot foretell of each value and each prediction.

    These are Hawkins' (1991) regression-adjusted variables.
    """
    precision = residuals.overall.precision
    for j, signal in enumerate(residuals.signals):
        standard = (work[VALUE, j] - signal.mean) / signal.deviation
        work[_STANDARD, j] = 0.0 if math.isnan(standard) else _cut(standard, _FURTHEST)
        work[_PRODUCT, j] = _cut((work[PREDICTED, j] - signal.mean) / signal.deviation, _FURTHEST)
    _fill_gaps(precision, work[VALUE], work[_STANDARD])
    for j in range(len(precision)):
        unit = 1 / math.sqrt(precision[j, j]) if work[VALUE, j] == work[VALUE, j] else np.nan
        work[ADJUSTED, j] = unit * dot(precision[j], work[_STANDARD])
        work[ADJUSTED_PREDICTED, j] = unit * dot(precision[j], work[_PRODUCT])


@inner
def volatility(residuals: Residuals, work: Array, least_memory: float, winsor: float) -> float:
    """Squared, and smoothed over up to four records as far as the signals have memory."""
    energy = memory = 0.0
    for j, signal in enumerate(residuals.signals):
        step = (work[_STANDARD, j] - signal.memory * signal.previous) / signal.step_deviation
        work[_STEPS, j] = 1.0 if math.isnan(work[VALUE, j]) else _cut(step, winsor) ** 2
        energy += work[_STEPS, j] * min(max(2 * (signal.memory - least_memory), 0.0), 1.0)
        memory += signal.memory / len(residuals.signals)
    smoothed = residuals.totals[0].volatility
    return float(smoothed + (energy - smoothed) / (1 + 3 * memory))


@inner
def slow_share(residuals: Residuals, work: Array) -> float:
    """The autocorrelation of the signals, each weighed by its part in the residual."""
    total = slow = 0.0
    for j, signal in enumerate(residuals.signals):
        if not math.isnan(work[VALUE, j]):
            squared = _cut((work[VALUE, j] - work[PREDICTED, j]) * signal.gain, _FURTHEST) ** 2
            total, slow = total + squared, slow + squared * signal.memory
    return slow / total if total else 0.0


@inner
def accumulate(residuals: Residuals, work: Array, winsor: float) -> None:
    """Add the record in `work` to the pending sums. Call it before `follow`."""
    residuals.totals[0].pending += 1
    _add_products(residuals.local, work[VALUE], work[_UNEXPLAINED], winsor)
    _add_products(residuals.overall, work[VALUE], work[_STANDARD], winsor)
    for j, signal in enumerate(residuals.signals):
        standard, sums = _cut(work[_STANDARD, j], winsor), signal.sums
        sums[_LEVEL] += standard
        sums[_STEP] += work[_STEPS, j]
        if not math.isnan(work[VALUE, j]):
            residual = _cut((work[VALUE, j] - work[PREDICTED, j]) * signal.gain, winsor)
            drift = _cut(signal.drift * signal.gain, winsor)
            sums[_RESIDUAL_BY_DRIFT] += residual * drift
            sums[_DRIFT_SQUARED] += drift * drift
            sums[_BY_PREVIOUS] += standard * signal.previous
            sums[_PREVIOUS_SQUARED] += signal.previous * signal.previous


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
    residuals: Residuals, work: Array, smoothed: float, sudden: float, winsor: float
) -> None:
    """Move on past the record in `work`."""
    residuals.totals[0].volatility = smoothed
    for j, signal in enumerate(residuals.signals):
        if math.isnan(work[VALUE, j]):
            continue
        signal.previous = _cut(work[_STANDARD, j], winsor)
        if abs(work[_UNEXPLAINED, j]) < sudden:
            # It grows by small steps, and may fall back to nothing at once.
            reach = _DRIFT_STEP * signal.residual_deviation
            low, high = min(signal.drift - reach, -reach), max(signal.drift + reach, reach)
            residual = min(max(work[VALUE, j] - work[PREDICTED, j], low), high)
            signal.drift += (residual - signal.drift) / _DRIFT_SPAN


@inline
def _cut(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inline
def _multiply(precision: Array, vector: Array, product: Array) -> None:
    for j in range(len(vector)):
        product[j] = dot(precision[j], vector) if len(precision) else vector[j]


@inline
def _fill_gaps(precision: Array, values: Array, vector: Array) -> None:
    """Give missing entries their likeliest values, by Gauss-Seidel, so a gap breaks no relation."""
    for _ in range(_SWEEPS):
        gaps = 0
        for j in range(len(precision)):
            if math.isnan(values[j]):
                vector[j] -= dot(precision[j], vector) / precision[j, j]
                gaps += 1
        if gaps < 2:
            return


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
