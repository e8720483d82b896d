"""What is learnt of the *signals*, the numeric fields that move in most records.

Levels and deviations are kept in the fields' own units, so a new scale leaves them as they are.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.kernels.compile import Array, record
from streamnovelty.kernels.tables import from_columns, to_columns

# More signals than this are taken to be uncorrelated, as the cost grows with the square.
MOST_CORRELATED = 128
# The least deviation, in units of the scale. Without it, repeated values would leave none.
_FINEST = 0.01
# A smooth signal's neighbours are its own last values, which would leave it next to none.
_FINEST_IF_SMOOTH = 0.2
# Of correlations towards none. It is small, as tight relations are the sharpest sensors.
_SHRINKAGE = 0.001

SIGNAL = record(
    column="i8",
    axis="i8",
    centre="f8",
    gain="f8",
    level="f8",
    deviation="f8",  # about that level
    residual_deviation="f8",
    step_deviation="f8",  # of the standardised value, given the one before
    drift="f8",  # how far it moved, blameless, while nothing was learnt
    last="f8",
    memory="f8",  # the lag-one autocorrelation
    moments=("f8", 4),
    sums=("f8", 4),
)
LEVEL, STEP, BY_PREVIOUS, PREVIOUS_SQUARED = range(4)
TOTALS = record(count="f8", pending="f8", volatility="f8")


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
        signals["centre"] = signals["level"] = signals["last"] = centres
        signals["deviation"] = signals["residual_deviation"] = 1 / gains
        signals["step_deviation"] = 1
        return cls(np.zeros(1, TOTALS), signals, *(Covariance.identity(len(columns)) for _ in "lo"))

    def inherit(self, earlier: "Residuals", new: Array, old: Array) -> None:
        """Signals `new` go on from the signals `old` of an earlier scale. Pending sums are lost."""
        self.totals[:], self.totals["pending"] = earlier.totals, 0
        if len(old):  # One that joins must not change the size of the usual residual.
            usual = np.mean((earlier.signals["residual_deviation"] * earlier.signals["gain"]) ** 2)
            self.signals["residual_deviation"] *= np.sqrt(usual)
        for name in set(SIGNAL.names or ()) - {"column", "axis", "centre", "gain", "sums"}:
            self.signals[name][new] = earlier.signals[name][old]
        for own, other in ((self.local, earlier.local), (self.overall, earlier.overall)):
            if len(own.correlation) and len(other.correlation):
                own.correlation[np.ix_(new, new)] = other.correlation[np.ix_(old, old)]

    def learn(self, memory: float) -> None:
        totals, signals = self.totals[0], self.signals
        if not totals.pending:
            return
        totals.count += totals.pending
        # A young model forgets its first residuals, which came from a nearly empty reference.
        weight = min(1.0, totals.pending / min(totals.count / 2, memory))
        means, moments = signals["sums"] / totals.pending, signals["moments"]
        moments += weight * (means - moments)
        signals["level"] += weight * means[:, LEVEL] * signals["deviation"]
        finest = (_FINEST + _FINEST_IF_SMOOTH * signals["memory"] ** 2) / signals["gain"]
        for name, covariance in (("deviation", self.overall), ("residual_deviation", self.local)):
            grown = signals[name] * covariance.learn(totals.pending, weight)
            signals[name] = np.maximum(grown, finest)
        steps = signals["step_deviation"] * np.sqrt(1 - weight + weight * means[:, STEP])
        signals["step_deviation"] = np.maximum(steps, _FINEST)
        slopes = moments[:, BY_PREVIOUS] / (moments[:, PREVIOUS_SQUARED] + 1e-9)
        signals["memory"] = slopes.clip(0, 1)
        signals["sums"] = totals.pending = 0

    def restart(self) -> None:
        """Forget the latest records."""
        self.totals["volatility"] = self.signals["drift"] = 0
        self.signals["last"] = self.signals["level"]

    def invert(self) -> None:
        """Correlations from few records for their number are shrunk further."""
        scarcity = (len(self.signals) / max(self.totals[0].count, 1)) ** 2
        for covariance in (self.local, self.overall):
            covariance.invert(min(1.0, _SHRINKAGE + scarcity))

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
