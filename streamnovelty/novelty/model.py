"""One stream's model: it runs the step over raw rows, and reviews the quarantine between calls.

Everything is paced by the count of records learnt, so batching never changes a result.
"""

import math
from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.features.fields import Fields
from streamnovelty.kernels.compile import Array
from streamnovelty.kernels.tables import from_columns, to_columns
from streamnovelty.neighbors.engine import Settings
from streamnovelty.novelty import alarm
from streamnovelty.novelty.admission import Admission
from streamnovelty.novelty.charts import longest_wait
from streamnovelty.novelty.members import GEOMETRY, WORKSPACE
from streamnovelty.novelty.parameters import REVIEW_EVERY, WARM_UP, Parameters
from streamnovelty.novelty.quarantine import ENTRY, Quarantine
from streamnovelty.novelty.records import saved_rows, widened
from streamnovelty.novelty.reference import Reference
from streamnovelty.novelty.state import (
    ARRIVAL,
    EPISODE,
    INCIDENT,
    LEARN,
    PEEK,
    PROGRESS,
    TRUST,
    Batch,
    State,
    as_arrivals,
    undecided,
)
from streamnovelty.novelty.statistics import Statistics
from streamnovelty.novelty.step import step
from streamnovelty.scores.lof import slot_lofs
from streamnovelty.scores.residual import WORK_ROWS

# What stands for a window that is no count, and the least room for suspects.
USUAL_WINDOW = 1000
_FIRST_REVIEW, _PATIENCE = 8, 4
# The scale is fitted again after so many admissions, or once the reference has doubled.
_REFIT_AFTER = 256
_MOST_RELEARNT = 512


