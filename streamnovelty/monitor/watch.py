"""One key's share of a stream: the roles of its fields, its detector and its open incident."""

from copy import deepcopy
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Self

from streamnovelty.detectors.novelty import NoveltyDetector
from streamnovelty.errors import InputError, RecordError, SettingsError, StateError
from streamnovelty.monitor.incidents import Incident
from streamnovelty.monitor.ports import Alert, Ending, Record, Reject, Result
from streamnovelty.monitor.refusals import refuse
from streamnovelty.novelty.migration import is_format_1
from streamnovelty.novelty.parameters import PLAIN
from streamnovelty.novelty.results import Assessment
from streamnovelty.schema.names import Columns, Names
from streamnovelty.schema.roles import Roles
from streamnovelty.schema.times import AmbiguousDate
from streamnovelty.schema.types import is_empty, why_unused

# Which fields are watched is said again after so many records, and then ever less often.
_COVERAGE_FIRST, _COVERAGE_EVERY = 128, 4096


@dataclass(frozen=True)
class Plan:
    """What all keys have in common. Each starts from a copy of `template`."""

    template: NoveltyDetector
    columns: Columns
    time_format: str | None = None

    @classmethod
    def of(cls, detector: NoveltyDetector | None, names: Names, time_format: str | None) -> Self:
        template = NoveltyDetector() if detector is None else detector
        if template.frozen and not template.ready:
            raise SettingsError(
                "the model is frozen during its warm-up, so it would never score; "
                "let it learn more records first"
            )
        return cls(template, Columns(names, template.fields), time_format)

    @property
    def uses_times(self) -> bool:
        return self.template.timeseries or isinstance(self.template.window, timedelta)

    def new_detector(self) -> NoveltyDetector:
        if not (self.template.n_samples or self.template.frozen):
            return self.template.clone()
        detector = deepcopy(self.template)
        detector.restart()
        return detector

    def restore_detector(self, state: Any) -> NoveltyDetector:
        """Settings that may change between runs come from this run."""
        detector = NoveltyDetector.from_state(state)
        detector.false_alarm_every = self.template.false_alarm_every
        detector.adapt_after = self.template.adapt_after
        return detector

    def settings(self) -> dict[str, Any]:
        """Return what saved models depend on, and so must not change while they are in use."""
        names, model = self.columns.names, self.template
        roles = {"key": names.key, "time": names.time, "label": names.label}
        return {
            **{role: name and name.casefold() for role, name in roles.items()},
            "ignore": sorted({name.casefold() for name in names.ignore}),
            "text": sorted({name.casefold() for name in names.text}),
            "time-format": self.time_format,
            "window": str(model.window),
            "alert-rate": model.alert_rate,
            "timeseries": model.timeseries,
            "index": model.index,
            "freeze": model.frozen,
        }


@dataclass(slots=True)
class Outcome:
    """What came of some records. `records` are those that `results` judge."""

    results: list[Result] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    alerts: list[tuple[int, Alert]] = field(default_factory=list)
    """Each with the id of the record that caused it."""
    novel: int = 0
    warming: int = 0
    empty: set[int] = field(default_factory=set)
    """The ids of the results that have no score because their records have no value."""
    spoilt: list[Result] = field(default_factory=list)
    """The results that have bad values."""
    retyped: list[tuple[Result, str]] = field(default_factory=list)
    """Each field that has come to hold both numbers and words, with the result that showed it."""
    coverage: list[tuple[int, dict[str, str | None]]] = field(default_factory=list)
    """Now and then, a key's count of records, and why each field is not watched, or None."""
    ambiguity: AmbiguousDate | None = None
    """Why a record was refused, if only a setting can tell what its time means."""


