"""A hook of your own: keep a table of incidents in SQLite.

Run: python examples/custom_hook.py incidents.db
"""

import random
import sqlite3
import sys
from contextlib import closing

from streamnovelty.monitor import Monitor
from streamnovelty.monitor.ports import Alert


def pump_readings():
    """Two made-up pumps. The pressure of the second one surges for five readings."""
    rng = random.Random(0)
    for step in range(1000):
        for pump in "north", "south":
            surge = 6.0 if pump == "south" and 800 <= step < 805 else 0.0
            yield {"pump": pump, "pressure": rng.gauss(2, 0.1) + surge, "flow": rng.gauss(30, 1)}


def record_incident(alert: Alert) -> None:
    """Runs beside the stream. If it raises, say on a locked database, it is called again later."""
    blamed = ", ".join(blame.name for blame in alert.explanation.features[:1])
    row = alert.incident, alert.key, alert.status, alert.first_id, alert.novel_records, blamed
    with closing(sqlite3.connect(sys.argv[1])) as database, database:
        database.execute(
            "CREATE TABLE IF NOT EXISTS incidents"
            " (incident PRIMARY KEY, pump, status, first_id, novel_records, blamed)"
        )
        # An alert may come twice, so writing it must be safe to repeat.
        database.execute("INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?)", row)
    print(f"{alert.status}: {blamed} on {alert.key}, from record {alert.first_id}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    Monitor(pump_readings(), key="pump", hooks=[record_incident]).run()
