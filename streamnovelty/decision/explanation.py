"""Why a record scored as it did, in the terms of its own fields."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamnovelty.decision.reference import Reference
from streamnovelty.decision.results import Blame, Explanation, Neighbor
from streamnovelty.features.fields import CATEGORY, FLAG, NUMBER, QUOTED, VECTOR, Field, Fields
from streamnovelty.features.flatten import flatten, shortened
from streamnovelty.features.history import RESIDUAL
from streamnovelty.features.links import broken_links
from streamnovelty.features.sampling import spread_over
from streamnovelty.features.scale import Scale
from streamnovelty.kernels.compile import Array, entry

_SAMPLE, _PEERS, _NEIGHBORS = 250, 7, 3
_ORDINARY_SCORE = 2.0
# Where a linked pair has come apart, peers must above all match the one that is not to blame.
_WITNESS_WEIGHT = 20.0
_MOST_VALUES_SHOWN = 32


def explain(
    reference: Reference,
    labels: Mapping[int, Hashable],
    sample: Any,
    row: Array,
    verdict: np.record,
    number: int,
    most: int | None = None,
) -> Explanation:
    """Explain `sample`, whose raw row is `row`, as of when it was about to be record `number`.

    It is compared with its *peers*: the ordinary records that match it in most fields, however far
    off the rest are. Its nearest neighbours would not do, as one wild field decides who they are.
    """
    if reference.space is None or verdict.nearest[0] < 0:
        return Explanation([], [])
    scale, fields = reference.space.scale, reference.fields
    nearest = verdict.nearest[verdict.nearest >= 0]
    numbers = np.append(nearest, spread_over(int(verdict.oldest), number, _SAMPLE))
    rows, notes = reference.records.take(numbers)
    points, point = scale.apply(rows), scale.apply(row[None])[0]
    mismatch = (notes["score"] > _ORDINARY_SCORE) * 1e9
    _add_mismatch(points, point, mismatch)
    broken = broken_links(scale, point)
    for _, witness, size in broken:
        mismatch += min(size, _WITNESS_WEIGHT) * np.abs(points[:, witness] - point[witness])
    peers = np.argsort(mismatch, kind="stable")[: min(_PEERS, (len(numbers) + 3) // 4)]

    residuals = np.square(point - np.sort(points[peers], axis=0)[len(peers) // 2])
    for culprit, _, size in broken:
        residuals[culprit] += size**2
    by_column = _by_column(scale, residuals, row)
    totals = {
        field: by_column[field.columns].sum() if field.length > 1 else by_column[field.start]
        for field in fields
    }
    ranked, whole = sorted(totals, key=totals.__getitem__, reverse=True), math.fsum(totals.values())
    typical, texts = _middle(rows[peers], len(row)), _texts(sample)
    blamed: list[Blame] = []
    for field in ranked[:most]:
        value, share = _shown(fields, field, row), float(totals[field] / (whole or 1))
        repeated = any(blame.name == str(field.name) for blame in blamed[:_MOST_VALUES_SHOWN])
        if value is not None and not repeated and not (most and blamed and share < 0.01):
            value = texts.get(field.name, value) if field.kind == CATEGORY else value
            blamed.append(
                Blame(str(field.name), value, _expected(fields, field, row, typical), share)
            )

    shown = sorted(ranked[:_MOST_VALUES_SHOWN], key=lambda field: field.start)
    neighbors = []
    for i, (*_, label, time, _) in enumerate(notes[: min(len(nearest), _NEIGHBORS)].tolist()):
        values = {str(f.name): v for f in shown if (v := _shown(fields, f, rows[i])) is not None}
        age, distance = number - 1 - int(numbers[i]), math.hypot(*(points[i] - point).tolist())
        known_time = None if math.isnan(time) else time
        neighbors.append(Neighbor(age, known_time, labels.get(label), distance, values))
    return Explanation(blamed, neighbors)


def _expected(fields: Fields, field: Field, row: Array, typical: Array) -> Any:
    """What the peers had or, where it is further off, what the series' rhythm called for."""
    if fields.derived and field.kind in (NUMBER, QUOTED):
        off = row[field.columns] - typical[field.columns]
        if abs(off[RESIDUAL]) > abs(off[0]):
            return float(row[field.start] - row[field.start + RESIDUAL])
    return _shown(fields, field, typical)


@entry
def _add_mismatch(points: Array, point: Array, mismatch: Array) -> None:
    """A sum of square roots, which prefers one large difference to several middling ones."""
    for i in range(len(points)):
        for j in range(len(point)):
            mismatch[i] += np.sqrt(abs(points[i, j] - point[j]))


def _by_column(scale: Scale, residuals: Array, row: Array) -> Array:
    """Give each coordinate's residual back to the raw column that it came from."""
    totals = np.zeros(len(row))
    totals[scale.axes["source"]] = residuals[1 : 1 + len(scale.axes)]
    for category in scale.categories:
        totals[category.source] = residuals[category.first : category.stop].sum()
    missing = np.isnan(row)
    if residuals[0]:
        unusual = ~missing & ~np.pad(scale.usual, (0, len(row)))[: len(row)]
        totals[unusual] = residuals[0] / max(unusual.sum(), 1)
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
    return {name: shortened(value) for name, value in flatten(sample) if isinstance(value, str)}


def _shown(fields: Fields, field: Field, row: Array) -> Any:
    value = row.item(field.start) if field.start < len(row) else np.nan
    if value != value:
        return None
    if field.kind == CATEGORY:
        return fields.texts.get(int(value), "")
    if field.kind == VECTOR:
        return f"[{field.length} numbers]"
    return bool(value) if field.kind == FLAG and value in (0, 1) else value
