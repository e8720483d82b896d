"""Streams rows through the monitor, as a user's records would go, and gathers what it said."""

from typing import NamedTuple

import numpy as np

from streamnovelty import NoveltyDetector
from streamnovelty.monitor import Monitor


class Replay(NamedTuple):
    """One value per row. During warm-up `score` is 0 and `p_value` is NaN."""

    score: np.ndarray
    p_value: np.ndarray
    novel: np.ndarray
    alert: np.ndarray
    in_incident: np.ndarray


def replay(X, times=None, **settings):
    """`settings` go to `NoveltyDetector`. `X` holds numbers, or text for categories."""
    names = [f"f{column}" for column in range(X.shape[1])]
    rows = X if X.dtype.kind == "U" else X.astype(float)
    records = [dict(zip(names, row, strict=True)) for row in rows.tolist()]
    if times is not None:
        records = [x | {"timestamp": t} for x, t in zip(records, times.tolist(), strict=True)]
    results = []
    Monitor(records, NoveltyDetector(**settings), sinks=[results.append]).run()
    if len(results) != len(records):
        raise RuntimeError(f"the monitor refused {len(records) - len(results)} records")
    return Replay(
        score=np.nan_to_num(np.array([result.score for result in results], float)),
        p_value=np.array([result.p_value for result in results], float),
        novel=np.array([result.novel for result in results]),
        alert=np.array([result.alert for result in results]),
        in_incident=np.array([result.novel or result.incident is not None for result in results]),
    )
