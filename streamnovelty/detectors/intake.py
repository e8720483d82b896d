"""How records reach `NoveltyDetector`'s reference: encoded, timed, labelled and cut into parts."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.decision.reference import Reference, undecided
from streamnovelty.decision.verdict import LOF_NEIGHBORS
from streamnovelty.detectors.context import Context, hashable, savable, seconds
from streamnovelty.errors import RecordError, StateError
from streamnovelty.features.encoder import Encoder
from streamnovelty.features.fields import KINDS, MOST_COLUMNS, Field, Fields
from streamnovelty.features.history import DERIVED, History
from streamnovelty.features.tables import Table, beside, cut, length
from streamnovelty.kernels.compile import Array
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
    def __init__(self, context: Context, index: str, timeseries: bool) -> None:
        self.context, self.frozen = context, False
        window = context.limit, context.duration, _LEAST_KEPT
        settings = Settings(LOF_NEIGHBORS, True, *window, index=index)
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
                self._history.fill(rows, [seconds(time)], False)
            return self.reference.judge(rows)
        finally:
            self._fields.roll_back(known)

    def learn_one(self, sample: Any, label: Any, time: Any) -> None:
        labels, times = None if label is None else [label], [seconds(time)]
        if self.frozen:
            for _ in self.parts([sample], labels, times, True):
                pass
            return
        self.context.check(labels, times)
        if (rows := self._encode_one(sample, True)) is not None:
            self._learn(rows, labels, times)
            self._upkeep()

    def parts(self, batch: Table | Sequence[Any], y: Any, t: Any, learn: bool) -> Iterator[Part]:
        """Judge a batch and perhaps learn it. A part can be explained until the next is drawn."""
        count, fields, reference = length(batch), self._fields, self.reference
        labels, given = beside(y, count, "y"), beside(t, count, "t")
        times = list(map(seconds, given)) if given else [math.nan] * count
        advance, learn, start = learn, learn and not self.frozen, 0
        if learn:
            self.context.check(labels, times)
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
                    self._follow_fields()
            if problem:
                raise RecordError(problem, start + len(rows))
            start += len(rows)

    def _learn(self, rows: Array, labels: list[Any] | None, times: list[float]) -> Array:
        context, reference = self.context, self.reference
        codes = context.codes(labels, len(reference), reference.held_labels) if labels else None
        if self._history:
            self._history.fill(rows, times, True)
        return reference.learn(rows, codes or [0] * len(rows), times, context.clocks(times))

    def _upkeep(self) -> None:
        self.reference.upkeep()
        self._follow_fields()

    def _follow_fields(self) -> None:
        """Forget a dropped field's history now, before its columns can be taken again."""
        if self._history:
            self._history.follow_fields()

    def _encode_one(self, sample: Any, learn: bool) -> Array | None:
        rows, problem = self._encoder.encode((sample,), learn)
        if problem:
            raise RecordError(problem)
        return None if self._blanks(rows) else rows

    def _blanks(self, rows: Array) -> list[int]:
        """The rows with no value at all. They are neither judged nor learnt."""
        if not math.isnan(rows.item(0) if len(rows) == 1 else sum(rows[:, 0].tolist())):
            return []
        blanks: list[int] = np.flatnonzero(np.isnan(rows).all(axis=1)).tolist()
        return blanks

    def _runs(self, rows: Array) -> list[tuple[int, int, bool]]:
        """Each blank row by itself and the stretches between, as (first, stop, is blank)."""
        runs, first = [], 0
        for blank in self._blanks(rows):
            if first < blank:
                runs.append((first, blank, False))
            runs.append((blank, blank + 1, True))
            first = blank + 1
        if first < len(rows):
            runs.append((first, len(rows), False))
        return runs

    def __reduce__(self) -> tuple[Any, ...]:
        """Kernels need arrays of their own, which a memory-mapped pickle would not give them."""
        made = self.context, self.reference.settings.index, self._history is not None
        return Intake, made, self.to_state(lambda name: name)

    def to_state(self, checked: Callable[[Any], Any] = savable) -> dict[str, Any]:
        return {
            "frozen": self.frozen,
            "fields": [[checked(field.name), *field[1:]] for field in self._fields],
            "order": list(map(checked, self._fields.order)),
            "texts": self._fields.texts.copy(),
            "history": self._history and self._history.to_state(),
            **self.reference.to_state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.frozen = bool(state["frozen"])
        saved = [Field(hashable(name), *rest) for name, *rest in state["fields"]]
        if not all(
            f.kind in KINDS and 0 <= f.start < f.start + f.length <= MOST_COLUMNS for f in saved
        ):
            raise StateError("the saved fields are inconsistent")
        self._begin(self.reference.settings, Fields(self._fields.derived, saved))
        self._fields.texts = dict(state["texts"])
        self._fields.order = list(map(hashable, state["order"]))
        self.reference.restore(state)
        if self._history:
            self._history.restore(state["history"])

    __setstate__ = restore
