"""Notices when the loop turns but the stream is not being watched."""

import logging
from collections import deque
from collections.abc import Collection

from streamnovelty.monitor.ports import Reject, Result

log = logging.getLogger(__name__)

RECENT, ENOUGH, BLIND_SHARE = 100, 20, 0.9
"""A partition is blind when that share of its recent records was refused, if there are enough."""


class Health:
    def __init__(self) -> None:
        self._refused: dict[str | None, deque[bool]] = {}
        self._problem: str | None = None

    def count(self, partition: str | None, results: list[Result], rejects: list[Reject]) -> None:
        """Take in one batch. Both lists are in the order of their ids."""
        fates = [(result.id, False) for result in results[-RECENT:]]
        fates += [(reject.id, True) for reject in rejects[-RECENT:]]
        recent = self._refused.setdefault(partition, deque(maxlen=RECENT))
        recent.extend(refused for _, refused in sorted(fates))

    def check(self, held: Collection[str | None], outage: str | None) -> str | None:
        """Return what is wrong with the source or the partitions `held`, and log any change."""
        self._refused = {name: fates for name, fates in self._refused.items() if name in held}
        problem = outage or self._blindness()
        if problem != self._problem:
            self._problem = problem
            log.warning("%s", f"unhealthy: {problem}" if problem else "healthy again")
        return problem

    def _blindness(self) -> str | None:
        for partition, refused in self._refused.items():
            if len(refused) >= ENOUGH and sum(refused) >= BLIND_SHARE * len(refused):
                return f"nearly all recent records of {partition or 'the stream'} were refused"
        return None
