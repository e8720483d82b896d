"""From a recorded replay to the data of its page, whose size does not grow with the stream's."""

import heapq
from dataclasses import asdict
from typing import Any

import numpy as np

from streamnovelty.connectors.web.describe import describe_incident
from streamnovelty.connectors.web.ranking import Ranking
from streamnovelty.connectors.web.recording import Recording, Span
from streamnovelty.connectors.web.tally import Tally
from streamnovelty.connectors.web.trace import Trace
from streamnovelty.monitor.ports import Alert

POINTS, SIGNALS = 4096, 12
KEYS_LISTED, KEYS_DRAWN, POINTS_OF_ALL_KEYS = 200, 24, 7200
CLOSE_UPS, CLOSE_UP_POINTS, CLOSE_UP_SIGNALS = 120, 200, 2
_LEAST_MARGIN = 50


def describe_replay(recording: Recording) -> dict[str, Any]:
    names, clock, incidents = recording.signals.names, recording.clock, recording.incidents()
    columns = sorted(range(len(names)), key=lambda i: -recording.blame[names[i]])[:SIGNALS]
    keyed = (item for item in recording.keys.items() if item[0] is not None)
    keys = heapq.nlargest(KEYS_LISTED, keyed, lambda item: item[1].peak)
    drawn = keys[:KEYS_DRAWN]
    points = min(POINTS, POINTS_OF_ALL_KEYS // max(len(drawn), 1))

    whole = Trace(None, range(recording.records), POINTS, columns)
    of_keys = {key: Trace(its.number, range(its.records), points, columns) for key, its in drawn}
    close_ups = {
        alert.incident: _close_up(recording, alert, span)
        for alert, _, span in incidents[:CLOSE_UPS]
    }
    tally = Tally(recording.false_alarm_every, clock)
    for chunk in recording.spool:
        tally.add(chunk)
        for trace in (whole, *of_keys.values(), *close_ups.values()):
            trace.add(chunk)
    tally.flush()

    def described(trace: Trace | None) -> dict[str, Any] | None:
        return trace.describe(names, clock) if trace else None

    return {
        "timeline": described(whole),
        "last_time": clock(recording.last_time),
        "signal_count": len(names),
        "key_count": len(recording.keys),
        "keys": [
            {
                "key": key,
                "peak": its.peak if its.peak >= 0 else None,
                "records": its.records,
                "incidents": its.incidents,
                "timeline": described(of_keys.get(key)),
            }
            for key, its in keys
        ],
        "incidents": [
            describe_incident(alert, opening, clock)
            | {
                "x": [alert.first_id, span.last_id],
                "labelled": span.labelled,
                "close_up": described(close_ups.get(alert.incident)),
            }
            for alert, opening, span in incidents
        ],
        "budgets": [asdict(count) for count in tally.counts],
        "truth": recording.truth and _describe_truth(recording, tally),
    }


def _close_up(recording: Recording, alert: Alert, span: Span) -> Trace:
    names, history = recording.signals.names, recording.keys[alert.key]
    blamed = [names.index(b.name) for b in alert.explanation.features if b.name in names]
    margin = max(_LEAST_MARGIN, (span.last - span.first) // 2)
    places = range(max(span.first - 2 * margin, 0), min(span.last + margin, history.records))
    return Trace(history.number, places, CLOSE_UP_POINTS, blamed[:CLOSE_UP_SIGNALS])


def _describe_truth(recording: Recording, tally: Tally) -> dict[str, Any]:
    """Records that met a model in warm-up have no score, and so no rank."""
    spool = recording.spool
    anomalies = np.concatenate([chunk.scores[chunk.labelled] for chunk in spool])
    ranking = Ranking(anomalies[~np.isnan(anomalies)])
    for chunk in spool:
        ranking.add_normal(chunk.scores[~chunk.labelled & ~np.isnan(chunk.scores)])
    timed = tally.delays and len(tally.delay_seconds) == len(tally.delays)
    return {
        "field": recording.truth,
        "anomalies": len(anomalies),
        "roc_auc": ranking.roc_auc() if ranking.has_both else None,
        "average_precision": ranking.average_precision() if ranking.has_both else None,
        "events": tally.events,
        "caught": tally.own.caught,
        "matched": tally.own.matched,
        "delay": float(np.median(tally.delays)) if tally.delays else None,
        "longest_delay": max(tally.delays, default=None),
        "delay_seconds": float(np.median(tally.delay_seconds)) if timed else None,
    }
