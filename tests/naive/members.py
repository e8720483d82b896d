"""What one look-up tells of a point, from its distances to the whole reference."""

import numpy as np


def nearest(window, point, count):
    apart = np.linalg.norm(window - point, axis=1)
    order = np.argsort(apart, kind="stable")[:count]
    return order, apart[order]


def trusted_distance(window, trust, point, most_trust):
    order, apart = nearest(window, point, 50)
    wanted = np.clip(len(window) / 10, 1, most_trust)
    filled = np.minimum(trust[order].astype(float).cumsum(), wanted)
    return (np.diff(filled, prepend=0) @ apart + (wanted - filled[-1]) * apart[-1]) / wanted


def local_model(window, point):
    """The prediction, the neighbours' mean squared distance, and the variance as a distance."""
    order, apart = nearest(window, point, np.clip(len(window) // 4, 2, 20))
    members, spread = window[order], np.mean(apart**2)
    width = max(2 * spread, 1e-200)
    gram = np.exp(-((members[:, None] - members) ** 2).sum(axis=2) / width)
    similarity = np.exp(-(apart**2) / width)
    explained = similarity @ np.linalg.solve(gram + 0.003 * np.eye(len(members)), similarity)
    return members.mean(axis=0), spread, np.sqrt(-width / 2 * np.log(explained))