class Watch:
    """Judges one key's records in order. It knows nothing of sources, sinks or other keys."""

    __slots__ = ("_coverage_at", "detector", "incident", "key", "partition", "roles", "scored")

    def __init__(
        self,
        plan: Plan,
        key: str | None = None,
        partition: str | None = None,
        detector: NoveltyDetector | None = None,
    ) -> None:
        self.key = key
        self.partition = partition
        self.detector = plan.new_detector() if detector is None else detector
        self.roles = Roles(plan.columns, plan.time_format)
        self.incident: Incident | None = None
        self.scored = self._coverage_at = 0

    def judge(self, ids: list[int], records: list[Record], outcome: Outcome) -> None:
        """Score and learn `records`, and add what came of them to `outcome`."""
        columns = self._split(ids, records, outcome)
        while columns and columns[0]:
            ids, records, features, labels, times, seconds = columns
            try:
                assessments = self.detector.assess_learn_many(
                    features,
                    labels if self.roles.columns.names.label else None,
                    seconds if seconds.count(None) < len(seconds) else None,
                )
                columns = ()
            except RecordError as error:
                assessments = error.assessments
                columns = tuple(column[error.row + 1 :] for column in columns)
                reject = refuse(ids[error.row], records[error.row], error, self.partition)
                outcome.rejects.append(reject)
            self._report(ids, features, times, assessments, outcome)
            outcome.records += records[: len(assessments)]
            if assessments and self.scored >= self._coverage_at:
                latest = features[len(assessments) - 1]
                outcome.coverage.append((self.scored, self._coverage(latest)))

    def end(self, ending: Ending) -> Alert | None:
        """Close the open incident, if there is one, here and in the detector."""
        if self.incident is None:
            return None
        incident, self.incident = self.incident, None
        self.detector.restart()
        return incident.close(ending)

    def to_state(self) -> dict[str, Any]:
        """Return a plain tree for `storage.dumps`."""
        return {
            "key": self.key,
            "partition": self.partition,
            "scored": self.scored,
            "roles": self.roles.to_state(),
            "incident": self.incident.to_state() if self.incident else None,
            "detector": self.detector.to_state(),
        }

    @classmethod
    def from_state(cls, plan: Plan, state: Any) -> Self:
        try:
            detector = plan.restore_detector(state["detector"])
            watch = cls(plan, state["key"], state["partition"], detector)
            watch.scored = int(state["scored"])
            watch.roles.restore(state["roles"])
            if state["incident"] is not None:
                watch.incident = Incident.from_state(state["incident"])
                if is_format_1(state["detector"]):
                    detector._resume_incident(int(PLAIN.calm_records))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise StateError(f"a saved model cannot be used: {error}") from error
        return watch

    def _split(
        self, ids: list[int], records: list[Record], outcome: Outcome
    ) -> tuple[list[Any], ...]:
        """Return the sound records' ids, those records, and a list for each of their `Parts`."""
        needs_time = isinstance(self.detector.window, timedelta)
        strict = needs_time or self.detector.timeseries
        if self.roles.all_features and not strict and all(records):
            absent = [None] * len(ids)
            return ids, records, records, absent, absent, absent
        split, rows = self.roles.split, []
        for id, record in zip(ids, records, strict=True):
            try:
                features, label, time, seconds = split(record, strict)
                if not features:
                    raise InputError("it has no field to score")
                if needs_time and seconds is None:
                    raise InputError("it has no time, which a window of a duration needs")
                rows.append((id, record, features, label, time, seconds))
            except InputError as error:
                outcome.rejects.append(refuse(id, record, error, self.partition))
                if isinstance(error, AmbiguousDate):
                    outcome.ambiguity = outcome.ambiguity or error
        return tuple(map(list, zip(*rows, strict=True)))

    def _report(
        self,
        ids: list[int],
        features: list[Record],
        times: list[Any],
        assessments: list[Assessment],
        outcome: Outcome,
    ) -> None:
        key, partition, add = self.key, self.partition, outcome.results.append
        self.scored += len(assessments)
        for id, record, time, found in zip(ids, features, times, assessments, strict=False):
            result = Result(
                id, key, time, found.score, found.lof, found.local, found.p_value,
                found.novel, False, found.label, partition, found.explanation,
            )  # fmt: skip
            if not found.ready:
                result.score = result.lof = result.local = result.p_value = None
                result.incident = self.incident.alert.incident if self.incident else None
                outcome.warming += 1
                if is_empty(record):
                    outcome.empty.add(id)
            else:
                result.evidence = found.evidence
                outcome.novel += found.novel
                if found.in_incident or self.incident:
                    self._follow_incident(found, result, outcome)
            if found.bad_values:
                result.bad_values = found.bad_values
                outcome.spoilt.append(result)
            if found.retyped:
                outcome.retyped += [(result, name) for name in found.retyped]
            add(result)

    def _coverage(self, latest: Record) -> dict[str, str | None]:
        wait = min(max(self.scored, _COVERAGE_FIRST), _COVERAGE_EVERY)
        self._coverage_at, reasons = self.scored + wait, self.detector.unwatched
        coverage = {str(name): reasons.get(name) for name in self.detector.fields}
        # A frozen model keeps no new field, but a record that has one is novel.
        crowded = None if self.detector.frozen else "too many fields come and go"
        return coverage | {n: why or crowded for n, why in why_unused(latest, coverage).items()}

    def _follow_incident(self, found: Assessment, result: Result, outcome: Outcome) -> None:
        """The first record after an adaptation may close one incident and open the next."""
        if self.incident and (found.adapted or not found.in_incident):
            ending: Ending = "adapted" if found.adapted else "calm"
            outcome.alerts.append((result.id, self.incident.close(ending)))
            self.incident = None
        if not found.in_incident:
            return
        if self.incident is None:
            self.incident, result.alert = Incident.open(result), True
            outcome.alerts.append((result.id, self.incident.alert))
        else:
            self.incident.extend(result)
        result.incident = self.incident.alert.incident
