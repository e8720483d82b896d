"""Fitting a scale to a sample of the window, robustly and free of units."""

from collections.abc import Iterable

import numpy as np

from streamnovelty.features import fields as kinds
from streamnovelty.features.counters import find_counters, fit_guards, outgrown
from streamnovelty.features.fields import Field, Fields
from streamnovelty.features.flatten import SHORTEST_VECTOR
from streamnovelty.features.history import RESIDUAL
from streamnovelty.features.links import fit_links
from streamnovelty.features.sampling import spread_over
from streamnovelty.features.scale import AXIS, CATEGORY, LEVEL, SAME, Scale
from streamnovelty.kernels.compile import Array

# What happens in fewer rows than this is an event in itself.
_RARE_SHARE = 0.05
# A field or a category's value in no more rows than this has not been seen enough to be known.
_UNKNOWN_SHARE = 0.005
# Moves count up to this quantile of theirs. Bursts are part of how a series behaves.
_CAP, _SERIES_CAP = 0.85, 0.98
# A share of these quantiles' mean is the least spread, or jitter would be the unit of a setpoint.
_TAIL = np.linspace(0.95, 0.98, 7)
_WIDE = 128
_DONORS = 128


def fit_scale(fields: Fields, rows: Array) -> Scale:
    """`rows` are raw, and in order of arrival."""
    present, few = ~np.isnan(rows), max(1, int(_UNKNOWN_SHARE * len(rows)))
    usual = present.sum(axis=0) > few
    known = [field for field in fields if usual[field.columns].any()]
    for field in known:
        usual[field.columns] = True
    surprise = _jump(max(present[:, ~usual].any(axis=1).sum(), 1) / len(rows))

    counters = find_counters(known, rows)
    numeric = [f for f in known if f.kind != kinds.CATEGORY and f not in counters] or counters
    sources = np.array([column for field in numeric for column in _compared(field)], int)
    sources = sources[present[:, sources].any(axis=0)]
    axes = _fit_axes(rows, sources, _SERIES_CAP if fields.derived else _CAP)
    _share_gains(axes, numeric)
    numbers = np.zeros(rows.shape[1], bool)
    numbers[[field.start for field in numeric if field.kind != kinds.VECTOR]] = True
    links = fit_links(axes, numbers[sources], rows)
    if muted := [field for field in counters if field not in numeric]:
        axes = np.concatenate([axes, fit_guards(muted, rows)], dtype=AXIS)

    categories, levels, width = [], [np.zeros(0, LEVEL)], 1 + len(axes)
    for field in known:
        if field.kind == kinds.CATEGORY:
            own, unseen = _fit_levels(rows[present[:, field.start], field.start], few)
            if unseen or own["axis"].any():
                at, stop = sum(map(len, levels)), width + 1 + own["axis"].max(initial=0)
                categories.append((field.start, width, stop, at, at + len(own), unseen))
                levels.append(own)
                width = stop
    tables = axes, np.array(categories, CATEGORY), np.concatenate(levels, dtype=LEVEL), links
    scale = Scale(usual, float(surprise), *tables, np.zeros((0, width + len(links))))
    return with_donors(scale, rows)


