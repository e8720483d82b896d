"""Made-up readings, a scripted source, and ways to run the monitor and the command on them."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np

from streamnovelty.monitor import Monitor
from streamnovelty.monitor.ports import Batch

COMMAND = [sys.executable, "-m", "streamnovelty"]


def readings(count, hosts=0, spikes=(), seed=0):
    """Gaussian records. At each of `spikes`, `load` is far off."""
    random = np.random.default_rng(seed)
    records = [{"load": a, "heat": b} for a, b in random.normal(size=(count, 2)).round(4).tolist()]
    for number in spikes:
        records[number]["load"] = 1000.0 + 37 * number
    if hosts:
        for record, host in zip(records, random.integers(hosts, size=count), strict=True):
            record["host"] = f"h{host}"
    return records


def shifted(count, fault, by=10.0, seed=0):
    """Gaussian records, whose `load` is higher `by` so many deviations in the range `fault`."""
    records = readings(count, seed=seed)
    for number in fault:
        records[number]["load"] += by
    return records


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def start(*arguments, **pipes):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes)


class Crash(Exception):
    pass


class Script:
    """A source that can be replayed, with batches of the given sizes and an optional crash."""

    def __init__(self, records, sizes=(1000,), crash_at=None):
        self.records, self.sizes, self.crash_at, self.at = records, cycle(sizes), crash_at, 0

    def read(self):
        if self.crash_at is not None and self.at >= self.crash_at:
            raise Crash
        ids = list(range(self.at, min(self.at + next(self.sizes), len(self.records))))
        self.at += len(ids)
        return Batch(ids, [self.records[number] for number in ids]) if ids else None

    def position(self):
        return self.at

    def seek(self, position):
        self.at = position

    def close(self):
        pass


@dataclass
class Seen:
    results: list = field(default_factory=list)
    rejects: list = field(default_factory=list)
    alerts: list = field(default_factory=list)
    stats: object = field(default=None, compare=False)

    def outlets(self):
        return {
            "sinks": [self.results.append],
            "rejects": self.rejects.append,
            "observers": [self.alerts.append],
        }


def watch(source, detector=None, seen=None, **settings):
    seen = seen or Seen()
    seen.stats = Monitor(source, detector, **seen.outlets(), **settings).run()
    return seen
