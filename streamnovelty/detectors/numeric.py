"""The calls of the two published methods, which take numbers as they are given."""

import abc
import copy
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from streamnovelty.detectors.base import Detector
from streamnovelty.detectors.context import Context, hashable, seconds
from streamnovelty.detectors.guard import changes, reads
from streamnovelty.errors import InputError, StateError
from streamnovelty.features.columns import Columns, directions
from streamnovelty.features.labels import Labels
from streamnovelty.features.tables import as_batch, beside, length
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors.arrays import held_samples
from streamnovelty.neighbors.clock import Clock
from streamnovelty.neighbors.engine import Engine, Settings
from streamnovelty.neighbors.update import learn_chunk

_COLUMNS_BEFORE_A_SWEEP = 256


class NumericDetector(Detector):
    """A kernel admits a sample in one step, so the window always knows what has been learnt.

    All else can be mended from it, given `_next_columns` and `_timing`, which are set beforehand.
    """

    _uses_labels = False
    _working_parts: ClassVar[tuple[str, ...]] = (
        "_context", "_engine", "_columns", "_next_columns", "_timing", "_out"
    )  # fmt: skip

    def _start(
        self, k: int, warm_up: int, keeps_lists: bool, manhattan: bool, cosine: bool = False
    ) -> None:
        context = Context(self.window)
        self._settings = Settings(
            k, keeps_lists, context.limit, context.duration, 0, manhattan, self.index
        )
        self._k, self._cosine = k, cosine
        self._take(context, Engine(self._settings), Columns())
        # Scores are 0 during warm-up. River's filters learn only what scores low, so the erratic
        # scores of a nearly empty window would starve them for good.
        self._warm_up = min(warm_up, context.limit or warm_up)

    def _without_warm_up(self) -> Self:
        """For a fixed training set, which must give scores however small it is."""
        self._warm_up = 1
        return self

    def _take(self, context: Context, engine: Engine, columns: Columns) -> None:
        if not len(engine):
            engine, columns = Engine(self._settings), Columns()
        self._context, self._engine, self._out = context, engine, np.zeros(1)
        self._columns = self._next_columns = columns
        self._learnt = int(engine.header.learnt)
        # The count of samples and the clock before the latest ones, and their times.
        self._timing: tuple[int, Clock, list[float]] | None = None

    @property
    @reads
    def n_samples(self) -> int:
        return len(self._engine)

    @changes
    def learn_one(self, x: Any, y: Any = None, t: Any = None) -> None:
        """Add a sample: a dict or a 1-D array. The oldest leaves a full window."""
        point = self._columns.packed(x)
        if point is None:
            self._learn_batch([x], None if y is None else [y], [t], None)
            return
        label, clock = 0, 0.0
        if self._context.clock or (y is not None and self._uses_labels):
            (label,), (clock,) = self._codes_and_clocks([y], [t], 1)
        point = _direction(point) if self._cosine else point
        self._engine.learn_one(point, label, clock, learn_chunk, self._k)
        self._learnt += 1

    @reads
    def score_one(self, x: Any, y: Any = None, t: Any = None) -> float:
        """The sample's novelty against the window as it stands. Higher is more novel."""
        point = self._columns.packed(x)
        if point is None or self._learnt < self._warm_up:
            return float(self._score_batch([x])[0])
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

    def _score_batch(self, batch: Any) -> Array:
        points, _ = self._columns.encode(batch)
        scores = np.zeros(len(points))
        if len(points) and self._learnt >= self._warm_up:
            self._score_points(directions(points) if self._cosine else points, scores)
        return scores

    def _learn_batch(self, batch: Any, y: Any, t: Any, scores: Array | None) -> None:
        points, columns = self._columns.encode(batch)
        count = len(points)
        given = beside(y, count, "y"), beside(t, count, "t")
        if count == 0:
            return
        codes, clocks = np.zeros(count, int), np.zeros(count)
        if self._context.clock or (y is not None and self._uses_labels):
            codes[:], clocks[:] = self._codes_and_clocks(*given, count)
        points = directions(points) if self._cosine else points
        self._next_columns = columns
        if scores is None:
            self._engine.learn_many(points, codes, clocks)
        else:
            try:
                self._replay(points, codes, clocks, scores)
            except InputError:  # The user's kernel or model has failed on some row.
                self._mend()
                raise
            scores[: max(self._warm_up - self._learnt, 0)] = 0
        widened = self._columns.names and columns.width > self._columns.width
        self._columns, self._learnt, self._timing = columns, self._learnt + count, None
        if widened and columns.width > _COLUMNS_BEFORE_A_SWEEP:
            self._forget_vanished_features()

    # The batch is made outside the guard, since a generator may call the detector itself.
    _score, _learn = reads(_score_batch), changes(_learn_batch)

    def _codes_and_clocks(
        self, y: list[Any] | None, t: list[Any] | None, count: int
    ) -> tuple[list[int], list[float]]:
        context, engine, labels = self._context, self._engine, y if self._uses_labels else None
        times = list(map(seconds, t)) if t and context.clock else [math.nan] * count
        context.check(labels, times)
        if context.clock:
            self._timing = self._learnt, copy.copy(context.clock), times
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
            self._next_columns = Columns((names[i] for i in kept), len(kept) + len(spare))
            self._engine.keep_columns(np.r_[:first, kept + first, spare + first])
            self._columns = self._next_columns

    def _mend(self) -> None:
        engine, context = self._engine.salvaged(), copy.copy(self._context)
        context.labels = Labels(context.labels.names.items())
        if self._timing:
            learnt, clock, times = self._timing
            context.clock = copy.copy(clock)
            context.clocks(times[: engine.header.learnt - learnt])
        has_moved_on = engine.width - self._cosine == self._next_columns.width
        self._take(context, engine, self._next_columns if has_moved_on else self._columns)

    def _own_state(self, checked: Callable[[Any], Any]) -> dict[str, Any]:
        features, window = list(map(checked, self._columns.names)), self._engine.to_state()
        return {"features": features, "window": window, **self._context.to_state(checked)}

    def _restore(self, state: dict[str, Any]) -> None:
        context, engine = Context(self.window), Engine(self._settings, state["window"])
        context.restore(state)
        width = engine.width - self._cosine
        columns = Columns(map(hashable, state["features"]), width)
        if len(engine) and columns.width != width:
            raise StateError("the saved features do not fit the saved window")
        self._take(context, engine, columns)


def _direction(point: bytes) -> bytes:
    return directions(np.frombuffer(bytearray(point))[None]).tobytes()
