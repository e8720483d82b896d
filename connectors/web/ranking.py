"""How well scores rank anomalies above normal records. Only the anomalies' scores are held."""

import numpy as np

from streamnovelty.kernels.compile import Array


class Ranking:
    """Give it every anomaly's score, then the normal records' in any number of parts.

    >>> ranking = Ranking(np.array([2.0, 4.0]))
    >>> ranking.add_normal(np.array([1.0, 2.0]))
    >>> ranking.roc_auc(), round(ranking.average_precision(), 3)
    (0.875, 0.833)
    """

    def __init__(self, anomalies: Array) -> None:
        self._levels, self._anomalies = np.unique(anomalies, return_counts=True)
        self._at_least, self._above = np.zeros((2, len(self._levels)))
        self._normal = 0

    def add_normal(self, scores: Array) -> None:
        scores = np.sort(scores)
        self._normal += len(scores)
        self._at_least += len(scores) - np.searchsorted(scores, self._levels, "left")
        self._above += len(scores) - np.searchsorted(scores, self._levels, "right")

    @property
    def has_both(self) -> bool:
        """Without an anomaly and a normal record, neither measure is defined."""
        return bool(self._normal and len(self._levels))

    def roc_auc(self) -> float:
        """How often an anomaly outscores a normal record. A tie counts half."""
        losses = (self._at_least + self._above) / 2 / self._normal
        return 1 - float(np.average(losses, weights=self._anomalies))

    def average_precision(self) -> float:
        """The mean, over the anomalies, of the precision of a threshold at each one's score."""
        found = np.cumsum(self._anomalies[::-1])[::-1]
        return float(np.average(found / (found + self._at_least), weights=self._anomalies))
