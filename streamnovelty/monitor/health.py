"""Notices when the loop turns but the stream is not being watched."""

import logging
from collections import deque
from collections.abc import Collection

from streamnovelty.monitor.watch import Outcome

log = logging.getLogger(__name__)

RECENT, ENOUGH, BLIND_SHARE = 100, 20, 0.9
"""A partition is blind when that share of enough recent records was refused or empty."""


class Health:
    def __init__(self) -> None:
        self._wasted: dict[str | None, deque[bool]] = {}
        self._problem: str | None = None

    def count(self, partition: str | None, outcome: Outcome) -> None:
        """Take in one batch."""
        fates = [(result.id, result.id in outcome.empty) for result in outcome.results[-RECENT:]]
        fates += [(reject.id, True) for reject in outcome.rejects[-RECENT:]]
        recent = self._wasted.setdefault(partition, deque(maxlen=RECENT))
        recent.extend(wasted for _, wasted in sorted(fates))

    def check(self, held: Collection[str | None], outage: str | None) -> str | None:
        """Return what is wrong with the source or the partitions `held`, and log any change."""
        self._wasted = {name: fates for name, fates in self._wasted.items() if name in held}
        problem = outage or self._blindness()
        if problem != self._problem:
            self._problem = problem
            log.warning("%s", f"unhealthy: {problem}" if problem else "healthy again")
        return problem

    def _blindness(self) -> str | None:
        for partition, wasted in self._wasted.items():
            if len(wasted) >= ENOUGH and sum(wasted) >= BLIND_SHARE * len(wasted):
                place = partition or "the stream"
                return f"nearly all recent records of {place} were refused or empty"
        return None
