"""The detector that people should pick: raw records in, calibrated and explained verdicts out."""

import math
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, Literal, TypeVar

import numpy as np

from streamnovelty.detectors.base import Detector
from streamnovelty.detectors.context import Context
from streamnovelty.detectors.guard import changes, reads
from streamnovelty.detectors.intake import Intake, Part
from streamnovelty.detectors.journal import Journal, Rows, room_beside
from streamnovelty.detectors.parameters import WindowSize, check_between, check_flag, check_span
from streamnovelty.errors import RecordError
from streamnovelty.features.tables import as_batch, beside, cut, length
from streamnovelty.kernels.compile import Array
from streamnovelty.novelty.alarm import Span, budget
from streamnovelty.novelty.explanation import explain
from streamnovelty.novelty.parameters import WARM_UP
from streamnovelty.novelty.results import Assessment, Explanation
from streamnovelty.novelty.state import VERDICT
from streamnovelty.schema.types import Notes, warn_of

AdaptAfter = Span | Literal["never"] | None
Results = TypeVar("Results")
Collect = Callable[["NoveltyDetector", Iterator[Part]], Results]

_FEATURES_ATTACHED = 5
# A series must remember weeks of five-minute readings to know its rare spells.
_SERIES_WINDOW = 5000
# A long batch is made safe after so many rows, or a quarter of the window, at a time.
_ROWS_AT_RISK = 2048
_REPORTED = ["score", "lof", "local", "p_value", "ready", "label", "evidence", "in_incident"]
_SUMMARY = np.zeros(0, VERDICT)[[*_REPORTED, "adapted"]].dtype


class _Unstated(int):
    """The default window, which unlike a stated 1000 gives way to `_SERIES_WINDOW`."""


_DEFAULT_WINDOW = _Unstated(1000)


