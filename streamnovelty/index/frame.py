"""The float32 view that FAISS gets of float64 vectors.

FAISS only screens. Whatever the frame, a stored vector at true distance D from a query gets a
screened value of at most `(D * scale)**2 * (1 + RELATIVE_ERROR) + slack`. A frame that fits the
data badly makes the slack large, which costs time and never changes a result.
"""

from typing import NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, entry

RELATIVE_ERROR = 2e-3
LEAST_SLACK = 1e-30
# Clipping brings no two vectors further apart, and keeps squares inside float32.
FAR = 1e15
_EPSILON = 2.0**-23


class Frame(NamedTuple):
    centre: Array
    scale: float

    @classmethod
    def around(cls, sample: Array) -> "Frame":
        centre = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2].copy()
        spreads = np.sort(np.abs(sample - centre).max(axis=1))
        spreads = spreads[spreads > 0]
        spread = spreads[len(spreads) // 2] if len(spreads) else np.abs(centre).max() or 1.0
        return cls(centre, 1 / max(float(spread), 1e-300))

    def suits(self, better: "Frame", leeway: float) -> bool:
        """`leeway` is how many spreads off the centre may be."""
        moved = float(np.abs(better.centre - self.centre).max()) * better.scale
        return moved < leeway and 1e-6 < self.scale / better.scale < 1e6


@entry
def project(frame: Frame, points: Array, error: float, projected: Array, slack: Array) -> None:
    """Fill `projected`, and the `slack` of a formula that errs by `error` times a squared norm."""
    for i in range(len(points)):
        point, out, squared_norm = points[i], projected[i], 0.0
        for j in range(len(frame.centre)):
            value = min(max((point[j] - frame.centre[j]) * frame.scale, -FAR), FAR)
            out[j] = value
            squared_norm += value * value
        slack[i] = error * squared_norm + LEAST_SLACK


def difference_error(width: int, manhattan: bool) -> float:
    """Summing differences errs only by the rounding of the coordinates themselves."""
    return 8 * _EPSILON**2 / RELATIVE_ERROR * (width if manhattan else 1)


def product_error(width: int) -> float:
    """|a|^2 + |b|^2 - 2 a.b cancels, so it errs in proportion to the norms."""
    return 3 * (width + 4) * _EPSILON
