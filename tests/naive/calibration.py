"""Conformal ranks with a Pareto tail, worked out from the whole history on every call."""

import numpy as np
from scipy import stats


def run_length(history):
    """The integrated autocorrelation time of being in the top eighth. Gaps are not in it."""
    known = np.sort(history[~np.isnan(history)])
    high, length = history > known[-(len(known) // 8)], 1.0
    for lag in range(1, min(64, len(high) // 4) if high.any() else 0):
        correlation = (np.mean(high[lag:] & high[:-lag]) - high.mean() ** 2) / high.var()
        if correlation < 0.1:
            break
        length += 2 * correlation
    return length


def surprise(history, value, least_spread):
    top = np.sort(history[~np.isnan(history)])[::-1].astype(float)
    if len(top) < 12 or np.isnan(value):
        return 0.0
    run, anchor = run_length(history), min(12, 3 + len(top) // 100)
    if value <= top[anchor - 1]:
        return -np.log10((run + (top >= value).sum()) / (run + len(top)))
    gaps, excess = min(int(60 * run), len(top) // 6), value - top[anchor - 1]
    steps = -np.diff(top[anchor - 1 : anchor + gaps])
    # Renyi: the k-th gap from the top of an exponential tail, times k, is exponential.
    spread = np.mean(np.arange(anchor, anchor + gaps) * steps + 0.05 * (steps == 0))
    known = gaps / run + 3
    fitted = -stats.lomax.logsf(excess, known, scale=known * spread) / np.log(10)
    beyond = min(fitted, 0.7 + excess / least_spread / np.log(10))
    return beyond - np.log10((anchor + run - 1) / (len(top) + run))


def chances(histories):
    """How much more often some history is in its top 3% than a given one is."""
    top = histories.shape[1] * 3 // 100 + 1
    high = histories > np.sort(histories)[:, [-top - 1]]
    return max(high.any(axis=0).sum() / top, 1)
