"""The formulas of `NoveltyDetector`, as docs/detectors.md states them."""

import numpy as np


def scaled(window, point, capped_at=0.85):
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
        size = jump + (abs(value - centre) / _spread(moved, capped_at) if moved else 1)
        coordinates.append(0.0 if _same(value, centre) else np.sign(value - centre) * size)
    return coordinates


def _same(value, centre):
    return abs(value - centre) <= 1e-12 * abs(centre)


def _spread(moves, capped_at):
    cap, *tail = np.quantile(moves, [capped_at, *np.linspace(0.95, 0.98, 7)], method="lower")
    return max(np.sqrt(np.mean(np.minimum(moves, cap) ** 2)), 0.04 * np.mean(tail))


def context(values, times):
    """For each value: its average, its residual's average and its residual. Time goes forward."""
    level = first = np.median(values[:9])
    reach, errors, hours, moves, clipped, residuals = 0.0, np.zeros(3), {}, [], [], []
    for seen, (value, time) in enumerate(zip(values[9:], times[9:], strict=True), 10):
        clipped.append(np.clip(value, level - 4 * reach, level + 4 * reach))
        daily = weekly = level
        if not np.isnan(time):
            hour, finished = time // 3600, list(hours.items())[:-1]
            daily = _usual([v for h, v in finished if (hour - h) % 24 == 0], level)
            weekly = _usual([v for h, v in finished if (hour - h) % 168 == 0], daily)
            hours.setdefault(hour, []).append(clipped[-1])
        guesses, least = np.array([level, daily, weekly]), errors.min()
        weights = [(least / error) ** 4 if error > least else 1 for error in errors]
        residuals.append(clipped[-1] - np.average(guesses, weights=weights))
        errors += (abs(clipped[-1] - guesses) - errors) / 500
        moves += [abs(value - level)] if value != level else []
        if reach:
            reach = max(0.9995 * reach, min(abs(value - level), 1.25 * reach))
        elif len(moves) == 9:
            reach = 4 * sorted(moves)[2]
        level += (clipped[-1] - level) / min(seen, 500)
    later = [_averages(first, clipped, 16, 1 / 16), _averages(0, residuals, 4, 0.4), residuals]
    return np.vstack([np.outer(values[:9], [1, 0, 0]), np.column_stack(later)])


def _usual(visits, fallback):
    means = [np.mean(visit) for visit in visits[-3:]]
    return np.median([*means, fallback][:3]) if len(means) > 1 else fallback


def _averages(first, values, span, newest):
    padded, average, averages = [first] * 2 + values, first, []
    for i, value in enumerate(values):
        average += (sorted(padded[i : i + 3])[1] - average) / span
        averages.append(average + (value - average) * newest)
    return averages


def raw_score(window, ranks, point):
    apart = np.linalg.norm(window - point, axis=1)
    nearest = np.argsort(apart, kind="stable")[:50]
    wanted = np.clip(len(window) / 10, 1, 40)
    filled = np.minimum(np.clip((0.9 - ranks[nearest].astype(float)) / 0.6, 0, 1).cumsum(), wanted)
    total = np.diff(filled, prepend=0) @ apart[nearest] + (wanted - filled[-1]) * apart[nearest[-1]]

    ordinary = nearest[ranks[nearest] < 0.99]
    members = (ordinary if len(ordinary) else nearest)[:20]
    width = max(2 * np.mean(apart[members] ** 2), 1e-200)
    gram = np.exp(-((window[members, None] - window[members]) ** 2).sum(axis=2) / width)
    similarity = np.exp(-(apart[members] ** 2) / width)
    explained = similarity @ np.linalg.solve(gram + 0.003 * np.eye(len(members)), similarity)
    return total / wanted + 0.5 * np.sqrt(-width / 2 * np.log(explained))


def tail_score(history, raw, least_spread=0.0):
    value, top, count = np.log(2 + raw), np.sort(history)[::-1], len(history)
    anchor, gaps = min(12, 3 + count // 100), min(60, count // 6)
    if np.float32(value) <= top[anchor - 1]:
        return -np.log10((1 + (history >= np.float32(value)).sum()) / (count + 1))
    steps = -np.diff(top[anchor - 1 : anchor + gaps])
    spread = np.mean(np.arange(anchor, anchor + gaps) * steps + 0.05 * (steps == 0))
    beyond = gaps * np.log10(1 + (value - top[anchor - 1]) / (gaps * max(spread, least_spread)))
    return beyond - np.log10(anchor / (count + 1))
