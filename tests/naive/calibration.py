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


def surprise_of_sum(history, value):
    top = np.sort(history)[::-1]
    start = top[min(12, 3 + len(top) // 100) - 1]
    return surprise(history, min(value, start), 1) + max(value - start, 0)


def combined(histories, raws, serial, run, p):
    """Surprise, evidence and the surprise of distance, the first member. Volatility is the last."""
    top, runs = np.sort(histories[0])[::-1], np.array(list(map(run_length, histories)))
    anchor, gaps = min(12, 3 + len(top) // 100), min(int(60 * runs[0]), len(top) // 6)
    steps = np.minimum(-np.diff(top[anchor - 1 : anchor + gaps]), 0.15)
    heaviness = np.mean(np.arange(anchor, anchor + gaps) * steps) * len(top) / (len(top) + 200)
    least = max(p.heavy_tail * heaviness**2, p.least_spread)
    says = np.r_[1, 1, 1, 1, serial]
    own = says * [surprise(*each, least) for each in zip(histories, raws, strict=True)]
    mean = np.minimum(own, p.caps) @ p.weights / (says @ p.weights)
    score = max(mean, np.minimum(own, p.caps).max() - p.handicap)
    evidence = np.minimum(own + np.log10(np.minimum(runs, 1 + 4 * run)), p.caps).max() - p.handicap
    return score, max(score, evidence), own[0]
