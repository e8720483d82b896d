"""The replay report, the live page and the metrics endpoint."""
