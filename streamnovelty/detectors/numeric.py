"""The calls of the two published methods, which take numbers as they are given."""

import abc
import math
from typing import Any, Self

import numpy as np

from streamnovelty.detectors.base import Detector
from streamnovelty.detectors.context import Context, hashable, savable, seconds
from streamnovelty.errors import StateError
from streamnovelty.features.columns import Columns, directions
from streamnovelty.features.tables import as_batch, beside, length
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors.arrays import held_samples
from streamnovelty.neighbors.engine import Engine, Settings
from streamnovelty.neighbors.update import learn_chunk

_COLUMNS_BEFORE_A_SWEEP = 256


class NumericDetector(Detector):
    _uses_labels = False

    def _start(
        self, k: int, warm_up: int, keeps_lists: bool, manhattan: bool, cosine: bool = False
    ) -> None:
        self._context = context = Context(self.window)
        settings = Settings(
            k, keeps_lists, context.limit, context.duration, 0, manhattan, self.index
        )
        self._engine, self._columns, self._cosine = Engine(settings), Columns(), cosine
        self._k, self._learnt, self._out = k, 0, np.zeros(1)
        # Scores are 0 during warm-up. River's filters learn only what scores low, so the erratic
        # scores of a nearly empty window would starve them for good.
        self._warm_up = min(warm_up, context.limit or warm_up)

    def _without_warm_up(self) -> Self:
        """For a fixed training set, which must give scores however small it is."""
        self._warm_up = 1
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Kernels write to `_out`, and joblib may map a pickled array read-only.
        vars(self).update(state, _out=np.zeros(1))

    @property
    def n_samples(self) -> int:
        return len(self._engine)

    def learn_one(self, x: Any, y: Any = None, t: Any = None) -> None:
        """Add a sample: a dict or a 1-D array. The oldest leaves a full window."""
        point = self._columns.packed(x)
        if point is None:
            self._learn([x], None if y is None else [y], [t], None)
            return
        label, clock = 0, 0.0
        if self._context.clock or (y is not None and self._uses_labels):
            (label,), (clock,) = self._codes_and_clocks([y], [t], 1)
        point = _direction(point) if self._cosine else point
        self._engine.learn_one(point, label, clock, learn_chunk, self._k)
        self._learnt += 1

    def score_one(self, x: Any, y: Any = None, t: Any = None) -> float:
        """The sample's novelty against the window as it stands. Higher is more novel."""
        point = self._columns.packed(x)
        if point is None or self._learnt < self._warm_up:
            return float(self._score([x])[0])
        return self._score_packed(_direction(point) if self._cosine else point)

    def learn_many(self, X: Any, y: Any = None, t: Any = None) -> None:
        """Add the rows of a 2-D array, a data frame or a list of dicts, in order."""
        self._learn(as_batch(X), y, t, None)

    def score_many(self, X: Any, y: Any = None, t: Any = None) -> Array:
        """Score each row against the window as it stands."""
        return self._score(as_batch(X))

    def score_learn_many(self, X: Any, y: Any = None, t: Any = None) -> Array:
        """Score, then learn, row by row: the loop's results at batch speed."""
        batch = as_batch(X)
        scores = np.empty(length(batch))
        self._learn(batch, y, t, scores)
        return scores

    @abc.abstractmethod
    def _score_packed(self, point: bytes) -> float: ...

    @abc.abstractmethod
    def _score_points(self, points: Array, scores: Array) -> None: ...

    @abc.abstractmethod
    def _replay(self, points: Array, labels: Array, clocks: Array, scores: Array) -> None: ...

    def _score(self, batch: Any) -> Array:
        points, _ = self._columns.encode(batch)
        scores = np.zeros(len(points))
        if len(points) and self._learnt >= self._warm_up:
            self._score_points(directions(points) if self._cosine else points, scores)
        return scores

    def _learn(self, batch: Any, y: Any, t: Any, scores: Array | None) -> None:
        points, columns = self._columns.encode(batch)
        count = len(points)
        given = beside(y, count, "y"), beside(t, count, "t")
        if count == 0:
            return
        codes, clocks = np.zeros(count, int), np.zeros(count)
        if self._context.clock or (y is not None and self._uses_labels):
            codes[:], clocks[:] = self._codes_and_clocks(*given, count)
        points = directions(points) if self._cosine else points
        if scores is None:
            self._engine.learn_many(points, codes, clocks)
        else:
            self._replay(points, codes, clocks, scores)
            scores[: max(self._warm_up - self._learnt, 0)] = 0
        widened = self._columns.names and columns.width > self._columns.width
        self._columns, self._learnt = columns, self._learnt + count
        if widened and columns.width > _COLUMNS_BEFORE_A_SWEEP:
            self._forget_vanished_features()

    def _codes_and_clocks(
        self, y: list[Any] | None, t: list[Any] | None, count: int
    ) -> tuple[list[int], list[float]]:
        context, engine, labels = self._context, self._engine, y if self._uses_labels else None
        times = list(map(seconds, t)) if t and context.clock else [math.nan] * count
        context.check(labels, times)
        if labels is None:
            return [0] * count, context.clocks(times)
        codes = context.codes(labels, len(engine), lambda: held_samples(engine.window)["label"])
        return codes, context.clocks(times)

    def _forget_vanished_features(self) -> None:
        """Keep memory bounded by the window where keys never stop appearing, as words do."""
        first, names = int(self._cosine), self._columns.names
        live = self._engine.live_columns()[first:]
        kept, spare = np.flatnonzero(live), np.flatnonzero(~live)
        if 2 * len(kept) < len(names):
            spare = spare[: len(kept) // 2 + 1]
            self._engine.keep_columns(np.r_[:first, kept + first, spare + first])
            self._columns = Columns((names[i] for i in kept), len(kept) + len(spare))

    def _own_state(self) -> dict[str, Any]:
        features = [savable(name) for name in self._columns.names]
        return {"features": features, "window": self._engine.to_state(), **self._context.to_state()}

    def _restore(self, state: dict[str, Any]) -> None:
        self._context.restore(state)
        self._engine = Engine(self._engine.settings, state["window"])
        if len(self._engine):
            self._learnt = int(self._engine.header.learnt)
            width = self._engine.width - self._cosine
            self._columns = Columns(map(hashable, state["features"]), width)
            if self._columns.width != width:
                raise StateError("the saved features do not fit the saved window")


def _direction(point: bytes) -> bytes:
    return directions(np.frombuffer(bytearray(point))[None]).tobytes()
