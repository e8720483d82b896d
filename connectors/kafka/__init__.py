"""Kafka topics as source and sinks."""
