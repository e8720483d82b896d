"""One record's way from a point to a verdict.

    one look-up -> raw scores -> calibration -> evidence -> verdict -> quarantine

The step never changes the reference. `admission` does that between calls, at fixed counts of
records, so a single record is a batch of one.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inline, inner, record
from streamnovelty.neighbors.arrays import Chunk, Search, Window
from streamnovelty.neighbors.search import look_up
from streamnovelty.novelty import alarm, charts, members, quarantine
from streamnovelty.novelty.calibration import Calibration, combine, compress, rank
from streamnovelty.novelty.members import MEMBERS
from streamnovelty.novelty.parameters import WARM_UP, Parameters
from streamnovelty.novelty.quarantine import NO_PATTERN, Quarantine
from streamnovelty.scores import residual
from streamnovelty.scores.lof import query_lof
from streamnovelty.scores.residual import Residuals

# What a call does beside judging: nothing; follow the stream; also learn; learn without doubt.
PEEK, FOLLOW, LEARN, TRUST = range(4)

# Suspects in a row up to this many are lone outliers, and more are a movement of the stream.
_LONE_RUN = 3
# The members' mean surprise is skewed, and its level moves with the time of day.
_SURPRISE_CHART_CAP = 3.0

PROGRESS = record(
    seen="i8",  # records learnt
    run="i8",  # suspects in a row
    shift="f8",  # the evidence over time
    peak="f8",  # its highest since it began to stir
    pattern="i8",  # of the open episode
    era="i8",  # the record from which on the statistics have learnt
    alarming="f8",  # records above the alarm level in the open episode
    adapted="?",  # the next record is to say so
    time="f8",
    interval="f8",  # the mean seconds between records
    intervals="f8",  # that it rests on
)
# An episode is an incident at the fixed level that decides what is learnt.
EPISODE, INCIDENT = range(2)
ARRIVAL = record(time="f8", clock="f8", label="i4", number="i8")
VERDICT = record(
    score="f8",
    lof="f8",
    local="f8",
    p_value="f8",
    ready="?",
    label="i4",
    evidence="f8",
    in_incident="?",
    adapted="?",
    opens="?",
    surprise="f8",  # of the record by itself
    shift="f8",
    shifted_chart="i8",  # the signal's chart that has strayed furthest, or -1
    raw=("f4", MEMBERS),
)


class State(NamedTuple):
    """`notes` is the reference's ring, in which the engine's sample 0 has position `offset`."""

    p: Parameters
    progress: Array
    alarms: Array
    calibration: Calibration
    residuals: Residuals
    charts: Array
    quarantine: Quarantine
    notes: Array
    offset: int
    window: int
    budget: tuple[float, float]


class Batch(NamedTuple):
    """A row of each for every record, and working memory."""

    rows: Array
    arrivals: Array
    geometry: Array
    predictions: Array
    verdicts: Array
    work: Array


@entry
def step(
    window: Window,
    search: Search,
    chunk: Chunk,
    start: int,
    state: State,
    batch: Batch,
    workspace: tuple[Array, Array, Array],
    mode: int,
) -> int:
    """A query that is still current keeps the geometry that scoring it left in the batch."""
    status, p = search.status[0], state.p
    for i in range(start, len(chunk.points)):
        point, geometry, verdict = chunk.points[i], batch.geometry[i], batch.verdicts[i]
        if not status.current:
            look_up(window, search, chunk, i, members.NEIGHBORS)
            geometry.lof = query_lof(window, search, point, False)
            if status.wanted:
                return i
            members.measure(
                window, search.found[: status.near], point, state.notes, state.offset,
                p.trusted_weight, workspace, geometry, batch.predictions[i],
            )  # fmt: skip
        # A class vouches for its record, and warm-up has nothing to doubt one by.
        is_vouched = batch.arrivals[i].label != 0 or state.progress[0].seen < WARM_UP
        own_mode = TRUST if mode == LEARN and is_vouched else mode
        _decide(state, batch, i, point, own_mode)
        if mode >= LEARN and verdict.surprise <= p.suspect:
            found = search.found[: status.near]
            members.mark_used(window, found, state.notes, state.offset, state.progress[0].seen)
    status.current = len(chunk.points) == 1 and mode == PEEK
    return len(chunk.points)


@inner
def _decide(state: State, batch: Batch, i: int, point: Array, mode: int) -> None:
    p, progress, work, advance = state.p, state.progress[0], batch.work, mode > PEEK
    geometry, verdict, arrival = batch.geometry[i], batch.verdicts[i], batch.arrivals[i]

    volatility, memory = _score(state, batch.rows[i], geometry, batch.predictions[i], work, verdict.raw)
    own, mean, evidence = combine(state.calibration, verdict.raw, memory, p)

    recurrence = 0.0
    if own > p.suspect / 2:
        runs = state.calibration.tails[members.VARIANCE].run_length
        recurrence = quarantine.recurrence(
            state.quarantine, point, geometry.radius, progress.seen, state.window, runs
        )
    verdict.surprise = own + min(recurrence, p.recurrence_cap)
    run = progress.run + 1 if verdict.surprise > p.suspect else 0
    verdict.shift, verdict.shifted_chart = progress.shift, -1
    # A lone outlier is not the start of a shift, so the charts pass over it.
    if not 0 < run < _LONE_RUN or progress.shift > p.alarm:
        nearest = state.notes[geometry.nearest[0] % len(state.notes)]
        is_remembered = nearest.retained or nearest.number < progress.era
        _chart(state, work, mean, is_remembered, mode, verdict)

    verdict.ready = progress.seen >= WARM_UP
    evidence = max(evidence, verdict.shift, recurrence - p.x_sp)
    if evidence > p.alarm:  # What a chart can see is bounded, but chance does not keep it up.
        evidence += min(progress.alarming / p.x_last, p.recurrence_cap)
    verdict.evidence = evidence if verdict.ready else 0.0
    verdict.score = _with_shift(verdict.surprise, verdict.shift, progress.peak, p)
    verdict.p_value = 10.0 ** -min(verdict.score, 300.0) if verdict.ready else 1.0
    verdict.lof, verdict.local, verdict.label = geometry.lof, geometry.local, geometry.label
    level = alarm.incident_level(state.budget[0], state.budget[1], progress.interval)
    was_open = state.alarms[INCIDENT].open
    verdict.in_incident = alarm.follow(state.alarms[INCIDENT], verdict.evidence, level, p, advance)
    verdict.opens, verdict.adapted = verdict.in_incident and not was_open, progress.adapted

    if advance:
        elapsed = _tick(progress, arrival.time)
        progress.run, progress.shift, progress.adapted = run, verdict.shift, False
        progress.peak = max(progress.peak, verdict.shift) if verdict.shift > p.stirring else 0.0
        if mode >= LEARN:
            _hold(state, batch, i, point, recurrence, elapsed, mode == TRUST)
        withheld = state.alarms[EPISODE].open
        progress.alarming = progress.alarming + (evidence > p.alarm) if withheld else 0.0
        if withheld:
            residual.excuse(state.residuals, work, state.charts, p.sudden)
        residual.follow(state.residuals, work, volatility, p.sudden, withheld)


@inline
def _score(
    state: State, row: Array, geometry: np.record, prediction: Array, work: Array, raw: Array
) -> tuple[float, float]:
    """Fill in the `raw` scores, and return what `residual.volatility` does."""
    norm, drift = residual.residual_norm(state.residuals, row, prediction, work, state.p.x_small)
    residual.standardise(state.residuals, work, state.p.x_rel)
    volatility, memory = residual.volatility(state.residuals, work, state.p.step_clip)
    # The part of the distance to the neighbours that drift does not account for.
    rest = math.sqrt(min(max(1 - drift / (geometry.spread + 1e-30), 1e-4), 1.0))
    # Within a cluster too small to fill a neighbourhood, LOF and the residual would be huge.
    apart = min(state.p.x_cover * geometry.cover / math.sqrt(geometry.spread + 1e-30), 1.0)
    raw[members.DISTANCE] = compress(rest * geometry.distance)
    raw[members.LOF] = compress(1 + apart**2 * rest * (geometry.lof - 1))
    raw[members.VARIANCE] = compress(rest * geometry.variance)
    raw[members.RESIDUAL] = compress(apart * norm)
    raw[members.VOLATILITY] = compress(math.sqrt(volatility))
    raw[members.BY_CLASS] = compress(rest * geometry.by_class)
    return volatility, memory


@inner
def _chart(
    state: State, work: Array, mean: float, is_remembered: bool, mode: int, verdict: np.record
) -> None:
    """Each signal's value, activity and adjusted value has a chart. The last is of `mean`.

    A record that `is_remembered` is like normal ones from before the charts' time.
    """
    p, signals, last = state.p, len(state.residuals.signals), len(state.charts) - 1
    multiplicity, highest = math.log10(len(state.charts) * len(charts.SPANS) / 2), 0.0
    for c, chart in enumerate(state.charts):
        if c < signals:
            value, predicted = work[residual.VALUE, c], work[residual.PREDICTED, c]
        elif c < 2 * signals:
            value, predicted = work[residual.ACTIVITY, c - signals], np.nan
        elif c < last:
            j = c - 2 * signals
            value, predicted = work[residual.ADJUSTED, j], work[residual.ADJUSTED_PREDICTED, j]
        else:
            # Where the reference is thin for a known reason, scores run high without a shift.
            is_thin = is_remembered or residual.is_catching_up(state.residuals)
            value, predicted = chart.level if is_thin else min(mean, _SURPRISE_CHART_CAP), np.nan
        z = charts.standardised(chart, value, predicted if is_remembered else np.nan)
        if math.isnan(z):
            continue
        own = charts.chart_surprise(chart, z, c == last, p, mode > PEEK)
        if mode >= LEARN:
            charts.learn(chart, z, own, own - multiplicity, mode == TRUST, p)
        if own > highest:
            highest, verdict.shifted_chart = own, c if c < last else verdict.shifted_chart
    verdict.shift = max(highest - multiplicity, 0.0)


@inline
def _with_shift(surprise: float, shift: float, peak: float, p: Parameters) -> float:
    """A record that takes a shift to a new height is as surprising as the shift.

    The others may be ordinary records among faulty ones, so they rank high without being novel.
    """
    if shift > max(peak, p.x_peak):
        return max(surprise, shift)
    lift = 2 * max(shift - p.x_dead, 0.0)
    return max(surprise, p.shift_cap * lift / (lift + p.shift_cap))


@inline
def _tick(progress: np.record, time: float) -> float:
    """The seconds since the last record. A long gap counts as an hour, or as a few intervals."""
    elapsed = time - progress.time
    progress.time = progress.time if math.isnan(time) else time
    if math.isnan(elapsed):
        return float(progress.interval)
    longest = max(8 * progress.interval, 3600.0) if progress.intervals else np.inf
    elapsed = min(max(elapsed, -progress.interval), longest)
    progress.intervals = min(progress.intervals + 1, 1000.0)
    progress.interval += (elapsed - progress.interval) / progress.intervals
    return float(elapsed)


@inner
def _hold(
    state: State,
    batch: Batch,
    i: int,
    point: Array,
    recurrence: float,
    elapsed: float,
    trusted: bool,
) -> None:
    """Put the record in quarantine, with what is known against it."""
    p, progress, held = state.p, state.progress[0], state.quarantine
    verdict, arrival, radius = batch.verdicts[i], batch.arrivals[i], batch.geometry[i].radius
    was_open = state.alarms[EPISODE].open
    in_episode = alarm.follow(state.alarms[EPISODE], verdict.evidence, p.alarm, p, True)
    if in_episode and not was_open:
        progress.pattern = quarantine.join_pattern(held, point, radius, progress.seen)
    stirring = verdict.shift > p.stirring
    shifted = in_episode and stirring and not trusted
    if shifted:
        quarantine.withhold_onset(held, progress.pattern)
        residual.discard(state.residuals)
    elif verdict.surprise <= p.extreme or trusted:
        residual.accumulate(state.residuals, batch.work, p.winsor)

    # A long run of mild suspects that raises no alarm is drift, which the reference must follow.
    is_outlier = progress.run > 0 and (in_episode or progress.run <= _LONE_RUN)
    suspect = shifted or (is_outlier and not trusted)
    pattern = progress.pattern if suspect and in_episode else NO_PATTERN
    if suspect and not in_episode and recurrence >= p.recurrence_cap:
        pattern = quarantine.join_pattern(held, point, radius, progress.seen)

    at = held.size[0]
    held.size[0] += 1
    entry, count = held.entries[at], state.calibration.tails[members.DISTANCE].count
    entry.number, entry.time, entry.clock = arrival.number, arrival.time, arrival.clock
    entry.label, entry.elapsed, entry.pattern = arrival.label, elapsed, pattern
    entry.surprise, entry.run, entry.reviewed = verdict.surprise, min(progress.run, 2**30), False
    entry.stirring, entry.shifted, entry.suspect, entry.trusted = (
        stirring,
        shifted,
        suspect,
        trusted,
    )
    # Suspects that a slow signal brings one after another are not separate occasions.
    entry.witness = (
        suspect and progress.run == 1 and not residual.is_slow(state.residuals, batch.work)
    )
    # The most typical third of records vouch in full, and the least typical tenth not at all.
    typical = rank(state.calibration, members.DISTANCE, verdict.raw[members.DISTANCE]) / (count + 1)
    entry.trust = min(max((0.9 - typical) / 0.6, 0.0), 1.0)
    _copy(verdict.raw, entry.raw)
    _copy(batch.rows[i], held.rows[at])
    _copy(point, held.points[at])
    progress.seen = max(progress.seen, arrival.number + 1)


@inline
def _copy(source: Array, target: Array) -> None:
    for j in range(len(target)):
        target[j] = source[j] if j < len(source) else np.nan
