"""What `NoveltyDetector` knows as normal, and how that keeps up with the stream.

Everything is paced by the count of records learnt, so batching never changes a result.
"""

from typing import Any

import numpy as np

from streamnovelty.decision.calibration import READY_AFTER, Calibration
from streamnovelty.decision.policy import RECENT
from streamnovelty.decision.recalibration import recalibrated
from streamnovelty.decision.records import Records
from streamnovelty.decision.space import Space
from streamnovelty.decision.verdict import SCRATCH, VERDICT, Judge, verdict_step
from streamnovelty.errors import StateError
from streamnovelty.features.fields import CATEGORY, Fields
from streamnovelty.features.fit import fit_scale, has_moved, with_donors
from streamnovelty.features.sampling import spread_over
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors.engine import Engine, Settings
from streamnovelty.scores.lof import slot_lofs

_EARLY_FITS = (12, 32, 64, 128)
_TICK, _TICKS_PER_FIT = 64, 4
# A run of high scores this long may be a field that has come to life, which needs a scale.
_BURST_BEFORE_A_FIT = 8
_FIT_SAMPLE, _SERIES_FIT_SAMPLE = 1024, 5000
_REBUILT_AT_ONCE = 128
_WORTH_A_CHUNK = 5
_UNDECIDED = np.zeros(1, VERDICT)
_UNDECIDED["lof"], _UNDECIDED["p_value"], _UNDECIDED["nearest"] = 1.0, 1.0, -1