def with_donors(scale: Scale, rows: Array) -> Scale:
    """The same scale, filling gaps from the most complete of `rows`."""
    gaps = np.isnan(rows[:, np.append(scale.axes["source"], scale.categories["source"])]).sum(
        axis=1
    )
    rows = rows[gaps <= np.partition(gaps, len(gaps) // 4)[len(gaps) // 4]]
    rows = rows[spread_over(0, len(rows), _DONORS)]
    return scale._replace(donors=scale._replace(donors=scale.donors[:0]).apply(rows))


def has_moved(old: Scale, new: Scale) -> bool:
    """Whether the change is worth re-expressing the window for."""
    if not (
        np.array_equal(np.flatnonzero(old.usual), np.flatnonzero(new.usual))
        and np.array_equal(old.axes["source"], new.axes["source"])
        and np.array_equal(old.categories["stop"], new.categories["stop"])
        and np.array_equal(old.categories["source"], new.categories["source"])
        and np.array_equal(old.levels[["code", "axis"]], new.levels[["code", "axis"]])
        and np.array_equal(old.axes["gain"] > 0, new.axes["gain"] > 0)
        and np.array_equal(old.axes["jump"] < 0, new.axes["jump"] < 0)
    ):
        return True
    varies = (old.axes["gain"] > 0) & (old.axes["jump"] >= 0)
    jumps = np.maximum(old.axes["jump"], new.axes["jump"]) > 0.5
    gains = np.abs(np.log(old.axes["gain"][varies]) - np.log(new.axes["gain"][varies]))
    steps = [np.r_[s.surprise, s.axes["jump"].clip(0), s.categories["unseen"]] for s in (old, new)]
    ties = [np.bincount(s.links["follower"], s.links["gain"], 1 + len(s.axes)) for s in (old, new)]
    return bool(
        gains.max(initial=0) > 0.4
        or np.square(gains).sum() > 0.12**2 * len(gains)
        or np.abs(np.log1p(steps[0]) - np.log1p(steps[1])).max() > 0.6
        or np.abs(np.log((3 + ties[0]) / (3 + ties[1]))).max() > 0.5
        or (old.axes["centre"] != new.axes["centre"])[jumps].any()
        or outgrown(old.axes, new.axes)
    )


def _compared(field: Field) -> range:
    """The columns that become coordinates. A series' bare residual is kept only to explain."""
    length = field.length if field.kind == kinds.VECTOR else min(field.length, RESIDUAL)
    return range(field.start, field.start + length)


def _jump(share: Array | float, all_rare: float = 0.0) -> Array:
    """The z-score of a flag that is set in `share` of the rows, fading to 0 as it gets common.

    Rare features share one budget, `all_rare`: where many are rare, one moving is no surprise.
    """
    odds = np.maximum(np.maximum(share, all_rare), (np.asarray(share) / _RARE_SHARE) ** 4)
    jump: Array = 1 / np.sqrt(np.minimum(odds, 1)) - 1
    return jump


def _fit_axes(rows: Array, sources: Array, capped_at: float) -> Array:
    """Spread is a winsorised RMS about the median, over the rows that differ from the median.

    So a sparse feature (a count, a pixel, a flag) is measured by its usual move when it moves.
    """
    values, each = np.sort(np.ascontiguousarray(rows.T)[sources]), np.arange(len(sources))
    counts = len(rows) - np.isnan(values).sum(axis=1)
    centres = values[each, counts // 2]
    moves = np.abs(values - centres[:, None])
    moves[~(moves > SAME * np.abs(centres[:, None]))] = 0
    moves.sort()
    moved = np.count_nonzero(moves, axis=1)
    still, moved = moved == 0, np.maximum(moved, 1)
    ranks = len(rows) - moved + (np.append(_TAIL, capped_at)[:, None] * (moved - 1)).astype(int)
    cap, tail = moves[each, ranks[-1]], moves[each, ranks[:-1]].mean(axis=0)
    cap[still] = 1
    capped = np.minimum(moves, cap[:, None]) / cap[:, None]
    spread = np.maximum(cap * np.sqrt(np.square(capped).sum(axis=1) / moved), 0.04 * tail)
    axes, share = np.zeros(len(sources), AXIS), moved / counts
    axes["source"], axes["centre"] = sources, centres
    axes["gain"] = np.where(still, 0, 1 / np.maximum(spread, 1e-300))
    axes["jump"] = _jump(share, share[share < _RARE_SHARE].sum()) + still
    return axes


def _share_gains(axes: Array, numeric: Iterable[Field]) -> None:
    """Embeddings keep their geometry, and a vector field weighs no more than a short list."""
    loose = np.ones(len(axes), bool)
    for field in numeric:
        if field.kind == kinds.VECTOR:
            own = (field.start <= axes["source"]) & (axes["source"] < field.columns.stop)
            _level_gains(axes, own, SHORTEST_VECTOR)
            for name in ("gain", "jump"):
                axes[name][own] *= np.sqrt(SHORTEST_VECTOR / field.length)
            loose &= ~own
    _level_gains(axes, loose, _WIDE)


def _level_gains(axes: Array, group: Array, fewest: int) -> None:
    """Of many alike features, those within tenfold share a gain and those past 100x keep theirs."""
    group = group & (axes["gain"] > 0)
    if group.sum() >= fewest:
        logs = np.log(axes["gain"][group])
        common = np.median(logs)
        apart = np.abs(logs - common)
        if np.median(apart) < 0.7:
            kept = np.clip(2 * (apart - np.log(10)), 0, apart)
            axes["gain"][group] = np.exp(common + np.sign(logs - common) * kept)


def _fit_levels(codes: Array, few: int) -> tuple[Array, float]:
    """A new value surprises as much as values seen once are scarce, so ids and prose weigh 0."""
    values, counts = np.unique(codes, return_counts=True)
    unknown, once = counts <= few, counts == 1
    rarity, novelty = (_jump(max(counts[of].sum(), 1) / len(codes)) for of in (unknown, once))
    frequent = ~unknown & (counts >= _RARE_SHARE * len(codes))
    levels = np.zeros(len(values), LEVEL)
    levels["code"], levels["axis"] = values, frequent * frequent.cumsum()
    if rarity > 1:
        return levels[~unknown], float(rarity)
    return (levels[~once], float(novelty)) if novelty > 1 else (levels[frequent], 0.0)