class Model:
    """`adapt_after` is in records and in seconds, and a pattern needs to reach only one."""

    def __init__(self, settings: Settings, fields: Fields, parameters: Parameters) -> None:
        self.fields, self._p = fields, parameters
        self.window = settings.limit or USUAL_WINDOW
        self._mature_size = min(self.window, USUAL_WINDOW)
        self._keeps_all = not (settings.limit or settings.duration)
        self.reference = Reference(settings, fields, parameters.rare_share)
        self.statistics, self._admission = Statistics(parameters), Admission(parameters)
        self.quarantine = Quarantine.holding(np.zeros(0, ENTRY), np.zeros((0, 1)), np.zeros((0, 1)))
        self._progress, self._alarms = np.zeros(1, PROGRESS), np.zeros(2, alarm.ALARM)
        self._progress["time"] = np.nan
        self._budget, self._adapt_after = alarm.budget(None), (float(self.window), math.inf)
        self.seen = self._fitted_at = 0
        self._every = _FIRST_REVIEW
        self._state: State | None = None
        self._row = self._point = b""  # the latest single record, raw and scaled

    def __len__(self) -> int:
        return len(self.reference) + int(self.quarantine.size.item())

    @property
    def until_review(self) -> int:
        """How many records may be learnt in one call, before `review` must have its turn."""
        return self._every - self.seen % self._every

    @property
    def nbytes(self) -> int:
        waiting = (self.quarantine.size.item() + self.until_review) * 24 * self.fields.width
        return int(self.reference.nbytes + self.statistics.nbytes + waiting)

    @property
    def in_episode(self) -> bool:
        return bool(self._alarms["open"][EPISODE])

    @property
    def _reviewed(self) -> int:
        """The count of records at the last review, which no batching changes."""
        return int(self._progress[0].seen) // self._every * self._every

    @property
    def _wait(self) -> float:
        """As long as the stream since the reference matured, so that all of that is compared."""
        since_mature = max(self._reviewed - self._mature_size, self._reviewed / 4)
        return float(max(min(self._p.wait, len(self.reference), since_mature), 1))

    def configure(self, budget: tuple[float, float], adapt_after: tuple[float, float]) -> None:
        self._budget, self._adapt_after, self._state = budget, adapt_after, None

    def judge(self, rows: Array, times: Any, clocks: Any, labels: Any, mode: int) -> Batch:
        """Learn at most `until_review` rows. One row's batch is overwritten by the next call."""
        count, seen = len(rows), self.seen
        if mode >= LEARN:
            self.seen += count
            mode = TRUST if self._adapt_after[0] == 0 else mode
        if self.reference.space is None:
            batch = self._batch(rows, as_arrivals(times, clocks, labels, seen + np.arange(count)))
            if mode >= LEARN:
                self._admit_first(rows, batch.arrivals)
            return batch
        room = self.quarantine.rows.shape[1]
        if self._state is None or (mode >= LEARN and rows.shape[1] > room):
            # Columns that scoring has borrowed would stay until the next review, if there is one.
            self._prepare(count, rows.shape[1] if mode >= LEARN else room)
        if count > 1:
            arrivals = as_arrivals(times, clocks, labels, seen + np.arange(count))
            return self._run(self._batch(rows, arrivals), mode)
        self._single.arrivals[0] = times[0], clocks[0], labels[0], seen
        return self._run(Batch(rows, *self._single[1:]), mode)

    def review(self, fields_changed: bool) -> None:
        """Call once `until_review` records have been learnt, and their verdicts explained."""
        self._review_quarantine(self._settled(), self._wait)
        pattern = int(self._progress["pattern"][0])
        records, seconds = self._admission.lasted(pattern)
        most_records, most_seconds = self._adapt_after
        if most_records == math.inf > most_seconds and not self._progress[0].interval > 0:
            most_records = self.window
        if self.in_episode and records and (records >= most_records or seconds >= most_seconds):
            self.adopt(self.quarantine.held()[0]["pattern"] == pattern)
        self._follow_reference(fields_changed)
        self._every = min(max(1 << self.seen.bit_length() >> 3, _FIRST_REVIEW), REVIEW_EVERY)
        # A full reference takes few records, and waiting for more saves time.
        if self.reference.room == 0 and self.seen > USUAL_WINDOW and not self.in_episode:
            self._every *= _PATIENCE

    def settle(self) -> None:
        """Review now, as no more records will come. A window of all adopts its suspects too."""
        self._review_quarantine(self.quarantine.size.item(), 0)
        self._follow_reference(False)
        if self._keeps_all and self.quarantine.size.item():
            self.adopt(np.ones(self.quarantine.size.item(), bool))
        elif self._keeps_all:
            self.forget_evidence()

    def adopt(self, members: Array) -> None:
        """Make these entries of the quarantine normal, and close the incident that they are.

        Every second one joins the reference. The latest of the others are then judged again and
        learnt, which shows the statistics what the new normal's scores and residuals are like.
        """
        entries, rows = (array[members] for array in self.quarantine.held()[:2])
        self.quarantine.keep(~members)
        self._admission.forget(entries["pattern"])
        is_relearnt = np.arange(len(entries)) % 2 == 1
        is_relearnt[: -2 * _MOST_RELEARNT] = False
        entries["trust"], reports = 1, self._alarms[INCIDENT].open
        self.reference.admit(rows[~is_relearnt], entries[~is_relearnt], self.seen)
        self._follow_reference(True)
        while self.reference.is_rescaling:
            self._follow_reference(False)
        # A change that has displaced all else starts the statistics afresh, unless all is kept.
        numbers = entries["number"][-2 * WARM_UP :]
        is_lasting = len(numbers) == 2 * WARM_UP and numbers[0] > self.seen - 3 * WARM_UP
        if is_lasting and self.reference.space and not self._keeps_all:
            self.statistics = Statistics(self._p)
            self.statistics.follow_scale(self.reference.space.scale, self.fields)
            self.statistics.centre_on(rows[is_relearnt])
        self.relearn(rows[is_relearnt], entries[is_relearnt])
        self.forget_evidence()
        self._progress["adapted"] = reports

    def relearn(self, rows: Array, notes: Array) -> None:
        """Learn records that have had their place in the stream, without doubting them."""
        pace, done = self._progress[["time", "interval", "intervals"]].copy(), 0
        arrivals = as_arrivals(*(notes[name] for name in ("time", "clock", "label", "number")))
        while done < len(rows):
            young = self.statistics.scored < WARM_UP
            part = slice(done, done := done + (_FIRST_REVIEW if young else REVIEW_EVERY))
            block = np.ascontiguousarray(widened(rows[part], self.fields.width))
            if self.reference.space is None:
                self._admit_first(block, arrivals[part])
            else:
                self._prepare(len(block), self.fields.width)
                self._run(self._batch(block, arrivals[part]), TRUST)
                self._review_quarantine(self.quarantine.size.item(), self._wait)
            self.seen = int(self._progress[0].seen)
            self._follow_reference(False)
        if pace[0]["intervals"]:
            self._progress[["time", "interval", "intervals"]] = pace

    def restart(self) -> None:
        """The next record does not follow on from the last."""
        self.forget_evidence()
        self.statistics.residuals.restart()
        self._progress["time"] = np.nan

    def forget_evidence(self) -> None:
        self._alarms[:] = 0
        for name in ("average", "alarmed", "probation"):
            self.statistics.charts[name] = 0
        for name in ("alarming", "run", "shift", "peak", "adapted"):
            self._progress[name] = 0

    def resume_incident(self, calm_needed: int) -> None:
        self._alarms[INCIDENT] = True, 0, calm_needed

    def held(self, newest: int | None = None) -> list[tuple[Array, Array, Array]]:
        """The rows and notes of the reference and of the quarantine, and where the records are."""
        self.reference.records.set_width(self.fields.width)
        self.quarantine, self._state = self.quarantine.with_room(0, self.fields.width), None
        records, (entries, rows, _) = self.reference.records, self.quarantine.held()
        first = max(self.reference.first, records.count - (newest or records.count))
        return [
            (records.rows, records.notes, records.places(np.arange(first, records.count))),
            (rows, entries, np.arange(len(rows))),
        ]

    def held_labels(self) -> Array:
        stored = self.reference.records.notes["label"][self.reference.places()]
        return np.append(stored, self.quarantine.held()[0]["label"])

    def _run(self, batch: Batch, mode: int) -> Batch:
        space, state = self.reference.space, self._state
        assert space is not None
        engine = space.engine
        if batch.verdicts is self._single.verdicts:
            if (row := batch.rows.tobytes()) != self._row:  # It is often scored and then learnt.
                self._row, self._point = row, space.scale.apply(batch.rows).tobytes()
            engine.score_one(self._point, step, state, batch, WORKSPACE.arrays, mode)
            return batch
        points = space.scale.apply(batch.rows)

        def arguments(at: slice) -> tuple[Any, ...]:
            part = Batch(*(array[at] for array in batch))._replace(work=np.empty_like(batch.work))
            return state, part, WORKSPACE.arrays, mode

        engine.score_many(points, step, arguments, lambda: slot_lofs(engine, False), mode != PEEK)
        return batch

    def _batch(self, rows: Array, arrivals: Array) -> Batch:
        space, verdicts = self.reference.space, undecided(len(rows))
        predictions = np.empty((len(rows), space.scale.width if space else 0))
        work = np.empty((WORK_ROWS, len(self.statistics.residuals.signals)))
        return Batch(rows, arrivals, np.zeros(len(rows), GEOMETRY), predictions, verdicts, work)

    def _prepare(self, coming: int, width: int) -> None:
        """Make room for the records up to the next review, and gather what the step needs."""
        space, statistics = self.reference.space, self.statistics
        assert space is not None
        room = min(coming, _PATIENCE * REVIEW_EVERY) + self.until_review
        self.quarantine = self.quarantine.with_room(room, width)
        # A young reference needs every record, so only suspects wait and bear witness.
        is_mature = self._reviewed >= self._mature_size
        odd = self._p.odd if is_mature else max(self._p.odd, self._p.suspect)
        self._state = State(
            self._p, self._progress, self._alarms, statistics.calibration, statistics.residuals,
            statistics.charts, self.quarantine, self.reference.records.notes, space.offset,
            len(self.reference), self._wait, odd, self._budget,
        )  # fmt: skip
        self._single = self._batch(np.zeros((1, 0)), np.zeros(1, ARRIVAL))
        self._row = b""
        space.engine.forget_query()

    def _admit_first(self, rows: Array, arrivals: Array) -> None:
        """The very first records have no scale to be judged in."""
        entries = np.zeros(len(rows), ENTRY)
        for name in ARRIVAL.names or ():
            entries[name] = arrivals[name]
        entries["trust"], self._progress["seen"] = 1, arrivals["number"][-1] + 1
        self.reference.admit(rows, entries, self.seen)

    def _settled(self) -> int:
        """How many entries come before those that wait for a stirring shift to fade or alarm."""
        entries = self.quarantine.held()[0]
        if not self._progress["shift"][0] > self._p.stirring or self.in_episode:
            return len(entries)
        is_settled = ~entries["stirring"] | entries["reviewed"] | entries["trusted"]
        is_settled |= entries["number"] < self.seen - longest_wait(self.seen)
        return int(np.flatnonzero(is_settled).max(initial=-1)) + 1

    def _review_quarantine(self, settled: int, wait: float) -> None:
        (entries, rows, _), reference = self.quarantine.held(), self.reference
        self._state = None
        if not len(entries):
            return
        most_records, most_seconds = self._adapt_after
        capacity = max(USUAL_WINDOW, min(most_records, self.window)) + REVIEW_EVERY
        may_adapt = min(most_records, most_seconds) < math.inf
        seen = max(self.seen, 1)
        review = self._admission.review(
            entries, settled, seen, wait, self.window, int(capacity), may_adapt
        )
        self.statistics.observe(entries["raw"][review.calibrating])
        admitted = np.flatnonzero(review.admitted)
        if len(admitted) > reference.room:
            is_taken = self._admission.thinned(entries[admitted])
            is_taken[: reference.room] = True
            admitted = admitted[is_taken]
        if len(admitted):
            reference.admit(rows[admitted], entries[admitted], self.seen)
        if self.statistics.is_stale and (settled == len(entries) or review.calibrating.any()):
            self.statistics.refresh(reference.has_classes())
        self.quarantine.keep(review.kept)

    def _follow_reference(self, must_refit: bool) -> None:
        reference, self._state = self.reference, None
        admitted = reference.records.count - self._fitted_at
        due = admitted >= min(max(self._fitted_at, _FIRST_REVIEW), _REFIT_AFTER, self.window)
        refits = (must_refit or due) and len(reference) > 0 and not reference.is_rescaling
        if refits:
            self._fitted_at = reference.records.count
            reference.refit(must_refit)
        if (moved := reference.rescale()) and reference.space:
            self.statistics.follow_scale(reference.space.scale, self.fields)
        if refits or moved:
            self._place_quarantine(*self.quarantine.held()[:2])

    def _place_quarantine(self, entries: Array, rows: Array) -> None:
        rows, space = widened(rows, self.fields.width), self.reference.space
        points = space.scale.apply(rows) if space else np.zeros((len(rows), 1))
        self.quarantine = Quarantine.holding(entries, rows, points)

    def to_state(self) -> dict[str, Any]:
        return {
            **self.reference.to_state(),
            "quarantine": self.quarantine.to_state(self.fields.width),
            "statistics": self.statistics.to_state(),
            "admission": self._admission.to_state(),
            "progress": to_columns(self._progress),
            "alarms": to_columns(self._alarms),
            "fitted_at": self._fitted_at,
            "every": self._every,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.reference.restore(state)
        if space := self.reference.space:
            self.statistics.follow_scale(space.scale, self.fields)
        self.statistics.restore(state["statistics"])
        self._admission.restore(state["admission"])
        self._place_quarantine(*saved_rows(state["quarantine"], ENTRY)[::-1])
        self._progress[:] = from_columns(state["progress"], PROGRESS, ("time",))
        self._alarms[:] = from_columns(state["alarms"], alarm.ALARM)
        self.seen, self._fitted_at = int(self._progress[0].seen), int(state["fitted_at"])
        self._every = int(state["every"])
        if not (0 <= self.seen < 2**60 and 0 < self._every <= _PATIENCE * REVIEW_EVERY):
            raise StateError("the saved count of records is inconsistent")
