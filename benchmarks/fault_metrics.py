"""Scores, alerts and open incidents, measured against labelled faults."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

# Labels are imprecise: an alert may miss a fault by this many rows, and shorter gaps do not end it.
TOLERANCE = 5


class FaultFigures(NamedTuple):
    auc: float
    alert_f1: float
    row_f1: float
    caught: int
    missed: int
    false: int


def mean_auc(truths, scores):
    """Over the series that have a fault."""
    pairs = zip(truths, scores, strict=True)
    return float(np.mean([roc_auc_score(truth, score) for truth, score in pairs if truth.any()]))


def alert_counts(truths, alerts):
    """Faults caught, faults missed and false alerts. A fault's further alerts count as nothing."""
    caught = missed = false = 0
    for truth, alert in zip(truths, alerts, strict=True):
        stray, faulty = alert.copy(), np.flatnonzero(truth)
        for fault in np.split(faulty, np.flatnonzero(np.diff(faulty) > TOLERANCE) + 1):
            if len(fault):
                span = slice(max(fault[0] - TOLERANCE, 0), fault[-1] + TOLERANCE + 1)
                hit = bool(alert[span].any())
                caught, missed, stray[span] = caught + hit, missed + (not hit), False
        false += int(stray.sum())
    return caught, missed, false


def f1(hits, misses, false):
    return float(2 * hits / (2 * hits + misses + false))


def row_f1(truths, flags):
    truth, flag = np.concatenate(truths), np.concatenate(flags)
    return f1((truth & flag).sum(), (truth & ~flag).sum(), (~truth & flag).sum())


def measure(truths, scores, alerts, flags):
    """Each argument holds one array per series. The F1 scores pool all of them."""
    counts = alert_counts(truths, alerts)
    return FaultFigures(mean_auc(truths, scores), f1(*counts), row_f1(truths, flags), *counts)
