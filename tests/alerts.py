"""Alerts for the tests of delivery and of hooks."""

from msgspec.structs import replace

from streamnovelty.monitor.ports import Alert
from streamnovelty.novelty.results import Explanation, FeatureContribution, Neighbor

EXAMPLE = Alert(
    incident="a1",
    status="open",
    key="pump-7",
    first_id=1200,
    last_id=1200,
    first_time="2026-03-01T04:10:00",
    last_time="2026-03-01T04:10:00",
    novel_records=1,
    peak_score=7.25,
    explanation=Explanation(
        [
            FeatureContribution("pressure", 9.5, 2.125, 0.9),
            FeatureContribution("mode", "purge", "run", 0.1),
        ],
        [Neighbor(12, None, None, 3.5, {"pressure": 2.3, "mode": "run"})],
    ),
)


def opened(incident="a1", **fields):
    return replace(EXAMPLE, incident=str(incident), **fields)


def closed(incident="a1", **fields):
    return opened(incident, status="closed", **fields)
