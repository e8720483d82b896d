"""The clock of a time window. It never runs backwards or stops, whatever the timestamps do.

One stamp cannot show whether time has jumped or the stamp is wrong, so a jump either way counts
only once the stamps after it agree.
"""

import itertools
import math
import statistics

import msgspec

# The reading of a sample whose stamp is in doubt. It gets the next reading that is not.
UNDATED = -1e300

# So many stamps confirm a leap ahead, and so many in a row, each over a window behind, a step back.
_AHEAD_TO_CONFIRM, _BEHIND_TO_CONFIRM = 8, 16
# A step is a leap if it is over this share of the window and over so many usual steps.
_LEAP_SHARE, _LEAP_STEPS = 1 / 16, 4
# The stamps are stuck after so many records without a step, and so many times the usual number.
_STUCK_RECORDS, _STUCK_FACTOR = 256, 8
# Stamps that have never moved give no pace, so a window is then taken to hold so many records.
_WINDOW_WITHOUT_PACE = 5000
_FEWEST_STEPS_KEPT = 16


class Clock(msgspec.Struct):
    """A reading is `newest` plus `offset`, plus the time by the usual pace while stamps are stuck.

    No field is mutable, so a shallow copy is a whole one.
    """

    duration: float
    newest: float | None = None
    offset: float = 0.0
    far_behind: int = 0
    far_ahead: tuple[float, ...] = ()
    before_step_back: tuple[float, float] | None = None  # `newest` and `offset`
    waiting: int = 0  # records since `newest` last moved
    # Totals over the last window or two, which give the usual step and pace.
    steps: float = 0.0
    seconds: float = 0.0
    records: float = 0.0

    def advance(self, time: float) -> float:
        """The reading for a sample stamped `time`. Late ones, and NaN, count as current."""
        time = float(time)  # The fields are saved, so they hold no subclass.
        if self.newest is None:
            self.newest = time
            return time
        self.waiting += 1
        step = time - self.newest
        leap = max(_LEAP_SHARE * self.duration, _LEAP_STEPS * self.seconds / max(self.steps, 1))
        if not math.isnan(step):
            self.far_behind = self.far_behind + 1 if step < -self.duration else 0
        if step > leap:
            self.far_ahead += (time,)
            if len(self.far_ahead) < _AHEAD_TO_CONFIRM:
                return UNDATED
            self._leap(self.newest, leap)
        elif step > 0:
            self._step_to(time, step, leap)
        elif step <= 0:
            self.far_ahead = self.far_ahead[1:]  # A majority decides, as late stamps always occur.
            if self.far_behind >= _BEHIND_TO_CONFIRM:
                self.before_step_back = self.newest, self.offset
                self.newest, self.offset, self.far_behind = time, self.offset - step, 0
        return self.newest + self.offset + self._time_stuck()

    def _step_to(self, time: float, step: float, leap: float) -> None:
        self.offset += max(self._time_stuck() - step, 0)
        self.records += min(self.waiting, self._patience())
        self.steps, self.seconds = self.steps + 1, self.seconds + min(step, leap)
        self.newest, self.waiting, self.far_ahead = time, 0, ()
        if self.seconds > 2 * self.duration and self.steps > _FEWEST_STEPS_KEPT:
            self.steps, self.seconds = self.steps / 2, self.seconds / 2
            self.records /= 2

    def _leap(self, newest: float, leap: float) -> None:
        """Go to the earliest stamp ahead, and on through those that are in step with it."""
        stamps = sorted(self.far_ahead)
        first = stamps[0]
        apart = statistics.median(later - stamp for stamp, later in itertools.pairwise(stamps))
        leap = max(leap, _LEAP_STEPS * apart)
        if self.before_step_back and first >= self.before_step_back[0]:
            # The step back was the fault, and the time that it undid has not passed.
            self.offset = max(self.before_step_back[1], self.offset - (first - newest))
            self.before_step_back = None
        self._step_to(first, first - newest, leap)
        for stamp, later in itertools.pairwise(stamps):
            if later - stamp > leap:
                break
            if later > stamp:
                self._step_to(later, later - stamp, leap)

    def _patience(self) -> float:
        if self.steps < 1:
            return _WINDOW_WITHOUT_PACE
        return max(_STUCK_RECORDS, _STUCK_FACTOR * self.records / self.steps)

    def _time_stuck(self) -> float:
        if self.waiting <= _STUCK_RECORDS:
            return 0.0
        has_pace = self.records >= 1
        pace = self.seconds / self.records if has_pace else self.duration / _WINDOW_WITHOUT_PACE
        return max(self.waiting - self._patience(), 0) * pace
