"""A model per host on Spark, from a Kafka topic to Parquet files. It resumes where it stopped.

Run, with your Spark's version:
    spark-submit --packages org.apache.spark:spark-sql-kafka-0-10_2.13:4.3.0 \\
        examples/spark_job.py HOST:PORT TOPIC FOLDER
"""

import sys

from pyspark.sql import SparkSession

from streamnovelty.connectors.spark import score_stream


def start(spark, broker, topic, folder):
    messages = (
        spark.readStream.format("kafka")
        .option("kafka.bootstrap.servers", broker)
        .option("subscribe", topic)
        .option("startingOffsets", "earliest")
        # A key's share of a micro-batch is sorted in memory, so bound it for catching up.
        .option("maxOffsetsPerTrigger", 1_000_000)
        .load()
    )
    writer = score_stream(messages, key="host").writeStream
    return writer.start(f"{folder}/scores", "parquet", checkpointLocation=f"{folder}/checkpoint")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    start(SparkSession.builder.getOrCreate(), *sys.argv[1:]).awaitTermination()
