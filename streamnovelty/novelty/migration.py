"""Opening a `NoveltyDetector` of format 1, which stored every record and judged each alone.

Its records are all that today's model needs: they are learnt again, in order and without doubt.
"""

from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.features.fields import CATEGORY, VECTOR, Field
from streamnovelty.features.rates import Rates
from streamnovelty.features.rhythm import Rhythm
from streamnovelty.novelty.model import Model
from streamnovelty.novelty.records import saved_rows, widened
from streamnovelty.novelty.state import ARRIVAL


def is_format_1(state: dict[str, Any]) -> bool:
    return "plain" in state


def migrate(
    state: dict[str, Any], saved: list[Field], model: Model, rates: Rates, rhythm: Rhythm | None
) -> None:
    """Fill a new `model`, which has no fields yet. `saved` are the fields of format 1."""
    records, fields = state["records"], model.fields
    count, stored = int(records["count"]), len(records["rows"])
    if not stored <= count < 2**60:
        raise StateError("the saved records are inconsistent")
    records = records | {"number": np.arange(count - stored, count)}
    notes = {name: records[name] for name in ARRIVAL.names or ()}
    old, arrivals = saved_rows({"rows": records["rows"], "notes": notes}, ARRIVAL)

    # In a series, a number was followed by other derived columns than it is now.
    lengths = [field.length if field.kind in (VECTOR, CATEGORY) else 1 for field in saved]
    added = [fields.add(f.name, f.kind, n) for f, n in zip(saved, lengths, strict=True)]
    rows = np.full((stored, fields.width), np.nan)
    for before, now, length in zip(saved, added, lengths, strict=True):
        rows[:, now.start : now.start + length] = old[:, before.start : before.start + length]

    if rhythm:
        rhythm.start_from(state["history"]["visits"], state["history"]["errors"])
    rates.review(rows, arrivals["number"], np.ones(stored, bool))
    rows, times = widened(rows, fields.width), arrivals["time"].tolist()
    rates.fill(rows, times, True)
    if rhythm:
        rhythm.fill(rows, times, False)
    model.relearn(rows, arrivals)
    model.forget_evidence()
