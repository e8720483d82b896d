"""The Spark operator's throughput on two local cores, from JSON lines with 10 numbers each.

Run: python -m benchmarks.spark
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from pyspark.sql import SparkSession

from streamnovelty.connectors.spark import score_stream

ROWS, BATCHES, SKIPPED = 50_000, 5, 2


def write_input(folder, keys):
    random = np.random.default_rng(0)
    for batch in range(BATCHES):
        with (folder / f"{batch}.json").open("w") as file:
            for offset, row in enumerate(random.normal(size=(ROWS, 10)).round(4), batch * ROWS):
                record = dict(zip("abcdefghij", row, strict=True), host=f"h{offset % keys}")
                print(json.dumps({"offset": offset, "value": json.dumps(record)}), file=file)


def measure(spark, folder, keys):
    (source := folder / "input").mkdir()
    write_input(source, keys)
    reader = spark.readStream.option("maxFilesPerTrigger", 1)
    scored = score_stream(reader.json(str(source), "offset long, value string"), key="host")
    writer = scored.writeStream.format("noop").option("checkpointLocation", str(folder / "state"))
    query = writer.trigger(availableNow=True).start()
    query.awaitTermination()
    timed = query.recentProgress[SKIPPED:]
    seconds = sum(progress.durationMs["triggerExecution"] for progress in timed) / 1000
    saved = sum(map(os.path.getsize, folder.glob(f"state/state/**/{BATCHES}.delta")))
    rate = sum(progress.numInputRows for progress in timed) / seconds
    print(f"{keys} keys: {rate:,.0f} records/s, {saved / keys / 1000:,.0f} kB of checkpoint a key")


def main():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2"}
    settings["spark.ui.showConsoleProgress"] = "false"
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
        for keys in 10, 200:
            with tempfile.TemporaryDirectory() as folder:
                measure(spark, Path(folder), keys)


if __name__ == "__main__":
    main()
