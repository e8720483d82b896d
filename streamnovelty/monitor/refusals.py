"""Refused records and bad values are reported and counted. A file of little else is stopped."""

import logging
from bisect import bisect_left
from collections import Counter
from operator import attrgetter

from streamnovelty.errors import InputError
from streamnovelty.monitor.encoding import encode_json
from streamnovelty.monitor.ports import Reject, Result
from streamnovelty.schema.values import quote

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
        self.bad_values = self._retyped = 0
        self._reasons: Counter[str] = Counter()

    def count(self, rejects: list[Reject], results: list[Result], resumed: int) -> None:
        """Take in one batch. Both lists are in the order of their ids.

        `resumed` records were scored before a restart. They count, so that a restart in the
        middle of a bad stretch cannot stop a healthy stream.
        """
        for reject in rejects:
            self.refused += 1
            line = f" (line {reject.line})" if reject.line else ""
            partition = f" of {reject.partition}" if reject.partition else ""
            event = f"refused record {reject.id}{partition}{line}: {reject.reason}"
            _report(self.refused, "refused record", event)
            if self.refused <= HOPELESS_COUNT:
                self._reasons[reject.reason] += 1
            if self.refused >= HOPELESS_COUNT:
                self.check(resumed + bisect_left(results, reject.id, key=attrgetter("id")))
        self.scored += len(results)

    def note_values(self, spoilt: list[Result], retyped: list[tuple[Result, str]]) -> None:
        """Take in a batch's results with bad values, and its fields that have changed in kind."""
        for result in spoilt:
            for name, reason in (result.bad_values or {}).items():
                self.bad_values += 1
                event = f"left {quote(name)} out of {_place(result)}: {reason}"
                _report(self.bad_values, "bad value", event)
        for result, name in retyped:
            self._retyped += 1
            event = f"{quote(name)} has changed in kind, and holds both numbers and words"
            _report(self._retyped, "such change", f"{event} from {_place(result)} on")

    def check(self, also_scored: int) -> None:
        """Raise if nearly every record so far has been refused."""
        total = self.refused + self.scored + also_scored
        if self._may_stop and self.refused and self.refused >= HOPELESS_SHARE * total:
            [(reason, _)] = self._reasons.most_common(1)
            raise InputError(
                f"{self.refused:,} of {total:,} records were refused; the usual reason: {reason}"
            )


def _report(count: int, kind: str, event: str) -> None:
    if count <= REPORT_FIRST or count % REPORT_EVERY == 0:
        log.warning("%s", event)
    if count == REPORT_FIRST:
        log.warning("from here on, only every %dth %s is reported", REPORT_EVERY, kind)


def _place(result: Result) -> str:
    partition = f" of {result.partition}" if result.partition else ""
    key = "" if result.key is None else f" (key {quote(result.key)})"
    return f"record {result.id}{partition}{key}"
