"""What a model has learnt about its ordinary records' scores, residuals and averages."""

from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.features.fields import VECTOR, Fields
from streamnovelty.features.scale import AXIS, Scale
from streamnovelty.kernels.compile import Array
from streamnovelty.kernels.tables import from_columns, to_columns
from streamnovelty.novelty.calibration import Calibration
from streamnovelty.novelty.charts import CHART, new_charts
from streamnovelty.novelty.members import MEMBERS
from streamnovelty.novelty.parameters import Parameters
from streamnovelty.scores.signals import Residuals

# Raw scores run high while the reference is nearly empty, so the first ones are dropped.
_SHARE_KEPT, _FEWEST_SCORES, _MOST_SCORES = 0.85, 48, 6000
_EMBEDDING, _OF_ONE_SCALE = 256, 100


class Statistics:
    def __init__(self, parameters: Parameters) -> None:
        self._p = parameters
        self._history = self._fresh = np.zeros((MEMBERS, 0), np.float32)
        self.scored = 0
        self.calibration = Calibration.fit(self._history, False)
        self.residuals, self.charts = _start(np.zeros(0, AXIS), np.zeros(0, int))

    @property
    def nbytes(self) -> int:
        arrays = self.charts, self.residuals.signals, *self.residuals.local, *self.residuals.overall
        return 2 * self._history.nbytes + sum(array.nbytes for array in arrays)

    def follow_scale(self, scale: Scale, fields: Fields) -> None:
        """Signals that the scale before had keep what was learnt of them."""
        vectors = [c for field in fields if field.kind == VECTOR for c in fields.compared(field)]
        axes = scale.axes
        moving = (axes["gain"] > 0) & (axes["jump"] == 0) & ~np.isin(axes["source"], vectors)
        # Many columns of one scale are an embedding too, whose single columns mean nothing.
        gains, counts = np.unique(axes["gain"][moving], return_counts=True)
        for shared in gains[counts >= _EMBEDDING]:
            moving &= (axes["gain"] < shared / _OF_ONE_SCALE) | (
                axes["gain"] > shared * _OF_ONE_SCALE
            )
        residuals, charts = _start(axes[moving], 1 + np.flatnonzero(moving))
        now, before = residuals.signals["column"], self.residuals.signals["column"]
        _, new, old = np.intersect1d(now, before, return_indices=True)
        residuals.inherit(self.residuals, new, old)
        residuals.invert()
        for kind in range(3):
            if kind * len(now) < len(charts) and kind * len(before) < len(self.charts):
                charts[kind * len(now) + new] = self.charts[kind * len(before) + old]
        self.residuals, self.charts = residuals, charts

    def centre_on(self, rows: Array) -> None:
        """Start each signal from its level and spread in `rows`, and not from the scale's."""
        signals = self.residuals.signals
        for j, column in enumerate(signals["column"].tolist()):
            if len(values := rows[~np.isnan(rows[:, column]), column]):
                level = signals["level"][j] = signals["last"][j] = np.median(values)
                deviation = np.abs(values - level).mean() or signals["deviation"][j]
                self.charts["level"][j] = level
                signals["deviation"][j] = self.charts["deviation"][j] = deviation

    def observe(self, raw: Array) -> None:
        """`raw` has a row for each record. It counts from the next `refresh` on."""
        self._fresh = np.concatenate([self._fresh, raw.T], axis=1)

    @property
    def is_stale(self) -> bool:
        """A refresh takes time, and a few records change little in a long history."""
        return self._fresh.shape[1] > min(self.scored // 16, self._p.memory // 8)

    def refresh(self, has_classes: bool) -> None:
        self.scored += self._fresh.shape[1]
        kept = max(_SHARE_KEPT * self.scored, _FEWEST_SCORES)
        history = np.concatenate([self._history, self._fresh], axis=1)
        self._history = history[:, -int(min(kept, _MOST_SCORES)) :].copy()
        self._fresh = self._fresh[:, :0]
        self.calibration = Calibration.fit(self._history, has_classes)
        self.residuals.learn(self._p.memory)
        self.residuals.invert()

    def to_state(self) -> dict[str, Any]:
        return {
            "history": self._history.copy(),
            "fresh": self._fresh.copy(),
            "scored": self.scored,
            "by_class": self.calibration.by_class,
            "residuals": self.residuals.to_state(),
            "charts": to_columns(self.charts),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Call `follow_scale` first."""
        self._history, self._fresh = scores = [
            np.array(state[name], np.float32, order="C") for name in ("history", "fresh")
        ]
        self.scored = max(int(state["scored"]), 0)
        self.charts[:] = from_columns(state["charts"], CHART)
        if not (
            all(each.ndim == 2 and len(each) == MEMBERS for each in scores)
            and (self.charts["deviation"] > 0).all()
            and (self.charts["freedom"] > 0).all()
        ):
            raise StateError("the saved statistics are inconsistent")
        self.calibration = Calibration.fit(self._history, bool(state["by_class"]))
        self.residuals.restore(state["residuals"])


def _start(axes: Array, coordinates: Array) -> tuple[Residuals, Array]:
    residuals = Residuals.start(axes["source"], coordinates, axes["centre"], axes["gain"])
    adjusted = len(residuals.overall.precision) * (len(axes) > 1)
    units = 1 / axes["gain"]
    levels = np.r_[axes["centre"], np.sqrt(units), np.zeros(adjusted)]
    return residuals, new_charts(levels, np.r_[units, np.sqrt(units), np.ones(adjusted)])
