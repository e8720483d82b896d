"""From scores to a verdict: calibration, learning policy and explanation."""
