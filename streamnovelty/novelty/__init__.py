"""How `NoveltyDetector` decides. Start at `step.py`."""
