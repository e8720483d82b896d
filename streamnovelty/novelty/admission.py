"""What joins the reference. A record is held with what is known against it, then reviewed."""

from typing import Any, NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, inline, inner
from streamnovelty.novelty import charts, quarantine
from streamnovelty.novelty.parameters import LONE_RUN, Parameters
from streamnovelty.novelty.quarantine import NO_PATTERN
from streamnovelty.novelty.state import EPISODE, Batch, State
from streamnovelty.scores import residual

# So many extreme scores may teach the calibration at once. It ignores its dozen highest.
_MOST_TOKENS = 4.0
# Only the start of a burst may leak, or a lasting fault would be learnt record by record.
_LONGEST_LEAKING_RUN = 16


@inner
def hold(
    state: State, batch: Batch, i: int, point: Array, elapsed: float, opens: bool, trusted: bool
) -> None:
    """Put a record in quarantine. `opens` says that it has opened an episode."""
    p, progress, held = state.p, state.progress[0], state.quarantine
    verdict, arrival, radius = batch.verdicts[i], batch.arrivals[i], batch.geometry[i].closest[1]
    in_episode, stirring = state.alarms[EPISODE].open, verdict.shift > p.stirring
    if opens:
        progress.pattern = quarantine.join_pattern(held, point, radius, progress.seen)
    shifted = in_episode and stirring and not trusted
    if shifted:
        quarantine.withhold_onset(held, progress.pattern)
    if shifted or charts.any_on_probation(state.charts):
        residual.discard(state.residuals)
    elif verdict.surprise <= p.extreme or trusted:
        residual.accumulate(state.residuals, batch.work, p.winsor)

    # A long run of mild suspects that raises no alarm is drift, which the reference must follow.
    is_outlier = verdict.own + verdict.recurrence > p.suspect
    is_outlier &= in_episode or progress.run <= LONE_RUN
    suspect = shifted or (is_outlier and not trusted)
    pattern = progress.pattern if suspect and in_episode else NO_PATTERN
    is_odd = verdict.own > state.odd and verdict.serial < 1 and not trusted
    witness = is_odd and (suspect or progress.run == 0)

    at = held.size[0]
    held.size[0] += 1
    entry = held.entries[at]
    entry.number, entry.time, entry.clock = arrival.number, arrival.time, arrival.clock
    entry.label, entry.elapsed, entry.pattern = arrival.label, elapsed, pattern
    entry.surprise, entry.run, entry.reviewed = verdict.surprise, min(progress.run, 2**30), False
    entry.stirring, entry.shifted, entry.suspect = stirring, shifted, suspect
    entry.trusted, entry.witness, entry.trust = trusted, witness, _trust(verdict.distance)
    _copy(verdict.raw, entry.raw)
    _copy(batch.rows[i], held.rows[at])
    _copy(point, held.points[at])
    progress.seen = max(progress.seen, arrival.number + 1)


@inline
def _trust(distance_surprise: float) -> float:
    """The most typical 30% of records vouch in full, and the least typical tenth not at all."""
    return float(min(max((10.0**-distance_surprise - 0.1) / 0.6, 0.0), 1.0))


@inline
def _copy(source: Array, target: Array) -> None:
    for j in range(len(target)):
        target[j] = source[j] if j < len(source) else np.nan


class Review(NamedTuple):
    """Masks over the quarantine's entries."""

    calibrating: Array
    admitted: Array
    kept: Array


class Admission:
    def __init__(self, parameters: Parameters) -> None:
        self._p = parameters
        self._tokens = _MOST_TOKENS
        self._patterns: dict[int, tuple[float, float]] = {}

    def review(
        self,
        entries: Array,
        settled: int,
        seen: int,
        wait: float,
        window: int,
        capacity: int,
        may_adapt: bool,
    ) -> Review:
        """Judge the first `settled` entries. The others wait on a shift that is still stirring."""
        p, suspect, surprise = self._p, entries["suspect"], entries["surprise"]
        fresh = ~entries["reviewed"]
        fresh[settled:] = False
        calibrating = fresh & (surprise <= p.extreme) & ~entries["shifted"]
        admitted = fresh & ~suspect & ~entries["witness"]
        entries["reviewed"][:settled] = True
        # A young calibration underestimates its tail more often, and must be able to learn that.
        earned = np.count_nonzero(fresh) * max(p.leak, 3 / seen)
        self._tokens = min(self._tokens + earned, max(_MOST_TOKENS, earned))

        in_pattern = entries["pattern"] != NO_PATTERN
        if (extreme := fresh & (surprise > p.extreme)).any():
            leaked = self._leak(entries, extreme if may_adapt else extreme & ~in_pattern)
            calibrating[leaked] = True
            admitted[leaked] |= surprise[leaked] < p.leak_admitted
        if (joined := fresh & in_pattern).any():
            self._count(entries[joined])

        age = seen - entries["number"]
        admitted |= entries["reviewed"] & ~in_pattern & (age > wait)
        kept = ~admitted & (age <= p.thinning * window)
        # Only patterns need a bound. All others leave when their wait is over.
        held = np.flatnonzero((kept & in_pattern)[:settled])
        kept[held[: max(len(held) - capacity, 0)]] = False
        if self._patterns and (in_pattern & ~kept).any():
            left = set(entries["pattern"][kept].tolist())
            self._patterns = {key: size for key, size in self._patterns.items() if key in left}
        return Review(calibrating, admitted, kept)

    def lasted(self, pattern: int) -> tuple[float, float]:
        """The records and the seconds that a pattern in quarantine has had."""
        return self._patterns.get(pattern, (0.0, 0.0))

    def forget(self, patterns: Array) -> None:
        for pattern in set(patterns.tolist()):
            self._patterns.pop(pattern, None)

    def thinned(self, entries: Array) -> Array:
        """Which of them a full reference takes: a share that no period can alias with."""
        drawn: Array = entries["number"] * 0.6180339887498949 % 1 < 1 / self._p.thinning
        return np.asarray(drawn | entries["trusted"])

    def _leak(self, entries: Array, extreme: Array) -> Array:
        """Heavy tails must be learnt, and frequent faults must not. A token bucket parts them."""
        at = np.flatnonzero(extreme & (entries["run"] <= _LONGEST_LEAKING_RUN))
        at = at[np.argsort(-entries["surprise"][at], kind="stable")]
        # A burst is one observation: its peak.
        peaks = np.unique((entries["number"] - entries["run"])[at], return_index=True)[1]
        leaked: Array = at[np.sort(peaks)][: int(self._tokens)]
        self._tokens -= len(leaked)
        return leaked

    def _count(self, members: Array) -> None:
        for pattern in np.unique(members["pattern"]).tolist():
            elapsed = members["elapsed"][members["pattern"] == pattern]
            records, seconds = self.lasted(pattern)
            self._patterns[pattern] = records + len(elapsed), seconds + float(elapsed.sum())

    def to_state(self) -> dict[str, Any]:
        patterns = [[pattern, *size] for pattern, size in self._patterns.items()]
        return {"tokens": self._tokens, "patterns": patterns}

    def restore(self, state: dict[str, Any]) -> None:
        self._tokens = float(np.clip(np.nan_to_num(float(state["tokens"])), 0, _MOST_TOKENS))
        self._patterns = {int(key): (float(n), float(s)) for key, n, s in state["patterns"]}
