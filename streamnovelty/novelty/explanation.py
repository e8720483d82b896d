"""Why a record scored as it did, in the terms of its own fields.

The residuals, their deviations and their correlations are those of the score. One wild field
decides who a record's nearest neighbours are, though, so here the local model predicts it from its
*peers*: the reference records that match it in most fields, however far off the rest are.
"""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamnovelty.features.fields import CATEGORY, FLAG, RATE, VECTOR, Field, Fields
from streamnovelty.features.rhythm import SEASONAL
from streamnovelty.features.sampling import spread_over
from streamnovelty.features.scale import Scale
from streamnovelty.kernels.compile import Array, entry
from streamnovelty.neighbors.arrays import Window, sample_at
from streamnovelty.novelty.model import Model
from streamnovelty.novelty.results import Explanation, FeatureContribution, Neighbor
from streamnovelty.novelty.state import Batch
from streamnovelty.schema.flatten import flatten, shortened
from streamnovelty.schema.values import as_text
from streamnovelty.scores.signals import Residuals

_PEERS = 7
# Peers are sought among so many values of the reference, and at least so many records.
_VALUES_SEARCHED, _FEWEST_SEARCHED = 16_384, 250
# The usual residual of a coordinate that is no signal, in units of the scale.
_USUAL_RESIDUAL = 0.5
# A field is singled out while that takes this much off the squared Mahalanobis norm.
_SIGNIFICANT, _MOST_SINGLED_OUT = 9.0, 5
_MOST_VALUES_SHOWN = 32


