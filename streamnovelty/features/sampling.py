"""Samples of the window that need no random state."""

import numpy as np

from streamnovelty.kernels.compile import Array


def spread_over(first: int, stop: int, most: int) -> Array:
    """At most `most` positions, evenly spread, with offsets that no period can alias with."""
    if stop - first <= most:
        return np.arange(first, stop)
    steps = np.arange(most)
    offsets = (steps + steps * 0.6180339887498949 % 1) * ((stop - first) / most)
    positions: Array = first + offsets.astype(int)
    return positions
