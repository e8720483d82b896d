"""The detector that people should pick: raw records in, calibrated and explained verdicts out."""

import math
from datetime import timedelta
from typing import Any, Literal

import numpy as np

from streamnovelty.detectors.base import Detector
from streamnovelty.detectors.context import Context
from streamnovelty.detectors.intake import Intake, Part
from streamnovelty.detectors.parameters import WindowSize, check_between, check_flag, check_span
from streamnovelty.errors import RecordError
from streamnovelty.features.tables import as_batch
from streamnovelty.kernels.compile import Array
from streamnovelty.novelty.alarm import Span, budget
from streamnovelty.novelty.explanation import explain
from streamnovelty.novelty.results import Assessment, Explanation
from streamnovelty.novelty.state import VERDICT

AdaptAfter = Span | Literal["never"] | None

_FEATURES_ATTACHED = 5
# A series must remember weeks of five-minute readings to know its rare spells.
_SERIES_WINDOW = 5000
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
        self._configure(false_alarm_every, adapt_after)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._configure(self.false_alarm_every, self.adapt_after)

    @property
    def _supervised(self) -> bool:
        return self.supervised

    @property
    def false_alarm_every(self) -> Span | None:
        """It may be set at any time, and changes nothing that is learnt."""
        return self._false_alarm_every

    @false_alarm_every.setter
    def false_alarm_every(self, value: Span | None) -> None:
        self._configure(value, self.adapt_after)

    @property
    def adapt_after(self) -> AdaptAfter:
        """It may be set at any time."""
        return self._adapt_after

    @adapt_after.setter
    def adapt_after(self, value: AdaptAfter) -> None:
        self._configure(self.false_alarm_every, value)

    @property
    def n_samples(self) -> int:
        """How many records are held, in the reference and in quarantine, up to the window."""
        held = len(self._intake.model)
        return min(held, self._intake.context.limit or held)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held, which depends only on what has been learnt."""
        return self._intake.nbytes

    @property
    def fields(self) -> list[Any]:
        """The names of the fields in the window."""
        return list(dict.fromkeys(field.name for field in self._intake.model.fields))

    @property
    def frozen(self) -> bool:
        return self._intake.frozen

    def freeze(self, frozen: bool = True) -> None:
        """Stop learning, or resume it. Evidence, rates and rhythm still follow the stream.

        With `window=None`, all that has been learnt becomes the reference, suspects included.
        """
        if frozen and not self.frozen:
            self._intake.model.settle()
        self._intake.frozen = frozen

    def restart(self) -> None:
        """Take the next record as the start of another stream, with the same reference.

        The evidence so far, any open incident and the counters' last totals are forgotten.
        """
        self._intake.restart()

    def learn_one(self, x: Any, y: Any = None, t: Any = None) -> None:
        """Add a record: a dict or a 1-D array. `y` is its class and `t` its time."""
        self._intake.judge_one(x, y, t, True)

    def score_one(self, x: Any, y: Any = None, t: Any = None) -> float:
        """-log10 of the record's p-value. Higher is more novel."""
        return float(self._intake.judge_one(x, None, t, False)["score"][0])

    def assess_one(self, x: Any, t: Any = None) -> Assessment:
        """The score, its parts, and whether the record is novel or part of an incident."""
        return self._assessments(self._intake.judge_one(x, None, t, False))[0]

    def explain_one(self, x: Any, t: Any = None) -> Explanation:
        """The fields that make the record unusual, and the nearest normal records."""
        parts = self._intake.parts([x], None, [t], False)
        (explanation,) = (self._explain(part, 0, None) for part in parts)
        return explanation

    def learn_many(self, X: Any, y: Any = None, t: Any = None) -> None:
        """Add the rows of a 2-D array, a data frame or a list of dicts, in order."""
        self.score_learn_many(X, y, t)

    def score_many(self, X: Any, y: Any = None, t: Any = None) -> Array:
        """Score each row as if it were the next one."""
        return self._scores(X, None, t, False)

    def score_learn_many(self, X: Any, y: Any = None, t: Any = None) -> Array:
        """Score, then learn, row by row: the loop's results at batch speed."""
        return self._scores(X, y, t, True)

    def assess_many(self, X: Any, t: Any = None) -> list[Assessment]:
        """As `score_many`, with whole assessments. Novel ones carry their explanation."""
        return self._assess(X, None, t, False)

    def assess_learn_many(self, X: Any, y: Any = None, t: Any = None) -> list[Assessment]:
        """As `score_learn_many`, with whole assessments. Novel ones carry their explanation."""
        return self._assess(X, y, t, True)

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

    def _resume_incident(self, calm_needed: int) -> None:
        """For an incident that was opened before this detector could keep track of one."""
        self._intake.model.resume_incident(calm_needed)

    def _scores(self, X: Any, y: Any, t: Any, learn: bool) -> Array:
        parts = self._intake.parts(as_batch(X), y, t, learn)
        return np.concatenate([np.zeros(0), *(part.verdicts["score"].copy() for part in parts)])

    def _assess(self, X: Any, y: Any, t: Any, learn: bool) -> list[Assessment]:
        done: list[Assessment] = []
        try:
            for part in self._intake.parts(as_batch(X), y, t, learn):
                assessments, verdicts = self._assessments(part.verdicts), part.verdicts
                for i in np.flatnonzero(
                    verdicts["opens"] | (verdicts["p_value"] <= self.alert_rate)
                ):
                    assessments[i].explanation = self._explain(part, int(i), _FEATURES_ATTACHED)
                done += assessments
        except RecordError as error:
            error.assessments = done
            raise
        return done

    def _assessments(self, verdicts: Array) -> list[Assessment]:
        rate, name = self.alert_rate, self._intake.context.labels.names.get
        return [
            Assessment(
                score, lof, local, p, p <= rate, ready, name(label), None, e, is_open, adapted
            )
            for score, lof, local, p, ready, label, e, is_open, adapted in verdicts.view(
                _SUMMARY
            ).tolist()
        ]

    def _explain(self, part: Part, i: int, most: int | None) -> Explanation:
        if part.batch is None:
            return Explanation([], [])
        sample, number = part.samples[i] if part.samples else None, part.number + i * part.learnt
        labels = self._intake.context.labels.names
        return explain(self._intake.model, labels, sample, part.batch, i, number, most)

    @classmethod
    def _saved_as(cls) -> str:
        return "NoveltyDetector"

    def _own_state(self) -> dict[str, Any]:
        return self._intake.to_state() | self._intake.context.to_state()

    def _restore(self, state: dict[str, Any]) -> None:
        self._intake.context.restore(state)
        self._intake.restore(state)
        self._configure(self.false_alarm_every, self.adapt_after)
