"""How records reach `NoveltyDetector`'s reference: encoded, timed, labelled and cut into parts."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.decision.reference import Reference, undecided
from streamnovelty.decision.verdict import LOF_NEIGHBORS
from streamnovelty.detectors.base import hashable, savable
from streamnovelty.errors import RecordError, StateError
from streamnovelty.features.encoder import Encoder
from streamnovelty.features.fields import KINDS, MOST_COLUMNS, Field, Fields
from streamnovelty.features.history import DERIVED, History
from streamnovelty.features.labels import Labels
from streamnovelty.features.tables import Table, beside, cut, is_present, length
from streamnovelty.features.times import to_seconds
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors.clock import Clock
from streamnovelty.neighbors.engine import Settings

# A time window keeps this many records through any gap, so that a pause is no new warm-up.
_LEAST_KEPT = 128
_ROWS_SCORED_TOGETHER = 8192


class Part(NamedTuple):
    """Consecutive records and their verdicts. The first is, or would be, record `number`."""

    samples: Sequence[Any]
    rows: Array
    verdicts: Array
    number: int
    learnt: bool


class Intake:
    def __init__(
        self, limit: int | None, clock: Clock | None, labels: Labels, index: str, timeseries: bool
    ) -> None:
        self._clock, self._labels, self.frozen = clock, labels, False
        duration = clock.duration if clock else None
        settings = Settings(LOF_NEIGHBORS, True, limit, duration, _LEAST_KEPT, index=index)
        self._begin(settings, Fields(DERIVED if timeseries else 0))

    def _begin(self, settings: Settings, fields: Fields) -> None:
        self._fields, self._encoder = fields, Encoder(fields)
        self._history = History(fields) if fields.derived else None
        self.reference = Reference(settings, fields)

    @property
    def nbytes(self) -> int:
        return self.reference.nbytes + (self._history.nbytes if self._history else 0)

    def judge_one(self, sample: Any, time: Any) -> Array:
        known = len(self._fields)
        try:
            rows = self._encode_one(sample, False)
            if rows is None:
                return undecided(1)
            if self._history:
                self._history.fill(rows, [_seconds(time)], False)
            return self.reference.judge(rows)
        finally:
            self._fields.roll_back(known)

    def learn_one(self, sample: Any, label: Any, time: Any) -> None:
        labels, times = None if label is None else [label], [_seconds(time)]
        if self.frozen:
            for _ in self.parts([sample], labels, times, True):
                pass
            return
        self._require_time(times[0])
        if (rows := self._encode_one(sample, True)) is not None:
            self._learn(rows, labels, times)
            self._upkeep()

    def parts(self, batch: Table | Sequence[Any], y: Any, t: Any, learn: bool) -> Iterator[Part]:
        """Judge a batch and perhaps learn it. A part can be explained until the next is drawn."""
        count, fields, reference = length(batch), self._fields, self.reference
        labels, given = beside(y, count, "y"), beside(t, count, "t")
        times = list(map(_seconds, given)) if given else [math.nan] * count
        advance, learn, start = learn, learn and not self.frozen, 0
        if learn and count:
            self._require_time(times[0])
        while start < count:
            stop = start + (reference.until_upkeep if learn else _ROWS_SCORED_TOGETHER)
            block, known = cut(batch, start, stop), len(fields)
            rows, problem = self._encoder.encode(block, learn)
            samples = () if isinstance(block, Table) else block
            try:
                for first, last, blank in self._runs(rows):
                    at, number = slice(start + first, start + last), reference.records.count
                    run = rows[first:last]
                    if blank:
                        verdicts = undecided(len(run))
                    elif learn:
                        verdicts = self._learn(run, labels and labels[at], times[at])
                    else:
                        if self._history:
                            self._history.fill(run, times[at], advance)
                        verdicts = reference.judge(run)
                    yield Part(samples[first:last], run, verdicts, number, learn)
                    if learn and not blank:
                        self._upkeep()
            finally:
                if not learn:
                    fields.roll_back(known)
            if problem:
                raise RecordError(problem, start + len(rows))
            start = stop

    def _learn(self, rows: Array, labels: list[Any] | None, times: list[float]) -> Array:
        codes, clocks = [0] * len(rows), [0.0] * len(rows)
        if labels:
            self._labels.prune(len(self.reference), self.reference.held_labels)
            codes = list(map(self._labels.code, labels))
        if self._clock:
            clocks = [self._clock.advance(time if time == time else None) for time in times]
        if self._history:
            self._history.fill(rows, times, True)
        return self.reference.learn(rows, codes, times, clocks)

    def _upkeep(self) -> None:
        self.reference.upkeep()
        if self._history:
            self._history.follow_fields()

    def _encode_one(self, sample: Any, learn: bool) -> Array | None:
        rows, problem = self._encoder.encode((sample,), learn)
        if problem:
            raise RecordError(problem)
        return None if self._blanks(rows) else rows

    def _require_time(self, time: float) -> None:
        if self._clock and self._clock.newest is None and math.isnan(time):
            raise RecordError("a window given as a duration needs each record's time: pass t=")

    def _blanks(self, rows: Array) -> list[int]:
        """The rows with no value at all. They are neither judged nor learnt."""
        if not math.isnan(rows.item(0) if len(rows) == 1 else sum(rows[:, 0].tolist())):
            return []
        blanks: list[int] = np.flatnonzero(np.isnan(rows).all(axis=1)).tolist()
        return blanks

    def _runs(self, rows: Array) -> list[tuple[int, int, bool]]:
        runs, first = [], 0
        for blank in self._blanks(rows):
            runs += [(first, blank, False)] * (first < blank) + [(blank, blank + 1, True)]
            first = blank + 1
        return runs + [(first, len(rows), False)] * (first < len(rows))

    def __reduce__(self) -> tuple[Any, ...]:
        """Kernels need arrays of their own, which a memory-mapped pickle would not give them."""
        made = (
            self.reference.settings.limit,
            self._clock,
            self._labels,
            self.reference.settings.index,
        )
        return Intake, (*made, self._history is not None), self.to_state(lambda name: name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.restore(state, self._clock, self._labels)

    def to_state(self, checked: Callable[[Any], Any] = savable) -> dict[str, Any]:
        return {
            "frozen": self.frozen,
            "fields": [[checked(field.name), *field[1:]] for field in self._fields],
            "texts": self._fields.texts.copy(),
            "history": self._history and self._history.to_state(),
            **self.reference.to_state(),
        }

    def restore(self, state: dict[str, Any], clock: Clock | None, labels: Labels) -> None:
        self._clock, self._labels, self.frozen = clock, labels, bool(state["frozen"])
        saved = [Field(hashable(name), *rest) for name, *rest in state["fields"]]
        if not all(
            f.kind in KINDS and 0 <= f.start < f.start + f.length <= MOST_COLUMNS for f in saved
        ):
            raise StateError("the saved fields are inconsistent")
        self._begin(self.reference.settings, Fields(self._fields.derived, saved))
        self._fields.texts = dict(state["texts"])
        self.reference.restore(state)
        if self._history:
            self._history.restore(state["history"])


def _seconds(time: Any) -> float:
    """NaN if the record has no time."""
    return to_seconds(time) if is_present(time) else math.nan
