"""The detector that people should pick: raw records in, calibrated and explained verdicts out."""

from typing import Any

import numpy as np

from streamnovelty.decision.explanation import explain
from streamnovelty.decision.results import Assessment, Explanation
from streamnovelty.decision.verdict import SUMMARY
from streamnovelty.detectors.base import Detector
from streamnovelty.detectors.context import Context
from streamnovelty.detectors.intake import Intake, Part
from streamnovelty.detectors.parameters import WindowSize, check_between, check_flag
from streamnovelty.errors import RecordError
from streamnovelty.features.tables import as_batch
from streamnovelty.kernels.compile import Array

_BLAMES_ATTACHED = 5
# A series must remember weeks of five-minute readings to know its rhythms and rare spells.
_SERIES_WINDOW = 5000


class _Unstated(int):
    """The default window, which unlike a stated 1000 gives way to `_SERIES_WINDOW`."""


_DEFAULT_WINDOW = _Unstated(1000)


class NoveltyDetector(Detector):
    """Tells how surprising a record is, whether to alert on it, and why.

    Records may hold numbers in any unit, booleans, text, nested objects, vectors and gaps. The
    score is -log10 of the p-value: 3 means one ordinary record in a thousand, on any stream.

    Parameters
    ----------
    window
        A count, a `timedelta`, or `None` to keep everything. The default is 1,000, and 5,000 for
        a time series.
    alert_rate
        The share of ordinary records that may be called novel.
    timeseries
        Judge each record together with its recent history and its time of day and week.
    index
        "auto", "exact" or "approximate".
    supervised
        Have River's pipelines and evaluators pass their targets in as classes. A `y` given
        directly to a learning method is a class either way.

    Examples
    --------
    >>> detector = NoveltyDetector()
    >>> for i in range(300):
    ...     detector.learn_one({"celsius": 20 + i % 7 / 10, "fan": "on"})
    >>> detector.assess_one({"celsius": 35, "fan": "on"}).novel
    True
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
    ) -> None:
        if isinstance(window, _Unstated):
            window = _SERIES_WINDOW if timeseries else int(window)
        super().__init__(window, index)
        self.alert_rate = check_between("alert_rate", alert_rate, 0, 1)
        self.timeseries = check_flag("timeseries", timeseries)
        self.supervised = check_flag("supervised", supervised)
        self._intake = Intake(Context(window), index, self.timeseries)

    @property
    def _supervised(self) -> bool:
        return self.supervised

    @property
    def n_samples(self) -> int:
        return len(self._intake.reference)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held, which depends only on what has been learnt."""
        return self._intake.nbytes

    @property
    def fields(self) -> list[Any]:
        """The names of the fields in the window."""
        return list(dict.fromkeys(field.name for field in self._intake.reference.fields))

    @property
    def frozen(self) -> bool:
        return self._intake.frozen

    def freeze(self, frozen: bool = True) -> None:
        """Stop learning, or resume it. A time series' recent history still advances.

        If the scores so far misjudge the window, as when it came sorted, p-values are mended.
        """
        if frozen and not self.frozen:
            self._intake.reference.recalibrate()
        self._intake.frozen = frozen

    def learn_one(self, x: Any, y: Any = None, t: Any = None) -> None:
        """Add a record: a dict or a 1-D array. `y` is its class and `t` its time."""
        self._intake.learn_one(x, y, t)

    def score_one(self, x: Any, y: Any = None, t: Any = None) -> float:
        """-log10 of the record's p-value. Higher is more novel."""
        return float(self._intake.judge_one(x, t)["score"][0])

    def assess_one(self, x: Any, t: Any = None) -> Assessment:
        """The score, its parts, and whether the record is novel."""
        return self._assessments(self._intake.judge_one(x, t))[0]

    def explain_one(self, x: Any, t: Any = None) -> Explanation:
        """The fields that make the record unusual, and the nearest past records."""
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

    def _scores(self, X: Any, y: Any, t: Any, learn: bool) -> Array:
        parts = self._intake.parts(as_batch(X), y, t, learn)
        return np.concatenate([np.zeros(0), *(part.verdicts["score"].copy() for part in parts)])

    def _assess(self, X: Any, y: Any, t: Any, learn: bool) -> list[Assessment]:
        done: list[Assessment] = []
        try:
            for part in self._intake.parts(as_batch(X), y, t, learn):
                assessments = self._assessments(part.verdicts)
                for i, assessment in enumerate(assessments):
                    if assessment.novel:
                        assessment.explanation = self._explain(part, i, _BLAMES_ATTACHED)
                done += assessments
        except RecordError as error:
            error.assessments = done
            raise
        return done

    def _assessments(self, verdicts: Array) -> list[Assessment]:
        rate, name = self.alert_rate, self._intake.context.labels.names.get
        return [
            Assessment(score, lof, local, p_value, p_value <= rate, ready, name(label))
            for score, lof, local, p_value, ready, label in verdicts.view(SUMMARY).tolist()
        ]

    def _explain(self, part: Part, i: int, most: int | None) -> Explanation:
        reference, number = self._intake.reference, part.number + i * part.learnt
        sample = part.samples[i] if part.samples else None
        row, verdict = part.rows[i], part.verdicts[i]
        return explain(
            reference, self._intake.context.labels.names, sample, row, verdict, number, most
        )

    @classmethod
    def _saved_as(cls) -> str:
        return "NoveltyDetector"

    def _own_state(self) -> dict[str, Any]:
        return self._intake.to_state() | self._intake.context.to_state()

    def _restore(self, state: dict[str, Any]) -> None:
        self._intake.context.restore(state)
        self._intake.restore(state)
