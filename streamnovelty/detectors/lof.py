"""The streaming Local Outlier Factor."""

from streamnovelty.detectors.guard import reads
from streamnovelty.detectors.numeric import NumericDetector
from streamnovelty.detectors.parameters import WindowSize, check_between, check_choice, check_count
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors.arrays import held_samples
from streamnovelty.scores.lof import lof_step, rejection_threshold, slot_lofs

METRICS = ("euclidean", "cosine", "manhattan")


class LOF(NumericDetector):
    """The Local Outlier Factor over a sliding window, equal to a refit after every sample.

    A score near 1 means as dense as the neighbours; well above 1 means sparser than they are.
    Every score is 0 until k + 1 samples have been learnt or the window is full.

    Parameters
    ----------
    n_neighbors
        k. Samples that tie with the k-th are neighbours too.
    window
        A count, a `timedelta`, or `None` to keep everything.
    metric
        "euclidean", "cosine" or "manhattan".
    reject_fraction
        The share of the window that lies above `threshold`.
    index
        "auto", "exact" or "approximate".

    Examples
    --------
    >>> lof = LOF(n_neighbors=2)
    >>> for value in (0, 1, 3, 7, 20):
    ...     lof.learn_one({"x": value})
    >>> round(lof.score_one({"x": 60}), 6)
    6.2

    References
    ----------
    Breunig, Kriegel, Ng and Sander (2000). LOF: identifying density-based local outliers.
    """

    def __init__(
        self,
        n_neighbors: int = 20,
        window: WindowSize = 1000,
        metric: str = "euclidean",
        reject_fraction: float = 0.05,
        index: str = "auto",
    ) -> None:
        super().__init__(window, index)
        self.n_neighbors = check_count("n_neighbors", n_neighbors)
        self.metric = check_choice("metric", metric, METRICS)
        self.reject_fraction = check_between("reject_fraction", reject_fraction, 0, 1, closed=True)
        warm_up = self.n_neighbors + 1  # With fewer, a stored sample has no k-distance.
        self._start(self.n_neighbors, warm_up, True, metric == "manhattan", metric == "cosine")

    @reads
    def window_scores(self) -> Array:
        """The stored samples' own LOFs, oldest first."""
        slots = held_samples(self._engine.window)["slot"]
        scores: Array = slot_lofs(self._engine, self._cosine)[slots]
        return scores

    @property
    def threshold(self) -> float:
        """The cut that rejects `reject_fraction` of the window."""
        return rejection_threshold(self.window_scores(), self.reject_fraction)

    @classmethod
    def _saved_as(cls) -> str:
        return "LOF"

    def _score_packed(self, point: bytes) -> float:
        self._engine.score_one(point, lof_step, self._cosine, False, self._out)
        return self._out.item()

    def _score_points(self, points: Array, scores: Array) -> None:
        engine, cosine = self._engine, self._cosine
        engine.score_many(
            points,
            lof_step,
            lambda rows: (cosine, False, scores[rows]),
            settle_all=lambda: slot_lofs(engine, cosine),
        )

    def _replay(self, points: Array, labels: Array, clocks: Array, scores: Array) -> None:
        self._engine.replay(
            points, labels, clocks, lof_step, lambda rows: (self._cosine, True, scores[rows])
        )
