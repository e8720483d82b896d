"""Keeping the fields in step with the records that a model holds."""

import numpy as np

from streamnovelty.features.fields import CATEGORY, RATE, Field
from streamnovelty.features.rates import Rates, past_rates
from streamnovelty.features.rhythm import ADJUSTED, SEASONAL, Rhythm
from streamnovelty.kernels.compile import Array
from streamnovelty.novelty.model import Model

_EVERY = 256
# A swarm is over so many unusual fields, each in only a few records, that were last seen together.
# It widens every row, and its records may be held for good, as rare ones are.
_SWARM, _FEW_SIGHTINGS = 64, 3
_RECENT, _CELLS_AT_ONCE = 4 * _EVERY, 1 << 20


def review_fields(model: Model, rates: Rates, rhythm: Rhythm | None) -> bool:
    """Call before each review of the quarantine. Returns whether stored rows have changed."""
    if model.reference.is_rescaling or (model.seen > _EVERY and model.seen % _EVERY):
        return False
    _forget_strays(model)
    _forget_texts(model)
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
    has_changed = revised or fields.muted != muted
    _close_gaps(model, rates, rhythm)
    return has_changed


def _revise(model: Model, rhythm: Rhythm) -> bool:
    rows, notes, at = model.held()[0]
    stored = rows[at]
    if revised := rhythm.revise(stored, notes["time"][at]):
        rows[at] = stored
    return revised


def _forget_strays(model: Model) -> None:
    """Free the unusual fields that no record held has, and those that came in a passing swarm."""
    fields = model.fields
    strays = [
        f for f in fields if not (fields.is_usual(f) or (f.kind == RATE and fields.is_watched(f)))
    ]
    is_sweep = _is_sweep_due(model)
    if len(strays) <= (0 if is_sweep else _SWARM):
        return
    counts, latest = _sightings(model.held(None if is_sweep else _RECENT), strays)
    gone = [field for field, count in zip(strays, counts, strict=True) if is_sweep and not count]
    has_passed = (counts > 0) & (counts <= _FEW_SIGHTINGS) & (latest < model.seen - _EVERY)
    numbers, sizes = np.unique(latest[has_passed], return_counts=True)
    for number in numbers[sizes > _SWARM]:
        # One field is enough to mark the record as unusual.
        swarm = [strays[i] for i in np.flatnonzero(has_passed & (latest == number))[1:]]
        for rows, _, _ in model.held(1):
            rows[:, _columns(swarm)] = np.nan
        gone += swarm
    fields.drop(gone)
    fields.shorten_order(gone)


def _is_sweep_due(model: Model) -> bool:
    """A larger window is read through more seldom, so that the cost for each record is fixed."""
    every = 1 << (len(model) // 8).bit_length()
    return every <= _EVERY or model.seen % every == 0


def _sightings(held: list[tuple[Array, Array, Array]], fields: list[Field]) -> tuple[Array, Array]:
    """How many of these records have each field, and the number of the latest that does."""
    columns, starts = _columns(fields), np.cumsum([0] + [field.length for field in fields[:-1]])
    counts, latest = np.zeros(len(fields), int), np.full(len(fields), -1)
    for rows, notes, places in held:
        for at in np.array_split(places, 1 + len(places) * len(columns) // _CELLS_AT_ONCE):
            has = np.logical_or.reduceat(~np.isnan(rows[np.ix_(at, columns)]), starts, axis=1)
            row, field = np.nonzero(has)
            np.add.at(counts, field, 1)
            np.maximum.at(latest, field, notes["number"][at[row]])
    return counts, latest


def _columns(fields: list[Field]) -> Array:
    return np.array([column for f in fields for column in range(f.start, f.start + f.length)])


def _forget_texts(model: Model) -> None:
    """Free the texts that no record held has."""
    fields = model.fields
    if len(fields.texts) > len(model) and _is_sweep_due(model):
        starts = np.array([field.start for field in fields if field.kind == CATEGORY], int)
        held = np.concatenate([rows[np.ix_(at, starts)] for rows, _, at in model.held()])
        codes = np.unique(held).tolist()
        fields.texts = {int(code): fields.texts[code] for code in codes if code in fields.texts}


def _close_gaps(model: Model, rates: Rates, rhythm: Rhythm | None) -> None:
    """A field that came after many that have gone would keep every row as wide as they made it."""
    if not 0 < 2 * model.fields.columns_used < model.fields.width:
        return
    model.held(1)  # Every row is now as wide as the fields.
    if rhythm:
        rhythm.follow_fields()
    kept, signals = np.array(model.fields.pack()), model.statistics.residuals.signals
    model.reference.keep_columns(kept)
    model.quarantine = model.quarantine._replace(rows=model.quarantine.rows.take(kept, axis=1))
    signals["column"] = np.searchsorted(kept, signals["column"])
    rates.keep_columns(kept)
    if rhythm:
        rhythm.keep_columns(kept)