class NoveltyDetector(Detector):
    """Tells how surprising a record is, whether an incident is under way, and why.

    Records may hold numbers in any unit, booleans, text, nested objects, vectors and gaps. The
    score is -log10 of the p-value: 3 means one ordinary record in a thousand, on any stream.
    Suspect records wait in quarantine, so a fault does not become its own reference.

    Parameters
    ----------
    window
        How many normal records to keep: a count, a `timedelta`, or `None` for all. The default is
        1,000, and 5,000 for a time series.
    alert_rate
        The share of ordinary records that may be called novel.
    timeseries
        Allow for each number's usual level at the written hour and weekday.
    index
        "auto", "exact" or "approximate".
    supervised
        Have River's pipelines and evaluators pass their targets in as classes. A `y` given
        directly to a learning method is a class either way.
    false_alarm_every
        The mean spacing of false incidents on a healthy stream: a count of records or a
        `timedelta`. The default is 30 days or 100,000 records, whichever comes first.
    adapt_after
        How much of a lasting or recurring change makes it normal: a count of records, a
        `timedelta` or "never". The default is one window, and 0 takes every record as normal.

    Examples
    --------
    >>> detector = NoveltyDetector()
    >>> for i in range(300):
    ...     detector.learn_one({"celsius": 20 + i % 7 / 10, "fan": "on"})
    >>> found = detector.assess_one({"celsius": 35, "fan": "on"})
    >>> found.novel, found.in_incident
    (True, True)
    >>> detector.explain_one({"celsius": 35, "fan": "on"}).features[0].name
    'celsius'
    """

    _working_parts = ("_intake", "_journal")

    def __init__(
        self,
        window: WindowSize = _DEFAULT_WINDOW,
        alert_rate: float = 0.001,
        timeseries: bool = False,
        index: str = "auto",
        supervised: bool = False,
        false_alarm_every: Span | None = None,
        adapt_after: AdaptAfter = None,
    ) -> None:
        if isinstance(window, _Unstated):
            window = _SERIES_WINDOW if timeseries else int(window)
        super().__init__(window, index)
        self.alert_rate = check_between("alert_rate", alert_rate, 0, 1)
        self.timeseries = check_flag("timeseries", timeseries)
        self.supervised = check_flag("supervised", supervised)
        self._intake = Intake(Context(window), index, self.timeseries)
        # A change stands once the journal holds it, or is closed. With none, the model is whole.
        self._journal: Journal | None = None
        self._configure(false_alarm_every, adapt_after)

    @property
    def _supervised(self) -> bool:
        return self.supervised

    @property
    def false_alarm_every(self) -> Span | None:
        """It may be set at any time, and changes nothing that is learnt."""
        return self._false_alarm_every

    @false_alarm_every.setter
    @changes
    def false_alarm_every(self, value: Span | None) -> None:
        self._apply(NoveltyDetector._configure, value, self.adapt_after)

    @property
    def adapt_after(self) -> AdaptAfter:
        """It may be set at any time."""
        return self._adapt_after

    @adapt_after.setter
    @changes
    def adapt_after(self, value: AdaptAfter) -> None:
        self._apply(NoveltyDetector._configure, self.false_alarm_every, value)

    @property
    @reads
    def n_samples(self) -> int:
        """How many records are held, in the reference and in quarantine, up to the window."""
        held = len(self._intake.model)
        return min(held, self._intake.context.limit or held)

    @property
    @reads
    def nbytes(self) -> int:
        """An estimate of the memory held, which depends only on what has been learnt."""
        working = self._intake.nbytes
        return working + self._intake.state_bytes + room_beside(working) // 2

    @property
    @reads
    def fields(self) -> list[Any]:
        """The names of the fields in the window."""
        return list(dict.fromkeys(field.name for field in self._intake.model.fields))

    @property
    @reads
    def unwatched(self) -> dict[Any, str]:
        """Those of the `fields` that cannot make a record novel at present, and why."""
        return self._intake.unwatched()

    @property
    @reads
    def ready(self) -> bool:
        """Whether warm-up is over."""
        return self._intake.model.seen >= WARM_UP

    @property
    @reads
    def frozen(self) -> bool:
        return self._intake.frozen

    @changes
    def freeze(self, frozen: bool = True) -> None:
        """Stop learning, or resume it. Evidence, rates and rhythm still follow the stream.

        With `window=None`, all that has been learnt becomes the reference, suspects included.
        """
        self._apply(NoveltyDetector._freeze, frozen)

    @changes
    def restart(self) -> None:
        """Take the next record as the start of another stream, with the same reference.

        The evidence so far, any open incident and the counters' last totals are forgotten.
        """
        self._apply(lambda self: self._intake.restart())

    @changes
    def learn_one(self, x: Any, y: Any = None, t: Any = None) -> None:
        """Add a record: a dict or a 1-D array. `y` is its class and `t` its time."""
        journal = self._journal or self._open_journal()
        try:
            self._intake.judge_one(x, y, t, True)
        except RecordError:
            self._journal = journal.add_record(NoveltyDetector._redo_one, x, y, t)
            raise
        self._journal = journal.add_record(NoveltyDetector._redo_one, x, y, t)

    @reads
    def score_one(self, x: Any, y: Any = None, t: Any = None) -> float:
        """-log10 of the record's p-value. Higher is more novel."""
        if self._journal is None:
            self._open_journal()
        return float(self._intake.judge_one(x, None, t, False)["score"][0])

    @reads
    def assess_one(self, x: Any, t: Any = None) -> Assessment:
        """The score, its parts, and whether the record is novel or part of an incident."""
        self._open_journal()
        verdicts = self._intake.judge_one(x, None, t, False, warn=False)
        return self._assessments(verdicts, self._intake.last_notes)[0]

    @reads
    def explain_one(self, x: Any, t: Any = None) -> Explanation:
        """The fields that make the record unusual, and the nearest normal records."""
        self._open_journal()
        parts = self._intake.parts([x], None, [t], False)
        (explanation,) = (self._explain(part, 0, None) for part in parts)
        return explanation

    def learn_many(self, X: Any, y: Any = None, t: Any = None) -> None:
        """Add the rows of a 2-D array, a data frame or a list of dicts, in order."""
        self.score_learn_many(X, y, t)

    def score_many(self, X: Any, y: Any = None, t: Any = None) -> Array:
        """Score each row as if it were the next one."""
        return self._peek(NoveltyDetector._scores, as_batch(X), t)

    def score_learn_many(self, X: Any, y: Any = None, t: Any = None) -> Array:
        """Score, then learn, row by row: the loop's results at batch speed."""
        return self._learn(NoveltyDetector._scores, as_batch(X), y, t)

    def assess_many(self, X: Any, t: Any = None) -> list[Assessment]:
        """As `score_many`, with whole assessments. Novel ones carry their explanation."""
        return self._peek(NoveltyDetector._assess, as_batch(X), t)

    def assess_learn_many(self, X: Any, y: Any = None, t: Any = None) -> list[Assessment]:
        """As `score_learn_many`, with whole assessments. Novel ones carry their explanation."""
        return self._learn(NoveltyDetector._assess, as_batch(X), y, t)

    def _configure(self, false_alarm_every: Any, adapt_after: Any) -> None:
        self._false_alarm_every: Span | None
        self._adapt_after: AdaptAfter
        self._false_alarm_every, self._adapt_after = (
            check_span("false_alarm_every", false_alarm_every, 2),
            check_span("adapt_after", adapt_after, 0, ["never"]),
        )
        model = self._intake.model
        span = self.window or model.window if self._adapt_after is None else self._adapt_after
        records = float(span) if isinstance(span, int | np.integer) else math.inf
        seconds = span.total_seconds() if isinstance(span, timedelta) else math.inf
        model.configure(budget(self._false_alarm_every), (records, seconds))

    @changes
    def _resume_incident(self, calm_needed: int) -> None:
        """For an incident that was opened before this detector could keep track of one."""
        self._apply(lambda self: self._intake.model.resume_incident(calm_needed))

    def _freeze(self, frozen: bool) -> None:
        if frozen and not self._intake.frozen:
            self._intake.model.settle()
        self._intake.frozen = frozen

    # A batch is made outside the guard, since a generator may call the detector itself.
    @reads
    def _peek(self, collect: Collect[Results], batch: Rows, t: Any) -> Results:
        self._open_journal()
        return collect(self, self._intake.parts(batch, None, t, False))

    @changes
    def _learn(self, collect: Collect[Results], batch: Rows, y: Any, t: Any) -> Results:
        count, safe = length(batch), 0
        labels, times = beside(y, count, "y"), beside(t, count, "t")

        def at_rest(done: int) -> None:
            nonlocal safe
            if done - safe >= _ROWS_AT_RISK and 4 * (done - safe) >= len(self._intake.model):
                self._journal, safe = None, done
                if done < count:
                    self._open_journal()

        def record(stop: int) -> None:
            if self._journal and stop > safe:
                y, t = (given and given[safe:stop] for given in (labels, times))
                rows = cut(batch, safe, stop)
                self._journal = self._journal.add_rows(NoveltyDetector._redo_many, rows, y, t)

        self._open_journal()
        try:
            results = collect(self, self._intake.parts(batch, labels, times, True, at_rest))
        except RecordError as error:
            record(error.row + 1)
            raise
        record(count)
        return results

    def _apply(self, change: Callable[..., None], *arguments: Any) -> None:
        journal = self._open_journal()
        change(self, *arguments)
        self._journal = journal.add(change, *arguments)

    def _open_journal(self) -> Journal:
        """Call before anything that could tear the model, as even scoring can."""
        if self._journal is None:
            snapshot = self._false_alarm_every, self._adapt_after, self._snapshot()
            self._journal = Journal(snapshot, self._intake.nbytes, self._intake.model.fields)
        return self._journal

    def _mend(self) -> None:
        if journal := self._journal:
            self._false_alarm_every, self._adapt_after, state = journal.snapshot
            self._make_intake(state)
            journal.replay(self)
            self._journal = None

    def _redo_one(self, x: Any, y: Any, t: Any) -> None:
        self._intake.judge_one(x, y, t, True, warn=False)

    def _redo_many(self, batch: Rows, y: Any, t: Any) -> None:
        for _ in self._intake.parts(batch, y, t, True):
            pass

    def _scores(self, parts: Iterator[Part]) -> Array:
        scores = [np.zeros(0)]
        for part in parts:
            scores.append(part.verdicts["score"].copy())
            warn_of(part.notes)
        return np.concatenate(scores)

    def _assess(self, parts: Iterator[Part]) -> list[Assessment]:
        done: list[Assessment] = []
        try:
            for part in parts:
                assessments, verdicts = self._assessments(part.verdicts, part.notes), part.verdicts
                for i in np.flatnonzero(
                    verdicts["opens"] | (verdicts["p_value"] <= self.alert_rate)
                ):
                    assessments[i].explanation = self._explain(part, int(i), _FEATURES_ATTACHED)
                done += assessments
        except RecordError as error:
            error.assessments = done
            raise
        return done

    def _assessments(self, verdicts: Array, notes: dict[int, Notes]) -> list[Assessment]:
        rate, name = self.alert_rate, self._intake.context.labels.names.get
        found = [
            Assessment(
                score, lof, local, p, p <= rate, ready, name(label), None, e, is_open, adapted
            )
            for score, lof, local, p, ready, label, e, is_open, adapted in verdicts.view(
                _SUMMARY
            ).tolist()
        ]
        for row, note in notes.items():
            found[row].bad_values, found[row].retyped = note
        return found

    def _explain(self, part: Part, i: int, most: int | None) -> Explanation:
        if part.batch is None:
            return Explanation([], [])
        sample, number = part.samples[i] if part.samples else None, part.number + i * part.learnt
        labels = self._intake.context.labels.names
        return explain(self._intake.model, labels, sample, part.batch, i, number, most)

    @classmethod
    def _saved_as(cls) -> str:
        return "NoveltyDetector"

    def _own_state(self, checked: Callable[[Any], Any]) -> dict[str, Any]:
        return self._intake.to_state(checked) | self._intake.context.to_state(checked)

    def _restore(self, state: dict[str, Any]) -> None:
        self._make_intake(state)
        self._journal = None

    def _make_intake(self, state: dict[str, Any]) -> None:
        self._intake = Intake(Context(self.window), self.index, self.timeseries)
        self._intake.context.restore(state)
        self._intake.restore(state)
        self._configure(self.false_alarm_every, self.adapt_after)
