"""Refused records are described, reported and counted. A file of little else is stopped."""

import logging
from bisect import bisect_left
from collections import Counter
from operator import attrgetter

from streamnovelty.errors import InputError
from streamnovelty.monitor.encoding import encode_json
from streamnovelty.monitor.ports import Reject, Result

log = logging.getLogger(__name__)

MAX_TEXT = 1000
REPORT_FIRST, REPORT_EVERY = 20, 1000
HOPELESS_SHARE, HOPELESS_COUNT = 0.9, 1000


def refuse(id: int, record: object, reason: object, partition: str | None) -> Reject:
    try:
        text = encode_json(record)[: 4 * MAX_TEXT].decode(errors="ignore")
    except (TypeError, ValueError, RecursionError):
        text = ""
    return Reject(id, str(reason)[:MAX_TEXT], text[:MAX_TEXT], partition=partition)


class Refusals:
    """Unless it `may_stop` the stream, it only reports."""

    def __init__(self, may_stop: bool) -> None:
        self._may_stop = may_stop
        self.scored = 0
        self.refused = 0
        self._reasons: Counter[str] = Counter()

    def count(self, rejects: list[Reject], results: list[Result], resumed: int) -> None:
        """Take in one batch. Both lists are in the order of their ids.

        `resumed` records were scored before a restart. They count, so that a restart in the
        middle of a bad stretch cannot stop a healthy stream.
        """
        for reject in rejects:
            self.refused += 1
            self._report(reject)
            if self.refused <= HOPELESS_COUNT:
                self._reasons[reject.reason] += 1
            if self.refused >= HOPELESS_COUNT:
                self.check(resumed + bisect_left(results, reject.id, key=attrgetter("id")))
        self.scored += len(results)

    def check(self, also_scored: int) -> None:
        """Raise if nearly every record so far has been refused."""
        total = self.refused + self.scored + also_scored
        if self._may_stop and self.refused and self.refused >= HOPELESS_SHARE * total:
            [(reason, _)] = self._reasons.most_common(1)
            raise InputError(
                f"{self.refused:,} of {total:,} records were refused; the usual reason: {reason}"
            )

    def _report(self, reject: Reject) -> None:
        if self.refused <= REPORT_FIRST or self.refused % REPORT_EVERY == 0:
            line = f" (line {reject.line})" if reject.line else ""
            partition = f" of {reject.partition}" if reject.partition else ""
            log.warning("refused record %d%s%s: %s", reject.id, partition, line, reject.reason)
        if self.refused == REPORT_FIRST:
            log.warning("from here on, only every %dth refused record is reported", REPORT_EVERY)