class Reference:
    def __init__(self, settings: Settings, fields: Fields) -> None:
        self.settings, self.fields = settings, fields
        self.records = Records()
        self.space: Space | None = None
        # A new scale takes over once its own window has been filled, a few rows with each record.
        self._successor: Space | None = None
        self._plain, self._classed, self._lone = (Calibration.empty() for _ in range(3))
        self._recent, self._by_class = np.zeros(0), False
        self._judge: Judge | None = None
        self._single = np.zeros(1, VERDICT)

    def __len__(self) -> int:
        return self.records.count - self.first

    @property
    def first(self) -> int:
        """The number of the oldest record in the window."""
        if self.space:
            return self.space.first
        return max(0, self.records.count - (self.settings.limit or self.records.count))

    @property
    def until_upkeep(self) -> int:
        """How many records may be learnt in one call, before `upkeep` must have its turn."""
        count = self.records.count
        if self._successor:
            return 1
        if count < _EARLY_FITS[1]:
            return _EARLY_FITS[count >= _EARLY_FITS[0]] - count
        return _TICK - count % _TICK

    @property
    def nbytes(self) -> int:
        engines = sum(space.engine.nbytes for space in (self.space, self._successor) if space)
        records = len(self) * (10 * self.fields.width + 32) + 200 * len(self.fields.texts)
        return engines + records + min(8 * self.records.count, 96_000) + 200 * len(self.fields)

    def held_labels(self) -> Array:
        return self.records.labels(np.arange(self.first, self.records.count))

    def judge(self, rows: Array) -> Array:
        """Verdicts on raw rows. One row's is overwritten by the next call."""
        space = self.space
        if space is None:
            return undecided(len(rows))
        points, judge = space.scale.apply(rows), self._judge or self._prepare()
        if len(rows) == 1:
            arguments = judge, SCRATCH.arrays, False, self._single
            space.engine.score_one(points.tobytes(), verdict_step, *arguments)
            return self._single
        verdicts = np.zeros(len(rows), VERDICT)
        space.engine.score_many(
            points,
            verdict_step,
            lambda part: (judge, SCRATCH.arrays, False, verdicts[part]),
            settle_all=lambda: slot_lofs(space.engine, False),
        )
        return verdicts

    def learn(self, rows: Array, labels: Any, times: Any, clocks: Any) -> Array:
        """Judge, then learn, at most `until_upkeep` rows."""
        space, records = self.space, self.records
        if space and 1 < len(rows) < _WORTH_A_CHUNK:
            verdicts = np.empty(len(rows), VERDICT)
            for i in range(len(rows)):
                one = slice(i, i + 1)
                verdicts[one] = self.learn(rows[one], labels[one], times[one], clocks[one])
            return verdicts
        if self._judge is None or rows.shape[1] > records.rows.shape[1]:
            self._prepare()
        if len(rows) == 1:
            records.append_one(rows[0], labels[0], times[0], clocks[0])
        else:
            records.append(rows, labels, times, clocks)
        if space is None:
            return undecided(len(rows))
        points, arguments = space.scale.apply(rows), (self._judge, SCRATCH.arrays, True)
        if len(rows) == 1:
            point = points.tobytes()
            space.engine.learn_one(
                point, labels[0], clocks[0], verdict_step, *arguments, self._single
            )
            return self._single
        verdicts = np.zeros(len(rows), VERDICT)
        space.engine.replay(
            points, labels, clocks, verdict_step, lambda at: (*arguments, verdicts[at])
        )
        return verdicts

    def recalibrate(self) -> None:
        """Make the calibrations speak for the whole window, which is to stay as it is."""
        if self.space:
            judge = self._judge or self._prepare()
            self._plain, self._classed, self._lone = recalibrated(self.space, self.records, judge)
            self._judge = None

    def upkeep(self) -> None:
        """Call after each `learn`, once its verdicts have been explained."""
        count = self.records.count
        if count % _TICK == 0 or count in _EARLY_FITS:
            self._judge = None
            self._by_class = self._classed.tail[0].seen >= READY_AFTER and self._has_classes()
            due = count in _EARLY_FITS or count % (_TICK * _TICKS_PER_FIT) == 0
            in_a_burst = self._plain.tail[0].burst >= _BURST_BEFORE_A_FIT
            if (due or in_a_burst) and not self._successor:
                self._refit()
        if self._successor:
            self._rebuild(self._successor)

    def _prepare(self) -> Judge:
        """Make room for the records up to the next tick."""
        count = self.records.count
        coming = _TICK - count % _TICK if self.space else _EARLY_FITS[0] - count
        self.records.make_room(self.first, coming, self.fields.width, self.settings.limit)
        if self.space:
            self._plain, self._classed, self._lone = (
                each.with_room(coming) for each in (self._plain, self._classed, self._lone)
            )
            if len(self._recent) == 0:
                self._recent = np.zeros(RECENT)
        offset = self.space.offset if self.space else 0
        series = self.fields.derived > 0
        histories = self._plain, self._classed, self._lone, self._recent
        self._judge = Judge(*histories, self.records.notes, offset, bool(self._by_class), series)
        return self._judge

    def _has_classes(self) -> bool:
        labels = self.records.labels(spread_over(self.first, self.records.count, _FIT_SAMPLE))
        return bool(((labels > 0) & (labels < labels.max())).any())

    def _refit(self) -> None:
        most = _SERIES_FIT_SAMPLE if self.fields.derived else _FIT_SAMPLE
        rows, _ = self.records.take(spread_over(self.first, self.records.count, most))
        scale = fit_scale(self.fields, rows)
        if self.space:
            self._forget_vanished()
        if self.space is None or has_moved(self.space.scale, scale):
            self._successor = Space(scale, Engine(self.settings), self.first)
        if self.space:
            self.space.scale = with_donors(self.space.scale, rows)

    def _rebuild(self, successor: Space) -> None:
        if successor.stop < self.first:  # A gap in time has emptied the window under it.
            self._successor = successor = Space(successor.scale, Engine(self.settings), self.first)
        # Each row costs more in a larger window, so fewer are moved at a time.
        pace = (
            _REBUILT_AT_ONCE
            if len(self) <= _REBUILT_AT_ONCE
            else max(8, 64_000 // max(len(self), 1000))
        )
        successor.catch_up(self.records, pace)
        if successor.stop == self.records.count:
            self.space, self._successor, self._judge = successor, None, None
            self.fields.usual = successor.scale.usual.tobytes()

    def _forget_vanished(self) -> None:
        """Free the fields and texts that no record in the window has."""
        fields = self.fields
        unusual = [field for field in fields if not fields.is_usual(field)]
        rows = self.records.rows
        at = np.arange(self.first, self.records.count) % len(rows)
        fields.drop([field for field in unusual if np.isnan(rows[at, field.columns]).all()])
        if len(fields.texts) > len(self):
            codes = np.unique([rows[at, f.start] for f in fields if f.kind == CATEGORY]).tolist()
            fields.texts = {int(code): fields.texts[code] for code in codes if code in fields.texts}

    def to_state(self) -> dict[str, Any]:
        seen = int(self._plain.tail[0].seen)
        return {
            "records": self.records.to_state(self.first, self.fields.width),
            "space": self.space and self.space.to_state(),
            "successor": self._successor and self._successor.to_state(),
            "plain": self._plain.to_state(),
            "classed": self._classed.to_state(),
            "lone": self._lone.to_state(),
            "recent": self._recent[:seen].copy(),
            "by_class": bool(self._by_class),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.records, self._by_class = Records.from_state(state["records"]), bool(state["by_class"])
        self.space, self._successor = (
            state[name] and Space.from_state(state[name], self.settings, self.fields.width)
            for name in ("space", "successor")
        )
        self._plain, self._classed, self._lone = (
            Calibration.from_state(state[name]) for name in ("plain", "classed", "lone")
        )
        if self.space:
            self.fields.usual = self.space.scale.usual.tobytes()
            self._recent = np.pad(np.asarray(state["recent"], float), (0, RECENT))[:RECENT].copy()
        records, successor = self.records, self._successor
        if not (
            (self.space.stop == records.count if self.space else records.count < _EARLY_FITS[0])
            and records.first <= self.first
            and (successor is None or (self.space and successor.stop < records.count))
            and self._recent.ndim == 1
        ):
            raise StateError("the saved window and records do not fit together")


def undecided(count: int) -> Array:
    return _UNDECIDED.repeat(count)
