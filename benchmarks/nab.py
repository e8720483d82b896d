"""NAB's standard-profile score (Lavin and Ahmad, 2015), with one threshold over all series."""

import json

import numpy as np
import pandas as pd

FALSE_ALARM = 0.11


def labelled_series(root):
    """Yield each file present, with its anomaly windows as inclusive row ranges."""
    for name, spans in json.loads((root / "combined_windows.json").read_text()).items():
        if (root / name).exists():
            times = pd.to_datetime(pd.read_csv(root / name)["timestamp"])
            inside = [np.flatnonzero(times.between(start, end)) for start, end in spans]
            yield root / name, [(rows[0], rows[-1]) for rows in inside]


def _sigmoid(position):
    return -np.tanh(2.5 * position)


def _raw_score(alarms, windows):
    """Each window earns its earliest alarm's credit or loses 1; other alarms cost a little."""
    total, stray = 0.0, set(alarms)
    for first, last in windows:
        hits = [row for row in alarms if first <= row <= last]
        stray -= set(hits)
        total += _sigmoid((hits[0] - last - 1) / (last - first + 1)) / _sigmoid(-1) if hits else -1
    for row in stray:
        first, last = max((window for window in windows if window[1] < row), default=(0, 0))
        total += FALSE_ALARM * (_sigmoid((row - last) / (last - first)) if last else -1)
    return total


def standard_score(runs):
    """`runs` holds each series' scores, which are 0 on rows with no alert, and its windows."""
    runs = [(np.where(np.arange(len(s)) < int(min(0.15 * len(s), 750)), 0, s), w) for s, w in runs]
    thresholds = {np.inf, *(score for scores, _ in runs for score in scores[scores > 0])}
    best = max(
        sum(_raw_score(np.flatnonzero(scores >= cut).tolist(), windows) for scores, windows in runs)
        for cut in thresholds
    )
    count = sum(len(windows) for _, windows in runs)
    return float(100 * (best + count) / (2 * count))
