"""One record's way from a point to a verdict.

    one look-up -> raw scores -> calibration -> evidence -> verdict -> quarantine

The step never changes the reference. The review of the quarantine does that between calls, at fixed
counts of records, so a single record is a batch of one.
"""

import math

from streamnovelty.kernels.compile import Array, entry, inline, inner
from streamnovelty.neighbors.arrays import Chunk, Search, Window
from streamnovelty.neighbors.search import look_up
from streamnovelty.novelty import admission, alarm, evidence, members
from streamnovelty.novelty.calibration import combine, compress, surprise_of_sum
from streamnovelty.novelty.parameters import LONE_RUN, WARM_UP
from streamnovelty.novelty.state import (
    EPISODE,
    INCIDENT,
    LEARN,
    PEEK,
    TRUST,
    Batch,
    State,
    keep_time,
)
from streamnovelty.scores import residual
from streamnovelty.scores.lof import query_lof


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
    status, p, progress = search.status[0], state.p, state.progress[0]
    for i in range(start, len(chunk.points)):
        point, geometry = chunk.points[i], batch.geometry[i]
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
        is_vouched = batch.arrivals[i].label != 0 or progress.seen < WARM_UP
        _decide(state, batch, i, point, TRUST if mode == LEARN and is_vouched else mode)
        if mode >= LEARN and progress.run == 0:
            found = search.found[: status.near]
            members.mark_used(window, found, state.notes, state.offset, progress.seen)
    status.current = len(chunk.points) == 1 and mode == PEEK
    return len(chunk.points)


@inner
def _decide(state: State, batch: Batch, i: int, point: Array, mode: int) -> None:
    p, progress, work, advance = state.p, state.progress[0], batch.work, mode > PEEK
    geometry, verdict = batch.geometry[i], batch.verdicts[i]

    volatility = _raw_scores(state, batch, i)
    own, own_evidence, verdict.distance = combine(
        state.calibration, verdict.raw, verdict.serial, progress.run, p
    )
    verdict.own = own

    evidence.over_space(state, point, geometry.closest[1], verdict)
    run = progress.run + 1 if own > p.suspect else 0
    verdict.shift, verdict.shifted_chart = progress.shift, -1
    # A lone outlier is not the start of a shift, so the charts pass over it.
    if not 0 < run < LONE_RUN or progress.shift > p.alarm:
        evidence.over_time(state, work, mode, verdict)
    support = p.recurrence_weight * verdict.recurrence + verdict.serial * verdict.shift
    verdict.raw[members.SUM] = own + support
    verdict.surprise = surprise_of_sum(state.calibration, verdict.raw[members.SUM])

    verdict.ready, verdict.evidence = progress.seen >= WARM_UP, 0.0
    if verdict.ready:
        # Records that are independent of each other are no suspects in a row by chance.
        own_evidence += (1 - verdict.serial) * math.log10(min(max(run, 1), LONE_RUN))
        verdict.evidence = evidence.for_incident(own_evidence, verdict, progress.alarming, p)
    verdict.score = evidence.score(verdict, progress.peak, p)
    verdict.p_value = 10.0 ** -min(verdict.score, 300.0) if verdict.ready else 1.0
    verdict.lof, verdict.local, verdict.label = geometry.lof, geometry.local, geometry.label
    incident, level = state.alarms[INCIDENT], alarm.incident_level(state.budget, progress.interval)
    was_open = incident.open
    verdict.in_incident = alarm.follow(incident, verdict.evidence, level, p, advance)
    verdict.opens, verdict.adapted = verdict.in_incident and not was_open, progress.adapted

    if advance:
        progress.run = run
        _move_on(state, batch, i, point, volatility, mode)


@inline
def _raw_scores(state: State, batch: Batch, i: int) -> float:
    """Fill in the verdict's `raw` scores and `serial`. Returns the squared volatility."""
    p, residuals, work = state.p, state.residuals, batch.work
    geometry, verdict, raw = batch.geometry[i], batch.verdicts[i], batch.verdicts[i].raw
    norm, drift = residual.residual_norm(
        residuals, batch.rows[i], batch.predictions[i], geometry.spread / p.far_neighbors, work
    )
    residual.standardise(residuals, work, p.winsor)
    volatility, verdict.serial = residual.volatility(residuals, work, p.step_clip)
    # The part of the distance to the neighbours that drift does not account for.
    rest = math.sqrt(min(max(1 - drift / (geometry.spread + 1e-30), 1e-4), 1.0))
    # Within a cluster too small to fill a neighbourhood, LOF and the residual would be huge.
    reach = math.sqrt(geometry.spread + 1e-30) / p.small_cluster
    first, third = min(geometry.closest[0] / reach, 1.0), min(geometry.closest[2] / reach, 1.0)
    raw[members.DISTANCE] = compress(rest * geometry.distance)
    raw[members.LOF] = compress(1 + first**2 * rest * (geometry.lof - 1))
    raw[members.VARIANCE] = compress(rest * geometry.variance)
    raw[members.RESIDUAL] = compress(third * norm) if len(residuals.signals) else math.nan
    raw[members.VOLATILITY] = compress(math.sqrt(volatility))
    raw[members.BY_CLASS] = compress(rest * geometry.by_class)
    return volatility


@inline
def _move_on(
    state: State, batch: Batch, i: int, point: Array, volatility: float, mode: int
) -> None:
    p, progress, verdict = state.p, state.progress[0], batch.verdicts[i]
    elapsed, was_open = keep_time(progress, batch.arrivals[i].time), state.alarms[EPISODE].open
    in_episode = alarm.follow(state.alarms[EPISODE], verdict.evidence, p.alarm, p, True)
    progress.shift, progress.adapted = verdict.shift, False
    progress.peak = max(progress.peak, verdict.evidence) if in_episode else 0.0
    progress.alarming = progress.alarming + (verdict.evidence > p.alarm) if in_episode else 0.0
    if mode >= LEARN:
        admission.hold(state, batch, i, point, elapsed, in_episode and not was_open, mode == TRUST)
    if in_episode:
        residual.excuse(state.residuals, batch.work, state.charts, p.sudden)
    residual.follow(state.residuals, batch.work, volatility, in_episode)
