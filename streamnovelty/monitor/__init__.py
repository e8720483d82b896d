"""The loop from a source to sinks and hooks, with per-key models and checkpoints."""
