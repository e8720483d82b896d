"""How records reach `NoveltyDetector`'s model: encoded, timed, labelled and cut into parts."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.detectors.context import Context, hashable, seconds
from streamnovelty.errors import RecordError, StateError
from streamnovelty.features.encoder import Encoder
from streamnovelty.features.fields import CATEGORY, KINDS, MOST_COLUMNS, Field, Fields
from streamnovelty.features.rates import Rates
from streamnovelty.features.rhythm import DERIVED, Rhythm
from streamnovelty.features.tables import Table, beside, cut, length
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors.engine import Settings
from streamnovelty.novelty import parameters
from streamnovelty.novelty.members import LOF_NEIGHBORS
from streamnovelty.novelty.migration import is_format_1, migrate
from streamnovelty.novelty.model import Model
from streamnovelty.novelty.state import FOLLOW, LEARN, PEEK, Batch, undecided
from streamnovelty.novelty.upkeep import review_fields
from streamnovelty.schema.types import Notes, warn_of

# A time window keeps this many records through any gap, so that a pause is no new warm-up.
_LEAST_KEPT = 128
_ROWS_SCORED_TOGETHER = 8192
_LEAST_BYTES, _BYTES_PER_NAME, _BYTES_PER_TEXT = 24_000, 200, 150


class Part(NamedTuple):
    """Consecutive records and their verdicts. The first is, or would be, record `number`.

    A record with no value at all is a part of its own, with no `batch`.
    """

    samples: Sequence[Any]
    verdicts: Array
    batch: Batch | None
    number: int
    learnt: bool
    notes: dict[int, Notes]
    """By the record's place in the part."""


