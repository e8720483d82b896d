"""The clock of a time window. It never runs backwards, whatever the timestamps do."""

from dataclasses import dataclass

from streamnovelty.errors import InputError

# This many records in a row, each over a window behind, mean that the newest time was wrong.
_PATIENCE = 16


@dataclass(slots=True)
class Clock:
    duration: float
    newest: float | None = None
    offset: float = 0.0
    far_behind: int = 0

    def advance(self, time: float | None) -> float:
        """The reading for a sample stamped `time`. Late or unstamped samples count as current."""
        if self.newest is None:
            if time is None:
                raise InputError("a window given as a duration needs each sample's time: pass t=")
            self.newest = time
        elif time is not None:
            self.far_behind = self.far_behind + 1 if time < self.newest - self.duration else 0
            if self.far_behind >= _PATIENCE:
                self.offset, self.newest, self.far_behind = (
                    self.offset + self.newest - time,
                    time,
                    0,
                )
            self.newest = max(self.newest, time)
        return self.newest + self.offset
