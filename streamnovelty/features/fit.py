"""Fitting a scale to a sample of the window, robustly and free of units."""

from collections.abc import Iterable

import numpy as np

from streamnovelty.features import fields as kinds
from streamnovelty.features.fields import Field, Fields
from streamnovelty.features.sampling import spread_over
from streamnovelty.features.scale import AXIS, CATEGORY, LEVEL, SAME, Scale
from streamnovelty.kernels.compile import Array
from streamnovelty.schema.flatten import SHORTEST_VECTOR

# What happens in fewer rows than this is an event in itself.
_RARE_SHARE = 0.05
# A field in no more rows than this has not been seen enough to be known.
_UNKNOWN_SHARE = 0.005
# New values count in categories that, together, bring one in no more rows than this.
_NEW_VALUE_SHARE = 0.003
# Moves count up to this quantile of theirs.
_CAP = 0.85
# A share of these quantiles' mean is the least spread, or jitter would be the unit of a setpoint.
_TAIL = np.linspace(0.95, 0.98, 7)
_WIDE = 128
_DONORS = 128
# A serial number may skip a few of its steady steps.
_STEPS_SKIPPED = 8


def fit_scale(fields: Fields, rows: Array, current: Array) -> Scale:
    """`rows` are raw. Units come from the `current` ones, for each column that they hold."""
    present, few = ~np.isnan(rows), max(1, int(_UNKNOWN_SHARE * len(rows)))
    usual = present.sum(axis=0) > few
    known = [field for field in fields if usual[field.columns].any()]
    for field in known + [f for f in fields if f.kind == kinds.RATE and fields.is_watched(f)]:
        usual[field.columns] = True
    surprise = _jump(max(present[:, ~usual].any(axis=1).sum(), 1) / len(rows))

    numeric = [f for f in known if f.kind != kinds.CATEGORY and fields.is_watched(f)]
    sources = np.array([column for field in numeric for column in fields.compared(field)], int)
    sources = sources[present[:, sources].any(axis=0)]
    values = np.ascontiguousarray(rows.T)[sources]
    if not current.all():
        values[np.ix_(present[current][:, sources].sum(axis=0) > few, ~current)] = np.nan
    axes = _fit_axes(values, sources)
    _share_gains(axes, numeric)
    _loosen_steady_rates(axes, [fields.compared(f)[0] for f in numeric if f.kind == kinds.RATE])

    texts = [field.start for field in known if field.kind == kinds.CATEGORY]
    categories, levels = _fit_categories(rows, texts, 1 + len(axes))
    width = int(categories["stop"].max(initial=1 + len(axes)))
    return with_donors(
        Scale(usual, float(surprise), axes, categories, levels, np.zeros((0, width))), rows
    )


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
        and all(np.array_equal(old.levels[name], new.levels[name]) for name in ("code", "axis"))
        and np.array_equal(old.axes["gain"] > 0, new.axes["gain"] > 0)
        and np.array_equal(old.axes["jump"] < 0, new.axes["jump"] < 0)
    ):
        return True
    varies = old.axes["gain"] > 0
    jumps = np.maximum(np.abs(old.axes["jump"]), np.abs(new.axes["jump"])) > 0.5
    gains = np.abs(np.log(old.axes["gain"][varies]) - np.log(new.axes["gain"][varies]))
    steps = [np.r_[s.surprise, s.axes["jump"].clip(0), s.categories["unseen"]] for s in (old, new)]
    return bool(
        gains.max(initial=0) > 0.4
        or np.square(gains).sum() > 0.12**2 * len(gains)
        or np.abs(np.log1p(steps[0]) - np.log1p(steps[1])).max() > 0.6
        or (old.axes["centre"] != new.axes["centre"])[jumps].any()
    )


def _jump(share: Array | float, all_rare: float = 0.0) -> Array:
    """The z-score of a flag that is set in `share` of the rows, fading to 0 as it gets common.

    Rare features share one budget, `all_rare`: where many are rare, one moving is no surprise.
    """
    odds = np.maximum(np.maximum(share, all_rare), (np.asarray(share) / _RARE_SHARE) ** 4)
    jump: Array = 1 / np.sqrt(np.minimum(odds, 1)) - 1
    return jump


def _fit_axes(values: Array, sources: Array) -> Array:
    """Spread is a winsorised RMS about the median, over the rows that differ from the median.

    So a sparse feature (a count, a pixel, a flag) is measured by its usual move when it moves.
    """
    values, each, length = np.sort(values), np.arange(len(sources)), values.shape[1]
    counts = length - np.isnan(values).sum(axis=1)
    centres = values[each, counts // 2]
    moves = np.abs(values - centres[:, None])
    moves[~(moves > SAME * np.abs(centres[:, None]))] = 0
    moves.sort()
    moved = np.count_nonzero(moves, axis=1)
    still, moved = moved == 0, np.maximum(moved, 1)
    ranks = length - moved + (np.append(_TAIL, _CAP)[:, None] * (moved - 1)).astype(int)
    cap, tail = moves[each, ranks[-1]], moves[each, ranks[:-1]].mean(axis=0)
    cap[still] = 1
    capped = np.minimum(moves, cap[:, None]) / cap[:, None]
    spread = np.maximum(cap * np.sqrt(np.square(capped).sum(axis=1) / moved), 0.04 * tail)
    axes, share = np.zeros(len(sources), AXIS), moved / counts
    axes["source"], axes["centre"] = sources, centres
    axes["gain"] = np.where(still, 0, 1 / np.maximum(spread, 1e-300))
    axes["jump"] = _jump(share, share[share < _RARE_SHARE].sum()) + still
    return axes


def _loosen_steady_rates(axes: Array, rates: list[int]) -> None:
    steady = np.isin(axes["source"], rates) & (axes["jump"] > 0) & (axes["centre"] > 1e-300)
    axes["gain"][steady], axes["jump"][steady] = 1 / axes["centre"][steady], -_STEPS_SKIPPED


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


def _fit_categories(rows: Array, sources: list[int], width: int) -> tuple[Array, Array]:
    """A new value surprises as much as new values are scarce, so ids and prose weigh nothing."""
    tallies = [np.unique(codes[codes == codes], return_counts=True) for codes in rows.T[sources]]
    # Good and Turing's chance of a new value, smoothed over the values that are nearly as rare.
    chances = np.array([n @ np.exp(1.5 - 1.5 * n) / n.sum() for _, n in tallies])
    # Fields with a few steady values bring none, and ids nothing else. The rest share the budget.
    sharing = np.count_nonzero((chances > _NEW_VALUE_SHARE / 1000) & (chances < _RARE_SHARE))
    scarce = chances <= _NEW_VALUE_SHARE / max(int(sharing), 1)
    categories, levels = [], [np.zeros(0, LEVEL)]
    for i, (codes, counts) in enumerate(tallies):
        frequent = (counts > 1) & (counts >= _RARE_SHARE * counts.sum())
        unseen = float(_jump(max(chances[i], 1 / counts.sum()))) if scarce[i] else 0.0
        own = np.zeros(len(codes), LEVEL)
        own["code"], own["axis"] = codes, frequent * frequent.cumsum()
        if unseen or frequent.any():
            own, at = own if unseen else own[frequent], sum(map(len, levels))
            categories.append(
                (sources[i], width, width + 1 + frequent.sum(), at, at + len(own), unseen)
            )
            levels.append(own)
            width += 1 + frequent.sum()
    return np.array(categories, CATEGORY), np.concatenate(levels, dtype=LEVEL)
