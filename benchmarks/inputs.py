"""Made-up streams for the timings."""

import json

import numpy as np


def clusters(rows, width, seed=0):
    """Ten Gaussian clusters of unequal spread."""
    rng = np.random.default_rng(seed)
    centres, spreads = 5 * rng.normal(size=(10, width)), rng.uniform(0.3, 2, (10, 1))
    cluster = rng.integers(10, size=rows)
    return centres[cluster] + spreads[cluster] * rng.normal(size=(rows, width))


def as_dicts(points):
    names = [f"f{i}" for i in range(points.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in points.tolist()]


def write_json_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_csv(path, records):
    rows = (records[0].keys(), *(map(str, record.values()) for record in records))
    path.write_text("".join(",".join(row) + "\n" for row in rows))
    return path
