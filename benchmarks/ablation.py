"""What each part of `NoveltyDetector` buys: the detection protocols, with one part switched off."""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks import nab
from benchmarks.clean_start import clean_start_figures
from benchmarks.detection import OURS, stream_aucs
from benchmarks.faults import SUITES, suite_figures
from benchmarks.quiet import quiet_figures
from benchmarks.replay import replay
from benchmarks.tables import print_table
from streamnovelty.novelty import evidence, members, parameters


def without(name, index, off=0.0):
    """The change that sets one entry of a parameter's tuple to `off`."""
    return lambda p: {name: tuple(off if i == index else v for i, v in enumerate(getattr(p, name)))}


VARIANTS = {
    "The default": {},
    "No quarantine": {"suspect": math.inf, "alarm": math.inf, "stirring": math.inf},
    "No neighbour distance": without("caps", members.DISTANCE),
    "No LOF": without("caps", members.LOF),
    "No local variance": without("caps", members.VARIANCE),
    "No residual": without("caps", members.RESIDUAL),
    "No volatility": without("caps", members.VOLATILITY),
    "No charts of values": without("least_errors", evidence.VALUE, 1e9),
    "No charts of activity": without("least_errors", evidence.ACTIVITY, 1e9),
    "No charts of adjusted values": without("least_errors", evidence.ADJUSTED, 1e9),
    "No least error": {"least_errors": (0.0, 0.0, 0.0)},
    "No test for the return": {"refutation": math.inf},
    "No probation": {"probation": 1.0},
    "No recurrence": {"odd": math.inf},
    "No drift": {"sudden": 0.0},
    "No thinning": {"thinning": 1.0},
    "No leak": {"leak": 0.0},
}


def series_score(data):
    runs = []
    for path, spans in nab.labelled_series(data / "nab"):
        frame = pd.read_csv(path, parse_dates=["timestamp"])
        times = frame["timestamp"].to_numpy().astype("M8[s]").astype(float)
        run = replay(frame[["value"]].to_numpy(), times, timeseries=True)
        runs.append((np.where(run.alert, run.score, 0), spans))
    return nab.standard_score(runs)


def measure(name, data):
    def changed(preset):
        change = VARIANTS[name]
        return preset._replace(**(change(preset) if callable(change) else change))

    presets = {"PLAIN": changed(parameters.PLAIN), "SERIES": changed(parameters.SERIES)}
    with mock.patch.multiple(parameters, **presets):
        faults = [suite_figures(data, suite)[:3] for suite in SUITES]
        clean = clean_start_figures(data)["Mean"]
        return [
            name,
            *(" / ".join(f"{figure:.2f}" for figure in each) for each in faults),
            f"{quiet_figures()['All']:.1f}",
            f"{clean.auc:.3f} / {clean.anomalies_flagged:.0%}",
            stream_aucs(data / "tabular", OURS)[-1][1],
            f"{series_score(data):.1f}",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    data = parser.parse_args().data
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(measure, VARIANTS, [data] * len(VARIANTS)))
    header = ["Variant", *map(str.title, SUITES), "Healthy", "Clean start", "Streams", "NAB"]
    print_table("Ablation", header, rows)


if __name__ == "__main__":
    main()
