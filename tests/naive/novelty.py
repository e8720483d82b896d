"""The raw score and its calibration, as docs/detectors.md states them."""

import numpy as np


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


def tail_score(history, raw):
    value, top, count = np.log(2 + raw), np.sort(history)[::-1], len(history)
    anchor, gaps = min(12, 3 + count // 40), min(60, count // 6)
    if np.float32(value) <= top[anchor - 1]:
        return -np.log10((1 + (history >= np.float32(value)).sum()) / (count + 1))
    steps = -np.diff(top[anchor - 1 : anchor + gaps])
    spread = np.mean(np.arange(anchor, anchor + gaps) * steps + 0.05 * (steps == 0))
    beyond = gaps * np.log10(1 + (value - top[anchor - 1]) / (gaps * spread))
    return beyond - np.log10(anchor / (count + 1))