def explain(
    model: Model,
    labels: Mapping[int, Hashable],
    sample: Any,
    batch: Batch,
    i: int,
    number: int,
    most: int | None = None,
) -> Explanation:
    """Explain `sample`, which is row `i` of `batch`, as of when it was to be record `number`."""
    reference, fields, row = model.reference, model.fields, batch.rows[i]
    if (space := reference.space) is None:
        return Explanation([], [])
    scale, nearest = space.scale, batch.geometry[i].nearest
    nearest, point = nearest[nearest >= 0], scale.apply(row[None])[0]
    searched = max(_VALUES_SEARCHED // len(point), _FEWEST_SEARCHED)
    positions = np.append(nearest, spread_over(space.first, space.stop, searched))
    mismatch = np.empty(len(positions))
    _measure_mismatch(space.engine.window, positions - space.offset, point, mismatch)
    peers = np.argsort(mismatch, kind="stable")[: min(_PEERS, (len(positions) + 3) // 4)]
    rows, notes = reference.records.take(np.append(nearest, positions[peers]))
    points, typical = scale.apply(rows), _middle(rows[len(nearest) :], len(row))

    middle = np.sort(points[len(nearest) :], axis=0)[len(peers) // 2]
    by_column = _by_column(scale, np.square((point - middle) / _USUAL_RESIDUAL), row)
    _weigh_signals(model.statistics.residuals, row, typical, by_column)
    if batch.verdicts[i].shift > batch.verdicts[i].surprise:
        _weigh_shift(model, batch.verdicts[i], typical, by_column)
    totals = {
        field: by_column[field.columns].sum() if field.length > 1 else by_column[field.start]
        for field in fields
    }
    ranked, whole = sorted(totals, key=totals.__getitem__, reverse=True), math.fsum(totals.values())
    texts, features = _texts(sample), list[FeatureContribution]()
    for field in ranked[:most]:
        value, share = _shown(fields, field, row), float(totals[field] / (whole or 1))
        repeated = any(other.name == str(field.name) for other in features[:_MOST_VALUES_SHOWN])
        if value is not None and not repeated and not (most and features and share < 0.01):
            value = texts.get(field.name, value) if field.kind == CATEGORY else value
            expected = _expected(fields, field, row, typical)
            features.append(FeatureContribution(str(field.name), value, expected, share))

    shown = sorted(ranked[:_MOST_VALUES_SHOWN], key=lambda field: field.start)
    neighbors = []
    for j, (arrival, time, _, label, *_) in enumerate(notes[: len(nearest)].tolist()):
        values = {str(f.name): v for f in shown if (v := _shown(fields, f, rows[j])) is not None}
        age, distance = number - 1 - arrival, math.hypot(*(points[j] - point).tolist())
        known_time = None if math.isnan(time) else time
        neighbors.append(Neighbor(age, known_time, labels.get(label), distance, values))
    return Explanation(features, neighbors)


@entry
def _measure_mismatch(window: Window, samples: Array, point: Array, mismatch: Array) -> None:
    """A sum of square roots, which prefers one large difference to several middling ones."""
    for i in range(len(samples)):
        stored, total = window.points[sample_at(window, samples[i]).slot], 0.0
        for j in range(len(point)):
            total += math.sqrt(abs(stored[j] - point[j]))
        mismatch[i] = total


def _weigh_signals(residuals: Residuals, row: Array, typical: Array, by_column: Array) -> None:
    """Reconstruction-based contributions (Alcala and Qin, 2009), one field after another.

    Each field that is singled out gets, in `typical`, the value that the others call for.
    """
    columns, deviations = residuals.signals["column"], residuals.signals["residual_deviation"]
    with np.errstate(over="ignore"):
        z = np.clip((row[columns] - typical[columns]) / deviations, -1e100, 1e100)
    free, precision = np.isnan(z), residuals.local.precision
    z[free] = 0
    shares, singled_out = z * z, []
    for _ in range(_MOST_SINGLED_OUT if len(precision) > 1 else 0):
        if free.any():  # What the free fields can account for is taken out of the rest.
            mended = np.linalg.solve(precision[free][:, free], precision[free])
            conditional = precision - precision[:, free] @ mended
        else:
            conditional = precision
        gains = np.square(conditional @ z) / np.maximum(conditional.diagonal(), 1e-9)
        shares[~free] = gains[~free]
        best = int(np.where(free, -1, gains).argmax())
        if free[best] or gains[best] < _SIGNIFICANT:
            break
        singled_out.append(best)
        free[best] = True
    if singled_out:
        corrections = np.zeros(len(z))
        corrections[free] = np.linalg.solve(precision[free][:, free], precision[free] @ z)
        at = columns[singled_out]
        typical[at] = row[at] - (corrections * deviations)[singled_out]
    by_column[columns] = shares


def _weigh_shift(model: Model, verdict: np.record, typical: Array, by_column: Array) -> None:
    """A shift may be too faint to show in one record. Its chart knows the field and its level."""
    signals = model.statistics.residuals.signals
    if verdict.shifted_chart >= 0:
        signal = signals[verdict.shifted_chart % len(signals)]
        # About the square of the z-score that has this surprise.
        by_column[signal.column] += 2 * math.log(10) * verdict.shift
        if verdict.shifted_chart < len(signals):
            typical[signal.column] = signal.level


def _expected(fields: Fields, field: Field, row: Array, typical: Array) -> Any:
    """With this hour's seasonal part put back, and for a rate as the total that it would give."""
    compared = fields.compared(field)[0]
    if field.kind in (CATEGORY, VECTOR, FLAG) or math.isnan(typical[compared]):
        return None if field.kind == RATE else _shown(fields, field, typical)
    expected = typical[compared] + (row[field.start + SEASONAL] if fields.derived else 0.0)
    if field.kind == RATE:
        expected += _shown(fields, field, row) - row[field.start]
    return float(expected)


def _by_column(scale: Scale, squares: Array, row: Array) -> Array:
    """Give each coordinate's squared residual back to the raw column that it came from."""
    totals = np.zeros(len(row))
    totals[scale.axes["source"]] = squares[1 : 1 + len(scale.axes)]
    for category in scale.categories:
        totals[category.source] = squares[category.first : category.stop].sum()
    missing = np.isnan(row)
    if squares[0]:
        unusual = ~missing & ~np.pad(scale.usual, (0, len(row)))[: len(row)]
        totals[unusual] = squares[0] / max(unusual.sum(), 1)
    totals[missing] = 0
    return totals


def _middle(rows: Array, width: int) -> Array:
    """Each column's median, as a value that occurs. For a category that is any majority's."""
    rows, middle = np.sort(rows[:, :width], axis=0), np.full(width, np.nan)
    middle[: rows.shape[1]] = rows[(rows == rows).sum(axis=0) // 2, np.arange(rows.shape[1])]
    return middle


def _texts(sample: Any) -> dict[Hashable, str]:
    if not isinstance(sample, Mapping):
        return {}
    values = ((name, v) for name, v in flatten(sample) if not isinstance(v, np.ndarray))
    return {name: shortened(as_text(value)) for name, value in values}


def _shown(fields: Fields, field: Field, row: Array) -> Any:
    value = row.item(field.start) if field.start < len(row) else np.nan
    if value != value:
        return None
    if field.kind == RATE:
        return _shown(fields, total, row) if (total := fields.get(field.name, 1)) else None
    if field.kind == CATEGORY:
        return fields.texts.get(int(value), "")
    if field.kind == VECTOR:
        return f"[{field.length} numbers]"
    return bool(value) if field.kind == FLAG and value in (0, 1) else value
