"""The clock of a time window. It never runs backwards, whatever the timestamps do."""

import math
from dataclasses import dataclass

# This many records in a row, each over a window behind, mean that the newest time was wrong.
_PATIENCE = 16


@dataclass(slots=True)
class Clock:
    duration: float
    newest: float | None = None
    offset: float = 0.0
    far_behind: int = 0

    def advance(self, time: float) -> float:
        """The reading for a sample stamped `time`. Late ones, and NaN, count as current."""
        time = float(time)  # The fields are saved, so they hold no subclass.
        if self.newest is None:
            self.newest = time
        elif not math.isnan(time):
            self.far_behind = self.far_behind + 1 if time < self.newest - self.duration else 0
            if self.far_behind >= _PATIENCE:
                self.offset += self.newest - time
                self.newest, self.far_behind = time, 0
            self.newest = max(self.newest, time)
        return self.newest + self.offset
