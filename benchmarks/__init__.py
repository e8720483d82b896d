"""Timings and detection figures. Run each module with `python -m benchmarks.NAME`."""
