"""Local models in Python, for a kernel function or a model that the user supplies."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamnovelty.errors import InputError
from streamnovelty.kernels.compile import Array, entry
from streamnovelty.kernels.select import LINK
from streamnovelty.neighbors.arrays import Window, live_slots
from streamnovelty.scores.local import Local
from streamnovelty.scores.members import choose_members
from streamnovelty.scores.models import MEMBER, Neighborhood

KernelFunction = Callable[[Array, Array], Any]

_choose_members = entry(getattr(choose_members, "py_func", choose_members))


def left_in(local: Local) -> Neighborhood:
    """The neighbourhood that `local_step` gathered last."""
    size, own = int(local.plan[0].members), float(local.plan[0].self_similarity)
    lower, members = np.tril(local.system[:size, :size]), local.members[:size]
    gram, similarity = lower + np.tril(lower, -1).T, local.system[size, :size].copy()
    return Neighborhood(gram, similarity, own, members["group"].copy(), members["copies"].copy())


def under_kernel(window: Window, kernel: KernelFunction, point: Array) -> Neighborhood:
    """The neighbourhood of `point`, which may be wider than the window, by a full scan."""
    slots = live_slots(window)
    stored = window.points[slots, : len(point)]
    stored = np.pad(stored, ((0, 0), (0, len(point) - stored.shape[1])))
    similarity = _kernel_matrix(kernel, point[None], stored)[0]
    order = np.argsort(-similarity, kind="stable")
    ranked, members = np.zeros(len(slots), LINK), np.zeros(len(slots), MEMBER)
    ranked["distance"], ranked["slot"] = -similarity[order], slots[order]
    members = members[: _choose_members(window, ranked, int(window.header[0].k), members)]
    chosen = stored[np.searchsorted(slots, members["slot"])]
    gram, own = (
        _kernel_matrix(kernel, chosen, chosen),
        _kernel_matrix(kernel, point[None], point[None]),
    )
    return Neighborhood(gram, -members["distance"], own.item(), members["group"], members["copies"])


def _kernel_matrix(kernel: KernelFunction, left: Array, right: Array) -> Array:
    """scikit-learn has two conventions: k(A, B) on matrices, and k(a, b) on vectors."""
    try:
        on_matrices = np.shape(kernel(left[[0, 0]], right[[0, 0, 0]])) == (2, 3)
    except (ValueError, TypeError, IndexError):
        on_matrices = False
    values = kernel(left, right) if on_matrices else [[kernel(a, b) for b in right] for a in left]
    matrix = np.asarray(values, float)
    if matrix.shape != (len(left), len(right)) or not np.isfinite(matrix).all():
        raise InputError("the kernel function must give one finite number for each pair")
    return matrix
