"""Made-up results, and text that would take over a page or a terminal if it were not escaped."""

from streamnovelty.monitor.incidents import Incident
from streamnovelty.monitor.ports import Result
from streamnovelty.novelty.results import Explanation
from tests.streams import readings

HOSTILE = "</script><script>alert(1)</script><!--\x1b]0;x\x07[red]:fire:$data\u202e"
HOSTILE_SHOWN = r"</script><script>alert(1)</script><!--\x1b]0;x\x07[red]:fire:$data\u202e"


def hostile_readings():
    """The text is a key, part of a field's name, and in record 500 a value."""
    return [
        {"host": HOSTILE, f"load {HOSTILE}": record["load"], "mode": HOSTILE if n == 500 else "on"}
        for n, record in enumerate(readings(600, spikes=[400]))
    ]


def result(id, key=None, score=1.0, alert=False, time=None, incident=None):
    """Its evidence is its score. One with `alert` is in the incident that it opens."""
    p_value = None if score is None else 10.0**-score
    novel = (score or 0) >= 3
    why = Explanation([], []) if novel or alert else None
    made = Result(id, key, time, score, 1.0, 1.0, p_value, novel, alert, explanation=why)
    made.evidence = score
    made.incident = Incident.open(made).alert.incident if alert else incident
    return made
