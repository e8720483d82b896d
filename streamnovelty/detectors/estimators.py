"""The detectors as scikit-learn estimators: they keep every sample, and lower scores are novel."""

import abc
import math
import threading
import warnings
from copy import deepcopy
from typing import Any, Self

import numpy as np

from streamnovelty.detectors.held_out import HeldOutKernelKNFST, HeldOutKNFST
from streamnovelty.detectors.local_knfst import LocalKNFST
from streamnovelty.detectors.lof import LOF, METRICS
from streamnovelty.detectors.novelty import NoveltyDetector
from streamnovelty.detectors.parameters import check_between, check_choice, check_count
from streamnovelty.detectors.precomputed import DistanceLOF, KernelMatrix
from streamnovelty.features.tables import Table, as_batch
from streamnovelty.kernels.compile import Array
from streamnovelty.scores.custom import KernelFunction
from streamnovelty.scores.lof import rejection_threshold
from streamnovelty.scores.models import LocalModel

try:
    from sklearn.base import BaseEstimator, OutlierMixin
    from sklearn.utils import validation
    from sklearn.utils.metaestimators import available_if
except ImportError as error:
    raise ImportError(
        "the scikit-learn estimators need an extra: pip install '.[sklearn]' in its checkout"
    ) from error

PRECOMPUTED = "precomputed"


class _Estimator(OutlierMixin, BaseEstimator, abc.ABC):  # type: ignore[misc]
    """A lock lets one call in at a time. The models keep themselves whole if one is cut short."""

    _model: Any

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the rows of `X`, forgetting any earlier ones. `y` gives their classes."""
        with self._lock:
            self.__dict__.pop("_model", None)
            self.__dict__.pop("_threshold", None)
            X = self._checked(X, reset=True)
            self._model = self._trained(X, _labels(X, y))
            self.offset_ = self._offset()
        return self

    @available_if(lambda self: not self._precomputed)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to the training set."""
        with self._lock:
            if not self.__sklearn_is_fitted__():
                return self.fit(X, y)
            X = self._checked(X, reset=False)
            labels = _labels(X, y)
            self.__dict__.pop("_threshold", None)
            self._add(self._model, X, labels)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """`fit`, then `predict` on the same rows. The inherited method would drop `y`."""
        with self._lock:
            return self.fit(X, y).predict(X)

    def score_samples(self, X: Any) -> Array:
        """The negated novelty of each row: the lower, the more novel."""
        with self._lock:
            validation.check_is_fitted(self)
            scores: Array = -self._scores(self._checked(X, reset=False))
        return scores

    def decision_function(self, X: Any) -> Array:
        """`score_samples` minus `offset_`: below 0 is novel."""
        with self._lock:
            return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for a novel row, and 1 for any other."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    @property
    def offset_(self) -> float:
        """The threshold. It takes a pass over the training set, so `partial_fit` puts it off."""
        with self._lock:
            validation.check_is_fitted(self)
            if not hasattr(self, "_threshold"):
                self._threshold = self._offset()
            return self._threshold

    @offset_.setter
    def offset_(self, threshold: float) -> None:
        self._threshold = threshold

    def __getstate__(self) -> dict[str, Any]:
        """Pickle reads this after the lock is released, so the model goes as a copy."""
        with self._lock:
            return {
                name: deepcopy(value) if name == "_model" else value
                for name, value in super().__getstate__().items()
                if name != "_lock"
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        _Estimator.__init__(self)
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        return tags

    @property
    def _precomputed(self) -> bool:
        return False

    def _checked(self, X: Any, reset: bool) -> Array:
        rows: Array = validation.validate_data(self, X, reset=reset, dtype=np.float64)
        return rows

    def _scores(self, X: Array) -> Any:
        return self._model.score_many(X)

    def _add(self, model: Any, X: Array, y: Array | None) -> Any:
        model.learn_many(X, y)
        return model

    @abc.abstractmethod
    def _trained(self, X: Array, y: Array | None) -> Any: ...

    @abc.abstractmethod
    def _offset(self) -> float: ...


class _RejectingEstimator(_Estimator):
    reject_fraction: float

    def _offset(self) -> float:
        share = check_between("reject_fraction", self.reject_fraction, 0, 1, closed=True)
        return -rejection_threshold(self._model.window_scores(), share)


class LOFEstimator(_RejectingEstimator):
    """`streamnovelty.LOF` on a training set. `y` is ignored.

    With `metric="precomputed"`, a row of `X` holds the distances to all training samples.

    >>> estimator = LOFEstimator(n_neighbors=2).fit([[0], [1], [3], [7], [20]])
    >>> estimator.score_samples([[60]]).round(6), estimator.predict([[2], [60]])
    (array([-6.2]), array([ 1, -1]))
    """

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        metric: str = "euclidean",
        reject_fraction: float = 0.05,
        index: str = "auto",
    ) -> None:
        super().__init__()
        self.n_neighbors, self.metric, self.index = n_neighbors, metric, index
        self.reject_fraction = reject_fraction

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self._precomputed
        return tags

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.metric, str) and self.metric == PRECOMPUTED

    def _checked(self, X: Any, reset: bool) -> Array:
        rows = super()._checked(X, reset)
        if self._precomputed:
            validation.check_non_negative(rows, "a distance matrix")
        return rows

    def _trained(self, X: Array, y: Array | None) -> Any:
        if check_choice("metric", self.metric, (*METRICS, PRECOMPUTED)) == PRECOMPUTED:
            return DistanceLOF.from_matrix(X, check_count("n_neighbors", self.n_neighbors))
        detector = LOF(self.n_neighbors, None, self.metric, index=self.index)
        return self._add(detector._without_warm_up(), X, y)


