"""`LocalKNFST` on a training set, whose own samples are scored with themselves left out.

The null space maps every training sample onto its class, so they would all score 0 otherwise, and
could neither be told apart nor set a threshold.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamnovelty.detectors.local_knfst import LocalKNFST
from streamnovelty.detectors.precomputed import KernelMatrix
from streamnovelty.errors import SettingsError
from streamnovelty.kernels.compile import Array
from streamnovelty.kernels.vectors import TIE
from streamnovelty.scores.models import KNFST, LocalModel, Neighborhood


@dataclass(frozen=True)
class _WithoutItself:
    """Takes k + 1 neighbours of a stored sample, and gives the real models the k others."""

    one_class: LocalModel
    multi_class: LocalModel

    def score(self, neighborhood: Neighborhood, /) -> float:
        gram, similarity, own, classes, copies = neighborhood
        apart = np.abs(gram.diagonal() + own - 2 * similarity)
        itself, copies = np.argmin(apart), copies.copy()
        # Under poly, a sample need not be among those most similar to it.
        is_member = apart[itself] <= TIE * abs(own)
        copies[itself if is_member else -1] -= 1
        kept = np.flatnonzero(copies)
        if len(kept) == 0:
            return 0.0
        classes = np.unique(classes[kept], return_inverse=True)[1]
        model = self.multi_class if classes.any() else self.one_class
        if is_member and copies[itself] and model == KNFST():
            return 0.0  # Exactly, so that no threshold falls among rounding errors.
        others = Neighborhood(gram[kept][:, kept], similarity[kept], own, classes, copies[kept])
        return model.score(others)


class HeldOutKNFST:
    """`_detector` says what has been learnt, and the rest catches up with it before each use."""

    def __init__(self, detector: LocalKNFST) -> None:
        self._detector, self._rows = detector._without_warm_up(), Counter[bytes]()
        model = _WithoutItself(*_models(detector))
        wider = {"n_neighbors": detector.n_neighbors + 1, "one_class": model, "multi_class": model}
        self._wider = _like(detector, **wider)._without_warm_up()
        # The count of samples before the latest batch, and that batch, until all have it.
        self._latest: tuple[int, Array, Any] | None = None

    def learn_many(self, X: Array, y: Any) -> None:
        self._catch_up()
        self._latest = self._detector.n_samples, X.copy(), y
        self._detector.learn_many(X, y)
        self._catch_up()

    def score_many(self, X: Array) -> Array:
        self._catch_up()
        stored = np.array([row in self._rows for row in _packed(X)])
        scores = np.empty(len(X))
        scores[stored] = self._wider.score_many(X[stored])
        scores[~stored] = self._detector.score_many(X[~stored])
        return scores

    def window_scores(self) -> Array:
        """The training samples' own scores, in no particular order."""
        self._catch_up()
        distinct = np.frombuffer(b"".join(self._rows)).reshape(len(self._rows), -1)
        return np.repeat(self._wider.score_many(distinct), list(self._rows.values()))

    def _catch_up(self) -> None:
        if self._latest is None:
            return
        before, X, y = self._latest
        learnt = self._detector.n_samples - before
        missed = slice(self._wider.n_samples - before, learnt)
        self._wider.learn_many(X[missed], None if y is None else y[missed])
        self._rows.update(_packed(X[self._rows.total() - before : learnt]))
        self._latest = None


class HeldOutKernelKNFST:
    """The same from a kernel matrix, given a `detector` whose kernel is a `KernelMatrix`."""

    def __init__(self, detector: LocalKNFST, kernel: KernelMatrix, y: Any) -> None:
        self._detector, self._kernel, self._y = detector, kernel, y
        self._numbers = kernel.training_numbers()
        only_null_space = all(type(model) is KNFST for model in _models(detector))
        if not (only_null_space or kernel.has_constant_diagonal()):
            raise SettingsError(
                "local models other than KNFST need a query's kernel value with itself: "
                "normalise the precomputed kernel to a constant diagonal, or pass a function"
            )

    def score_many(self, X: Array) -> Array:
        kernel = self._kernel.with_queries(X)
        numbers = kernel.query_numbers()
        numbers = np.where(numbers < 0, numbers, self._numbers[np.maximum(numbers, 0)])
        return self._trained(kernel).score_many(numbers[:, None].astype(float))

    def window_scores(self) -> Array:
        return self._trained(self._kernel).window_scores()

    def _trained(self, kernel: KernelMatrix) -> HeldOutKNFST:
        model = HeldOutKNFST(_like(self._detector, kernel=kernel))
        model.learn_many(self._numbers[:, None].astype(float), self._y)
        return model


def _models(detector: LocalKNFST) -> list[LocalModel]:
    return [KNFST() if m is None else m for m in (detector.one_class, detector.multi_class)]


def _like(detector: LocalKNFST, **changes: Any) -> LocalKNFST:
    """As `clone`, which would copy a kernel matrix."""
    settings = {name: getattr(detector, name) for name in detector._get_params()}
    return LocalKNFST(**settings | changes)


def _packed(X: Array) -> list[bytes]:
    return [row.tobytes() for row in X + 0.0]  # Adding 0 turns -0.0 into 0.0.
