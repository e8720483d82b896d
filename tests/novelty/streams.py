"""Streams for the tests of behaviour, which must hold on any seed: set SEED_SHIFT to try others."""

import os
from typing import NamedTuple

import numpy as np
import pytest

from streamnovelty import NoveltyDetector

SHIFT = int(os.environ.get("SEED_SHIFT", 0))
SEEDS = pytest.mark.parametrize("seed", range(2))
MODES = pytest.mark.parametrize("timeseries", [False, True])
MIDNIGHT = 1_704_067_200  # of a Monday
DAY = 1440


def random(seed=0):
    return np.random.default_rng(seed + 1000 * SHIFT)


def noise(count, width, seed=0):
    return random(seed).normal(size=(count, width))


def trained(records, labels=None, **parameters):
    detector = NoveltyDetector(**parameters)
    detector.learn_many(records, labels)
    return detector


def records_of(**columns):
    values = [np.asarray(column).tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


class Incident(NamedTuple):
    first: int
    stop: int
    ending: str | None
    features: list


def replay(records, step=60, times=None, **parameters):
    """The assessments of records that come once a `step`."""
    times = MIDNIGHT + step * np.arange(len(records)) if times is None else times
    return NoveltyDetector(**parameters).assess_learn_many(records, t=times)


def incidents(found, since=0):
    """Those of these assessments that open from row `since` on."""
    spans, first = [], None
    for i, each in enumerate(found):
        if first is not None and (each.adapted or not each.in_incident):
            spans.append((first, i, "adapted" if each.adapted else "calm"))
            first = None
        if first is None and each.in_incident:
            first = i
    spans += [] if first is None else [(first, len(found), None)]
    return [Incident(*s, found[s[0]].explanation.features) for s in spans if s[0] >= since]


def opened_within(found, first, length):
    return [each for each in incidents(found, first) if each.first < first + length]
