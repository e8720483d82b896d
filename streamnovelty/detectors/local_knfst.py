"""Local novelty models over a sliding window."""

import math
from typing import Any

import numpy as np

from streamnovelty.detectors.context import Context
from streamnovelty.detectors.numeric import NumericDetector
from streamnovelty.detectors.parameters import (
    WindowSize,
    check_between,
    check_choice,
    check_count,
    check_flag,
)
from streamnovelty.errors import InputError, SettingsError
from streamnovelty.features.columns import Columns
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors.engine import Engine
from streamnovelty.scores import custom
from streamnovelty.scores.local import PLAN, Local, local_step
from streamnovelty.scores.models import KNFST, MODEL, GPVariance, LocalModel
from streamnovelty.scores.similarity import KERNELS

# A k above the number of samples is the paper's global model, which must give scores too.
_LONGEST_WARM_UP = 20


class LocalKNFST(NumericDetector):
    """Fits a model to each query's most similar stored samples, and scores the query with it.

    Neighbours that share one label, or have none, get the one-class model, and others the
    multi-class model. A score of 0 means "just like a known class". Every score is 0 until
    min(k, 20) samples have been learnt or the window is full.

    Parameters
    ----------
    n_neighbors
        k. Of samples that tie, the oldest are taken.
    window
        A count, a `timedelta`, or `None` to keep everything.
    kernel
        "rbf", "poly", "hik", "exphik", or a function of two vectors or of two matrices.
    gamma
        For "rbf" and "poly". `None` takes it from the window.
    index
        "auto", "exact" or "approximate".
    one_class, multi_class
        `KNFST()`, which is the default, `GPVariance()`, or any `LocalModel`.
    supervised
        Have River's pipelines and evaluators pass their targets in as classes. A `y` given
        directly to a learning method is a class either way.

    Examples
    --------
    >>> model = LocalKNFST(n_neighbors=4)
    >>> model.learn_many([[0, 0], [0, 1], [5, 5], [5, 6]], ["a", "a", "b", "b"])
    >>> model.score_one([0, 0.5]) < model.score_one([9, 0])
    True

    References
    ----------
    Bodesheim, Freytag, Rodner and Denzler (2015). Local novelty detection in multi-class
    recognition problems.
    """

    _uses_labels = True
    _working_parts = (*NumericDetector._working_parts, "_local")

    def __init__(
        self,
        n_neighbors: int = 25,
        window: WindowSize = 1000,
        kernel: str | custom.KernelFunction = "rbf",
        gamma: float | None = None,
        index: str = "auto",
        one_class: LocalModel | None = None,
        multi_class: LocalModel | None = None,
        supervised: bool = False,
    ) -> None:
        super().__init__(window, index)
        self.n_neighbors = check_count("n_neighbors", n_neighbors)
        self.kernel = kernel if callable(kernel) else check_choice("kernel", kernel, KERNELS)
        self.gamma = None if gamma is None else check_between("gamma", gamma, 0, math.inf)
        self.supervised = check_flag("supervised", supervised)
        self.one_class, self.multi_class = one_class, multi_class
        self._models: list[Any] = [KNFST() if m is None else m for m in (one_class, multi_class)]
        if not all(isinstance(m, LocalModel) and not isinstance(m, type) for m in self._models):
            raise SettingsError("one_class and multi_class need a score method, as KNFST() has")
        built_in = all(type(model) in (KNFST, GPVariance) for model in self._models)
        self._compiled = built_in and not callable(kernel)
        self._start(
            self.n_neighbors, min(self.n_neighbors, _LONGEST_WARM_UP), False, kernel == "exphik"
        )

    def _take(self, context: Context, engine: Engine, columns: Columns) -> None:
        super()._take(context, engine, columns)
        models = [(model.kind, model.noise) for model in self._models if self._compiled]
        plan = np.zeros(1, PLAN)
        plan["kernel"] = 0 if callable(self.kernel) else KERNELS[self.kernel]
        plan["width"] = 0 if self.gamma is None else self.gamma**-0.5
        self._local = Local.sized(plan, np.array(models, MODEL), 0, 0)

    @property
    def _supervised(self) -> bool:
        return self.supervised

    @classmethod
    def _saved_as(cls) -> str:
        return "LocalKNFST"

    def _score_packed(self, point: bytes) -> float:
        if not self._compiled:
            return self._score_in_python(np.frombuffer(bytearray(point)))
        self._engine.score_one(point, local_step, self._roomy_local(0), False, self._out)
        return self._out.item()

    def _score_points(self, points: Array, scores: Array) -> None:
        if not self._compiled:
            scores[:] = list(map(self._score_in_python, points))
            return
        plan, models, members, *_, values = self._roomy_local(0)
        self._engine.score_many(
            points,
            local_step,
            # Chunks may run in threads, so each has its own working memory.
            lambda rows: (
                Local.sized(plan, models, len(members), len(values)),
                False,
                scores[rows],
            ),
        )

    def _replay(self, points: Array, labels: Array, clocks: Array, scores: Array) -> None:
        def arguments(rows: slice) -> tuple[Any, ...]:
            return self._roomy_local(rows.stop - rows.start), True, scores[rows]

        if self._compiled:
            self._engine.replay(points, labels, clocks, local_step, arguments)
            return
        for i, point in enumerate(points):
            scores[i] = self._score_in_python(point) if len(self._engine) else 0.0
            self._engine.learn_many(point[None], labels[i : i + 1], clocks[i : i + 1])

    def _score_in_python(self, point: Array) -> float:
        if callable(self.kernel):
            neighborhood = custom.under_kernel(self._engine.window, self.kernel, point)
        else:
            local = self._roomy_local(0)
            self._engine.score_many(point[None], local_step, lambda _: (local, False, self._out))
            neighborhood = custom.left_in(local)
        score = float(self._models[bool(neighborhood.classes.any())].score(neighborhood))
        if not math.isfinite(score):
            raise InputError(f"the local model gave {score}, and scores must be finite")
        return score

    def _roomy_local(self, coming: int) -> Local:
        """Working memory that suffices until `coming` more samples have been learnt."""
        local, slots = self._local, len(self._engine.window.entries) + coming
        if len(local.values) < slots or len(local.members) < min(self._k, slots):
            self._local = Local.sized(local.plan, local.models, min(self._k, slots), slots)
        return self._local
