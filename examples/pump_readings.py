"""Prints two made-up days of a pump's readings as CSV, with its faults marked in `fault`.

python examples/pump_readings.py > pump.csv
streamnovelty report pump.csv --truth fault --out pump.html
"""

from datetime import datetime, timedelta

import numpy as np

MINUTES = 2 * 24 * 60
START = datetime(2025, 3, 3)

random = np.random.default_rng(0)
minutes = np.arange(MINUTES)
demand = np.sin(2 * np.pi * minutes / 240) + 0.3 * np.sin(2 * np.pi * minutes / 80)
signals = {
    "flow": 120 + 25 * demand + random.normal(0, 1.5, MINUTES),
    "pressure": 4.2 - 0.4 * demand + random.normal(0, 0.03, MINUTES),
    "current": 18 + 2.5 * demand + random.normal(0, 0.2, MINUTES),
    "vibration": 1.6 + 0.1 * demand + random.normal(0, 0.06, MINUTES),
}

fault = np.zeros(MINUTES, int)
for first, length, changes in [
    (760, 25, {"vibration": 0.9}),  # A loose bearing.
    (1380, 40, {"pressure": -0.6, "flow": -14}),  # A leak: each value alone is ordinary.
    (1990, 3, {"current": 6}),  # A surge.
    (2460, 30, {"flow": -35, "current": 2.5}),  # A blockage.
]:
    fault[first : first + length] = 1
    for name, change in changes.items():
        signals[name][first : first + length] += change

print("timestamp", *signals, "fault", sep=",")
for minute in range(MINUTES):
    readings = (f"{values[minute]:.2f}" for values in signals.values())
    print(START + timedelta(minutes=minute), *readings, fault[minute], sep=",")
