"""Rates and rhythm, from all the values so far."""

from itertools import pairwise

import numpy as np


def rates(totals, times):
    """Each increment for one interval. Gaps in the values or the times spread it."""
    found, usual = np.full(len(totals), np.nan), 0.0
    present = np.flatnonzero(~np.isnan(totals))
    for before, now in pairwise(present):
        elapsed, intervals = times[now] - times[before], now - before
        if usual and elapsed > 1.5 * intervals * usual:
            intervals = elapsed / usual
        found[now] = (totals[now] - totals[before]) / intervals
        if elapsed >= 0:
            usual = usual + (min(elapsed, 2 * usual) - usual) / 16 if usual else elapsed
    return found


def _usual(visits, fallback):
    return np.median([*visits[::-1], fallback][:3]) if len(visits) > 1 else fallback


def _over_hours(visits):
    usual = sorted(_usual(each, each[-1]) for each in visits if each)
    return usual[len(usual) // 2] if usual else np.nan


class Rhythm:
    """For a number with fractions, at times that go forward."""

    def __init__(self):
        self.days, self.weeks, self.reaches = ([[] for _ in range(n)] for n in (24, 168, 24))
        self.level, self.errors, self.measured = np.nan, np.zeros(3), 0
        self.hour, self.values, self.phase = None, [], 0.0

    def forecasts(self, hour):
        daily = _usual(self.days[hour % 24], self.level)
        return np.array([self.level, daily, _usual(self.weeks[hour % 168], daily)])

    def seasonal(self, hour):
        forecast = self.level
        for i in (1, 2):
            simpler = self.errors[:i].min()
            skill = 1 - self.errors[i] / simpler if simpler else 0
            weight = np.clip(skill * self.measured / (self.measured + 2) / 0.12 - 1, 0, 1)
            forecast += weight * (self.forecasts(hour)[i] - forecast)
        return forecast - self.level

    def adjust(self, value, time):
        """The adjusted value and the seasonal part."""
        if np.isnan(self.level):
            return value, 0.0
        hour = int(time // 3600)
        around = [self.seasonal(hour + step) for step in (-1, 0, 1)]
        slope = np.median([0, *np.diff(around)])
        seasonal = around[1] + slope * (time % 3600 / 3600 - self.phase)
        reach, widest = _usual(self.reaches[hour % 24], 0), 2 * _over_hours(self.reaches)
        shrink = widest / 2 / reach if reach > widest else 1
        return self.level + shrink * (value - seasonal - self.level), seasonal

    def observe(self, value, time):
        if self.values and time // 3600 > self.hour:
            self._end_hour(np.mean(self.values))
        self.hour = int(time // 3600)
        self.values.append(value)
        span = 24 * len(self.values) if self.measured else 32
        self.phase += (time % 3600 / 3600 - self.phase) / span

    def _end_hour(self, mean):
        if len(self.days[self.hour % 24]) > 1:
            self.measured += 1
            swing = np.ptp([self.level, *(_usual(each, self.level) for each in self.days)])
            errors = np.minimum(abs(mean - self.forecasts(self.hour)), 2 * swing)
            self.errors += (errors - self.errors) / min(self.measured, 168)
        self.days[self.hour % 24].append(mean)
        self.weeks[self.hour % 168].append(mean)
        self.reaches[self.hour % 24].append(abs(self.values - mean).max())
        self.level, self.values = _over_hours(self.days), []
