"""Pairs of features that move together. Their disagreement gets a coordinate of its own.

Otherwise a pair could come apart, each inside its own range, and look no further from the window
than noise in the other features does.
"""

import numpy as np

from streamnovelty.features.sampling import spread_over
from streamnovelty.features.scale import LINK, Scale
from streamnovelty.kernels.compile import Array

_FEWEST_ROWS, _MOST_FEATURES, _STEPS = 64, 64, 256
_LEAST_CORRELATION = 0.9
# A link fades in as its residual's spread falls from the first of these to the second.
_LOOSEST, _TIGHTEST = 0.5, 0.02
_BROKEN = 4.0


def fit_links(axes: Array, eligible: Array, rows: Array) -> Array:
    """Link each `eligible` axis to the earlier one that it follows best, if any."""
    used = np.flatnonzero(eligible & (axes["gain"] > 0) & (axes["jump"] == 0))
    if len(rows) < _FEWEST_ROWS or not 2 <= len(used) <= _MOST_FEATURES:
        return np.zeros(0, LINK)
    axes = axes[used]

    # Steps are compared, as the levels of any two drifting features look related.
    lag = len(rows) // 32
    starts = spread_over(0, len(rows) - lag, _STEPS)
    steps = (_scaled(axes, rows[starts + lag]) - _scaled(axes, rows[starts])).T
    present = ~np.isnan(steps)
    steps[~present] = 0
    usual = np.sort(np.abs(steps))[:, 3 * len(starts) // 4, None]
    capped = np.clip(steps / np.where(usual > 0, usual, np.inf), -2, 2)
    # Each pair is compared where both are present. The 1 silences pairs that seldom are.
    squares = 1 + np.square(capped) @ present.T.astype(float)
    correlations = np.abs(np.tril(capped @ capped.T, -1)) / np.sqrt(squares * squares.T)

    links = []
    for follower in np.flatnonzero(correlations.max(axis=1) > _LEAST_CORRELATION):
        leader = correlations[follower].argmax()
        large = present[follower] & (np.abs(capped[leader]) >= 0.3)
        if not large.any():
            continue
        slope = _middle(steps[follower, large] / steps[leader, large])
        residuals = _scaled(axes[[follower, leader]], rows) @ [1, -slope]
        residuals = residuals[~np.isnan(residuals)]
        centre = _middle(residuals)
        moves = np.sort(np.abs(residuals - centre))
        spread = np.sqrt(np.square(np.minimum(moves, moves[99 * (len(moves) - 1) // 100])).mean())
        if spread < _LOOSEST:
            gain = 1 / max(spread, _TIGHTEST) - 1 / _LOOSEST
            links.append((1 + used[follower], 1 + used[leader], slope, centre, gain))
    return np.array(links, LINK)


def broken_links(scale: Scale, point: Array) -> list[tuple[int, int, float]]:
    """For each link that `point` breaks: the coordinate to blame, the other one, and by how much.

    The one to blame has more broken links and fewer whole ones or, failing that, is further out.
    """
    sizes = np.abs(point[len(point) - len(scale.links) :])
    if not (sizes > _BROKEN).any():
        return []
    pairs, votes = scale.links[["leader", "follower"]].tolist(), np.zeros(len(point))
    for pair, size in zip(pairs, sizes, strict=True):
        votes[list(pair)] += 1 if size > _BROKEN else -1
    ordered = (sorted(pair, key=lambda at: (votes[at], abs(point[at]))) for pair in pairs)
    return [(b, a, size) for (a, b), size in zip(ordered, sizes, strict=True) if size > _BROKEN]


def _scaled(axes: Array, rows: Array) -> Array:
    reach = 1e6 / axes["gain"]
    scaled: Array = np.clip(rows[:, axes["source"]] - axes["centre"], -reach, reach) * axes["gain"]
    return scaled


def _middle(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2])
