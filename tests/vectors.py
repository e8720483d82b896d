"""Streams of vectors of the kinds that break neighbour searches, and ways to feed them."""

from itertools import cycle

import numpy as np

KINDS = [
    "random",
    "sorted",
    "drifting",
    "tied",
    "one-hot",
    "duplicated",
    "bursts",
    "offset",
    "far-apart",
]


def stream(kind, count, width=3, seed=0):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(count, width))
    match kind:
        case "random":
            return noise
        case "sorted":
            return np.sort(noise, axis=0)
        case "drifting":
            return noise.cumsum(axis=0)
        case "tied":
            return rng.integers(1, 6, (count, width)).astype(float)
        case "one-hot":
            return np.eye(8 * width)[rng.integers(8 * width, size=count)]
        case "duplicated":
            return np.where(rng.random((count, 1)) < 0.7, noise[rng.integers(3, size=count)], noise)
        case "bursts":
            return np.repeat(noise, rng.choice([1, 1, 1, 3, 20, 90], count), axis=0)[:count]
        case "offset":
            return noise + 1.7e9
        case "far-apart":
            return noise * 1e-3 + 1e5 * rng.integers(3, size=(count, 1))
    raise ValueError(kind)


def as_dicts(points):
    return [{f"f{i}": value for i, value in enumerate(point)} for point in points.tolist()]


def in_pieces(count):
    start = 0
    for size in cycle([1, 7, 2, 150, 1, 33, 64, 300]):
        if start >= count:
            return
        yield slice(start, min(start + size, count))
        start += size


def loop(detector, samples, labels=None):
    scores = []
    for i, sample in enumerate(samples):
        scores.append(detector.score_one(sample))
        detector.learn_one(sample, None if labels is None else labels[i])
    return np.array(scores)
