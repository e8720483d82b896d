"""Control charts, recurrence and the alarm rule, in plain Python."""

import numpy as np
from scipy import stats


def t_surprise(t, freedom):
    return -(np.log(2) + stats.t.logsf(t, freedom)) / np.log(10)


def averages(values, spans, errors, clip, refutation):
    """EWMAs. One starts again, with the slower ones, once "no shift" is so much likelier."""
    found, average, doubt = [], np.zeros(len(spans)), np.zeros(len(spans))
    deviations = errors * np.sqrt(2 * spans - 1)
    for value in np.clip(values, -clip, clip):
        ratio = stats.norm.logpdf(value, 0, deviations) - stats.norm.logpdf(
            value, average, deviations
        )
        shifted = abs(average) > 2 * errors
        doubt = np.where(shifted, np.maximum(doubt + ratio, 0), 0)
        refuted = doubt > refutation
        for i in np.flatnonzero(refuted):
            refuted[i:] |= (shifted & (average * average[i] > 0))[i:]
        average[refuted] = doubt[refuted] = 0
        average = (1 - 1 / spans) * average + value / spans
        found.append(average.copy())
    return np.array(found)


def block_weights(sizes, memory):
    """The weight with which each block was taken in, and the weight that it has now."""
    rates = np.minimum(sizes / np.minimum(sizes.cumsum() / 2, memory), 1)
    return rates, np.array([rate * np.prod(1 - rates[i + 1 :]) for i, rate in enumerate(rates)])


def learnt_error(blocks, span, memory):
    """The standard error and its degrees of freedom, from blocks of averages in today's unit."""
    sizes = np.array([len(block) for block in blocks])
    rates, weights = block_weights(sizes, memory)
    squares = np.array([np.mean(block**2) for block in blocks])
    mean, white = weights @ squares, 1 / (2 * span - 1)
    variance = max(mean, white / 2)
    scatter = max(weights @ squares**2 - mean**2, 0)
    lagged = max(weights @ (squares * np.r_[squares[0], squares[:-1]]) - mean**2, 0)
    each = 2 * mean**2 / (scatter + 2 * lagged + 1e-30) / sizes[-1]
    known = min(each, 2 * white / variance, 0.5 / span) * 1.5 * sizes[-1] / rates[-1]
    kurtosis = weights @ np.array([np.mean(block**4) for block in blocks]) / variance**2
    tailed = 4 + 6 / max(kurtosis - 3, 1e-3)
    return np.sqrt(variance), 1 + 1 / (1 / max(known, 1) + 1 / tailed)


def witnesses_within(numbers, points, point, radius, since):
    return ((np.linalg.norm(points - point, axis=1) < radius) & (numbers >= since)).sum()


def two_sample_surprise(count, share):
    return -np.log10(stats.nbinom.sf(count - 1, 2, 1 - share))


def incidents(evidence, level, calm, extreme, calm_records, longest):
    """Whether one is open at each record."""
    is_open, closed, needed = np.zeros(len(evidence), bool), -1, 0
    while len(later := np.flatnonzero(evidence[closed + 1 :] >= level)):
        first = closed + 1 + later[0]
        needed = min(2 * needed, longest) if later[0] < 2 * needed else calm_records
        closed, last_high = len(evidence), first
        for i in range(first + 1, len(evidence)):
            last_high = i if evidence[i] > min(extreme, level) else last_high
            if (evidence[last_high + 1 : i + 1] < min(calm, level)).sum() >= needed:
                closed = i
                break
        is_open[first:closed] = True
    return is_open
