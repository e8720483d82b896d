"""The scale of `NoveltyDetector`, one feature at a time."""

import numpy as np


def scaled(window, point):
    """One coordinate for each feature. Gaps are NaN."""
    columns = [sorted(column[~np.isnan(column)]) for column in window.T]
    centres = [column[len(column) // 2] for column in columns]
    moves = [
        sorted(abs(value - centre) for value in column if not _same(value, centre))
        for column, centre in zip(columns, centres, strict=True)
    ]
    shares = [max(len(m), 1) / len(column) for m, column in zip(moves, columns, strict=True)]
    all_rare, coordinates = sum(share for share in shares if share < 0.05), []
    for value, centre, moved, share in zip(point, centres, moves, shares, strict=True):
        jump = min(1, max(all_rare, share, (share / 0.05) ** 4)) ** -0.5 - 1
        if moved:
            size = jump + abs(value - centre) / _spread(moved)
        else:
            size = 1 + jump * np.sqrt(1 + abs(value - centre) / (abs(centre) or 1))
        coordinates.append(0.0 if _same(value, centre) else np.sign(value - centre) * size)
    return coordinates


def _same(value, centre):
    return abs(value - centre) <= 1e-12 * abs(centre)


def _spread(moves):
    cap, *tail = np.quantile(moves, [0.85, *np.linspace(0.95, 0.98, 7)], method="lower")
    return max(np.sqrt(np.mean(np.minimum(moves, cap) ** 2)), 0.04 * np.mean(tail))
