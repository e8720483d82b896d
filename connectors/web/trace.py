"""A stretch of the stream in a bounded number of points. Each keeps its records' extremes."""

from typing import Any

import numpy as np

from streamnovelty.connectors.web.describe import Clock, rounded
from streamnovelty.connectors.web.spool import Chunk
from streamnovelty.kernels.compile import Array


class Trace:
    """Follows `places` among the records of the key with a number, or among all for None."""

    def __init__(self, key: int | None, places: range, points: int, columns: list[int]) -> None:
        self._key, self._places, self._columns = key, places, columns
        self._step = -(-len(places) // points)
        points = -(-len(places) // self._step)
        self._ids = np.full(points, -1)
        self._times: list[Any] = [None] * points
        self._scores = np.full(points, np.nan)
        self._labelled = np.zeros(points, bool)
        self._low, self._high = np.full((2, len(columns), points), np.nan)

    def add(self, chunk: Chunk) -> None:
        places = chunk.start + np.arange(len(chunk.ids)) if self._key is None else chunk.places
        wanted = (places >= self._places.start) & (places < self._places.stop)
        rows = np.flatnonzero(wanted if self._key is None else wanted & (chunk.keys == self._key))
        if not len(rows):
            return
        points, starts = np.unique((places[rows] - self._places.start) // self._step, True)

        def fold(extreme: np.ufunc, kept: Array, values: Array) -> None:
            kept[points] = extreme(kept[points], extreme.reduceat(values[rows], starts))

        for point, row in zip(points.tolist(), rows[starts].tolist(), strict=True):
            if self._ids[point] < 0:
                self._ids[point], self._times[point] = chunk.ids[row], chunk.times[row]
        fold(np.fmax, self._scores, chunk.scores)
        fold(np.logical_or, self._labelled, chunk.labelled)
        for low, high, column in zip(self._low, self._high, self._columns, strict=True):
            if column < chunk.values.shape[1]:
                fold(np.fmin, low, chunk.values[:, column])
                fold(np.fmax, high, chunk.values[:, column])

    def describe(self, names: list[str], clock: Clock) -> dict[str, Any]:
        drawn = [names[column] for column in self._columns]
        return {
            "step": self._step,
            "x": self._ids.tolist(),
            "times": [clock(time) for time in self._times],
            "scores": describe_scores(self._scores),
            "labelled": np.flatnonzero(self._labelled).tolist(),
            "signals": describe_signals(drawn, self._low, self._high),
        }


def describe_scores(scores: Array) -> list[float | None]:
    """Rounded down, so that none seems to have reached a threshold that it did not."""
    return [score if score >= 0 else None for score in (np.floor(scores * 1000) / 1000).tolist()]


def describe_signals(names: list[str], lows: Array, highs: Array) -> list[dict[str, Any]]:
    """Leave out signals that have no value, and `high` where it is no different."""
    return [
        {"name": name, "low": rounded(low)}
        | ({} if np.array_equal(low, high, equal_nan=True) else {"high": rounded(high)})
        for name, low, high in zip(names, lows, highs, strict=True)
        if not np.isnan(low).all()
    ]