class LocalKNFSTEstimator(_RejectingEstimator):
    """`streamnovelty.LocalKNFST` on a training set, multi-class if `y` gives classes.

    A row that is in the training set is scored with itself left out, as it would score 0.
    With `kernel="precomputed"`, a row of `X` holds the kernel values with all training samples.
    """

    def __init__(
        self,
        n_neighbors: int = 25,
        *,
        kernel: str | KernelFunction = "rbf",
        gamma: float | None = None,
        reject_fraction: float = 0.05,
        index: str = "auto",
        one_class: LocalModel | None = None,
        multi_class: LocalModel | None = None,
    ) -> None:
        super().__init__()
        self.n_neighbors, self.kernel, self.gamma, self.index = n_neighbors, kernel, gamma, index
        self.one_class, self.multi_class = one_class, multi_class
        self.reject_fraction = reject_fraction

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == PRECOMPUTED

    def _trained(self, X: Array, y: Array | None) -> Any:
        kernel = KernelMatrix(X.copy()) if self._precomputed else self.kernel
        models = self.one_class, self.multi_class
        detector = LocalKNFST(self.n_neighbors, None, kernel, self.gamma, self.index, *models)
        if isinstance(kernel, KernelMatrix):
            return HeldOutKernelKNFST(detector, kernel, y)
        return self._add(HeldOutKNFST(detector), X, y)


class NoveltyEstimator(_Estimator):
    """`streamnovelty.NoveltyDetector` on a training set. A score is the log10 of a p-value.

    It scales features itself, and takes NaN and data frames with text. `y` gives known classes.
    `alert_rate` is the share of ordinary rows that may be called novel.
    """

    def __init__(self, *, alert_rate: float = 0.05, index: str = "auto") -> None:
        super().__init__()
        self.alert_rate, self.index = alert_rate, index

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        options: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
        records: Any = as_batch(X) if hasattr(X, "columns") else None
        if not records or isinstance(records, Table):
            return validation.validate_data(self, X, reset=reset, **options)
        validation.validate_data(self, X, reset=reset, skip_check_array=True)
        return [dict(enumerate(record.values())) for record in records]

    def _trained(self, X: Array, y: Array | None) -> Any:
        detector = NoveltyDetector(None, self.alert_rate, index=self.index, adapt_after=0)
        return self._add(detector, X, y)

    def _add(self, model: Any, X: Any, y: Array | None) -> Any:
        # Each row is judged as it arrives, so a set sorted by class would look like faults.
        order = np.random.default_rng(0).permutation(len(X))
        rows = [X[i] for i in order] if isinstance(X, list) else X[order]
        self._is_adding = True
        model.freeze(False)
        model.learn_many(rows, None if y is None else y[order])
        self._finish_adding(model)
        if not any(assessment.ready for assessment in model.assess_many(rows[:8])):
            warnings.warn("too few samples so far to calibrate the scores", stacklevel=4)
        return model

    def _finish_adding(self, model: Any) -> None:
        model.freeze()
        model.restart()
        self._is_adding = False

    def _scores(self, X: Array) -> Any:
        if self._is_adding:  # `partial_fit` was cut short.
            self._finish_adding(self._model)
        return super()._scores(X)

    def _offset(self) -> float:
        return math.log10(self._model.alert_rate)


def _labels(X: Array, y: Any) -> Array | None:
    if y is None:
        return None
    labels: Array = validation.column_or_1d(y).copy()
    validation.check_consistent_length(X, labels)
    return labels
