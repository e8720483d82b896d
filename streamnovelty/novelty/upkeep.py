"""Keeping the fields in step with the records that a model holds."""

import numpy as np

from streamnovelty.features.fields import CATEGORY, RATE
from streamnovelty.features.rates import Rates, past_rates
from streamnovelty.features.rhythm import ADJUSTED, SEASONAL, Rhythm
from streamnovelty.novelty.model import Model

_EVERY = 256


def review_fields(model: Model, rates: Rates, rhythm: Rhythm | None) -> bool:
    """Call before each review of the quarantine. Returns whether stored rows have changed."""
    if model.reference.is_rescaling or (model.seen > _EVERY and model.seen % _EVERY):
        return False
    _forget_vanished(model)
    fields, held = model.fields, model.held(_EVERY)
    numbers = np.concatenate([notes["number"][at] for _, notes, at in held])
    latest = np.argsort(numbers, kind="stable")
    normal = latest < len(held[0][2])
    rows = np.concatenate([rows[at, : fields.width] for rows, _, at in held])[latest]
    muted = fields.muted.copy()
    for total, rate in rates.review(rows, numbers[latest], normal):
        held = model.held()
        totals = np.concatenate([rows[at, total.start] for rows, _, at in held])
        past = past_rates(totals, np.concatenate([notes["number"][at] for _, notes, at in held]))
        for (rows, _, at), own in zip(held, np.split(past, [len(held[0][2])]), strict=True):
            rows[at, rate.start] = own
            if fields.derived:
                rows[at, rate.start + ADJUSTED], rows[at, rate.start + SEASONAL] = own, 0 * own
    # The rhythm takes days and weeks to form, so what came before it is revised at each doubling.
    is_due = model.seen >= _EVERY and model.seen.bit_count() == 1
    revised = bool(rhythm and is_due and _revise(model, rhythm))
    return revised or fields.muted != muted


def _revise(model: Model, rhythm: Rhythm) -> bool:
    rows, notes, at = model.held()[0]
    stored = rows[at]
    if revised := rhythm.revise(stored, notes["time"][at]):
        rows[at] = stored
    return revised


def _forget_vanished(model: Model) -> None:
    """Free the fields and texts that no record held has."""
    fields = model.fields
    unusual = [
        f for f in fields if not (fields.is_usual(f) or (f.kind == RATE and fields.is_watched(f)))
    ]
    if not unusual and len(fields.texts) <= len(model):
        return
    held = model.held()
    fields.drop(
        [f for f in unusual if all(np.isnan(rows[at, f.columns]).all() for rows, _, at in held)]
    )
    if len(fields.texts) > len(model):
        starts = [field.start for field in fields if field.kind == CATEGORY]
        codes = np.unique(np.concatenate([rows[at][:, starts] for rows, _, at in held])).tolist()
        fields.texts = {int(code): fields.texts[code] for code in codes if code in fields.texts}