class Intake:
    def __init__(self, context: Context, index: str, timeseries: bool) -> None:
        self.context, self.frozen = context, False
        window = context.limit, context.duration, _LEAST_KEPT
        settings = Settings(LOF_NEIGHBORS, True, *window, index=index)
        self._begin(settings, Fields(DERIVED if timeseries else 0))

    def _begin(self, settings: Settings, fields: Fields) -> None:
        self._fields, self._encoder, self._rates = fields, Encoder(fields), Rates(fields)
        self._rhythm = Rhythm(fields) if fields.derived else None
        self.model = Model(
            settings, fields, parameters.SERIES if self._rhythm else parameters.PLAIN
        )

    @property
    def nbytes(self) -> int:
        return self.model.nbytes + self._encoding_bytes

    @property
    def state_bytes(self) -> int:
        """An estimate of the memory that `to_state` returns."""
        model, space = self.model, self.model.reference.space
        rows = len(model) * (8 * (self._fields.width + (space.scale.width if space else 0)) + 64)
        return rows + (model.statistics.nbytes + self._encoding_bytes) // 2

    @property
    def _encoding_bytes(self) -> int:
        fields, rhythm = self._fields, self._rhythm.nbytes if self._rhythm else 0
        names = len(fields) + len(fields.schema.types) + len(fields.order) // 2
        return _LEAST_BYTES + _BYTES_PER_NAME * names + _BYTES_PER_TEXT * len(fields.texts) + rhythm

    @property
    def last_notes(self) -> dict[int, Notes]:
        """What `judge_one` was not to `warn` of, as a part of that one record would have it."""
        return self._encoder.notes

    def unwatched(self) -> dict[Any, str]:
        """The fields that have columns and yet cannot make a record novel, each with the reason."""
        fields, space = self._fields, self.model.reference.space
        compared = set(space.scale.categories["source"].tolist() if space else ())
        reasons, watched = {}, set()
        for field in fields:
            if not fields.is_watched(field):
                reasons[field.name] = "it counts the records or the time"
            elif field.kind == CATEGORY and not space:
                reasons[field.name] = "too few records so far"
            elif field.kind == CATEGORY and fields.is_usual(field) and field.start not in compared:
                reasons[field.name] = "new values are common in it"
            else:
                watched.add(field.name)
        return {name: reason for name, reason in reasons.items() if name not in watched}

    def restart(self) -> None:
        self.model.restart()
        self._rates.restart()

    def judge_one(
        self, sample: Any, label: Any, time: Any, advance: bool, warn: bool = True
    ) -> Array:
        """`parts` for one record, without the cost of cutting up a batch."""
        labels, times = None if label is None else [label], [seconds(time)]
        mode, known = self._mode(advance, labels, times), len(self._fields)
        try:
            rows, problem = self._encoder.encode((sample,), mode == LEARN, advance)
            if problem:
                raise RecordError(problem)
            if warn and self._encoder.notes:
                warn_of(self._encoder.notes)
            if self._blanks(rows):
                return undecided(1)
            is_due = self.model.until_review == 1
            verdicts = self._judge(rows, labels, times, mode).verdicts
            if mode == LEARN and is_due:
                self._review()
            return verdicts
        finally:
            if mode != LEARN:
                self._roll_back(known)

    def parts(
        self,
        batch: Table | Sequence[Any],
        y: Any,
        t: Any,
        advance: bool,
        at_rest: Callable[[int], None] = lambda done: None,
    ) -> Iterator[Part]:
        """Judge a batch and perhaps learn it. A part can be explained until the next is drawn.

        `at_rest` is called whenever the state could be saved, with the number of rows done.
        """
        count, model, start = length(batch), self.model, 0
        labels, given = beside(y, count, "y"), beside(t, count, "t")
        times = list(map(seconds, given)) if given else [math.nan] * count
        mode = self._mode(advance, labels, times)
        while start < count:
            learn, due = mode == LEARN, model.seen + model.until_review
            stop = start + (model.until_review if learn else _ROWS_SCORED_TOGETHER)
            block, known = cut(batch, start, stop), len(self._fields)
            rows, problem = self._encoder.encode(block, learn, advance)
            noted = self._encoder.notes
            samples = () if isinstance(block, Table) else block
            try:
                for first, last, blank in self._runs(rows):
                    at, number = slice(start + first, start + last), model.seen
                    notes = {i - first: n for i, n in noted.items() if first <= i < last}
                    if blank:
                        yield Part((), undecided(1), None, number, learn, notes)
                        continue
                    judged = self._judge(rows[first:last], labels and labels[at], times[at], mode)
                    yield Part(samples[first:last], judged.verdicts, judged, number, learn, notes)
            finally:
                if not learn:
                    self._roll_back(known)
                elif model.seen == due:
                    self._review()
            if problem:
                raise RecordError(problem, start + len(rows))
            start += len(rows)
            at_rest(start)

    def _mode(self, advance: bool, labels: list[Any] | None, times: list[float]) -> int:
        if not advance or self.frozen:
            return FOLLOW if advance else PEEK
        self.context.check(labels, times)
        return LEARN

    def _judge(self, rows: Array, labels: list[Any] | None, times: list[float], mode: int) -> Batch:
        context, model = self.context, self.model
        self._rates.fill(rows, times, mode != PEEK)
        if self._rhythm:
            self._rhythm.fill(rows, times, mode != PEEK)
        codes: list[Any] = [0] * len(rows)
        clocks = context.clocks(times) if mode == LEARN else codes
        if mode == LEARN and labels:
            codes = context.codes(labels, len(model), model.held_labels)
        return model.judge(rows, times, clocks, codes, mode)

    def _review(self) -> None:
        fields, changes = self._fields, self._fields.changes
        self.model.review(review_fields(self.model, self._rates, self._rhythm))
        if fields.changes != changes:
            fields.schema.follow(*fields.names())
        self._roll_back(len(self._fields))

    def _roll_back(self, known: int) -> None:
        """Forget later fields, and the rhythm of any that is gone before its columns are reused."""
        self._fields.roll_back(known)
        if self._rhythm:
            self._rhythm.follow_fields()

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

    def to_state(self, checked: Callable[[Any], Any]) -> dict[str, Any]:
        return {
            "frozen": self.frozen,
            "fields": [[checked(field.name), *field[1:]] for field in self._fields],
            "order": list(map(checked, self._fields.order)),
            "types": [[checked(name), *known] for name, known in self._fields.schema.types.items()],
            "texts": self._fields.texts.copy(),
            "muted": sorted(self._fields.muted),
            "rates": self._rates.to_state(),
            "rhythm": self._rhythm and self._rhythm.to_state(),
            **self.model.to_state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.frozen, settings = bool(state["frozen"]), self.model.reference.settings
        saved = [Field(hashable(name), *rest) for name, *rest in state["fields"]]
        if not all(
            f.kind in KINDS and 0 <= f.start < f.start + f.length <= MOST_COLUMNS for f in saved
        ):
            raise StateError("the saved fields are inconsistent")
        self._begin(settings, Fields(self._fields.derived, () if is_format_1(state) else saved))
        self._fields.texts = dict(state["texts"])
        self._fields.order = list(map(hashable, state["order"]))
        if is_format_1(state):
            migrate(state, saved, self.model, self._rates, self._rhythm)
        if "types" in state:
            self._fields.schema.restore({hashable(name): rest for name, *rest in state["types"]})
        else:
            self._fields.schema.assume(*self._fields.names())
        if is_format_1(state):
            return
        self._fields.muted = set(map(int, state["muted"]))
        self._rates.restore(state["rates"])
        self.model.restore(state)
        if self._rhythm:
            self._rhythm.restore(state["rhythm"])
