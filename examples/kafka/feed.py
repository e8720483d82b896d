"""Sends made-up pump readings to the topic `readings`: `python feed.py HOST:PORT`.

Near the end, pump-3 loses its pressure.
"""

import json
import random
import sys

from confluent_kafka import Producer

producer = Producer({"bootstrap.servers": sys.argv[1], "enable.idempotence": True})
noise = random.Random(0)
for second in range(600):
    for number in range(6):
        device = f"pump-{number}"
        reading = {
            "device": device,
            "timestamp": 1_700_000_000 + second,
            "pressure": noise.gauss(4 + number, 0.1),
            "temperature": noise.gauss(60, 1),
        }
        if device == "pump-3" and 500 <= second < 510:
            reading["pressure"] = 0.5
        # The message key keeps a device's readings in one partition, and so in one model.
        producer.produce("readings", json.dumps(reading), key=device)
if producer.flush(30):
    sys.exit("some readings were not delivered")
