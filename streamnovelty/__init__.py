"""A streaming novelty monitor."""
