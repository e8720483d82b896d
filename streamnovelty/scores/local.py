"""Local novelty detection (Bodesheim, Freytag, Rodner and Denzler, 2015): a model per query."""

from typing import NamedTuple

import numpy as np

from streamnovelty.kernels.compile import Array, entry, inner, record
from streamnovelty.kernels.select import kth_smallest, put, sort_links
from streamnovelty.kernels.vectors import LARGEST, TIE
from streamnovelty.neighbors.arrays import Chunk, Search, Window, size_of
from streamnovelty.neighbors.search import look_up
from streamnovelty.neighbors.update import admit
from streamnovelty.scores.members import choose_members
from streamnovelty.scores.models import MODEL, model_score, workspace
from streamnovelty.scores.similarity import (
    POLY,
    RBF,
    WIDTH_PAIRS,
    affinity,
    fill_system,
    natural_width,
    ranks_by_distance,
)

PLAN = record(
    kernel="i8",
    width="f8",  # gamma ** -0.5, or 0 to take it from the window
    natural_width="f8",
    natural_width_at="i8",  # the value of `learnt` for which it holds
    members="i8",  # in the latest neighbourhood
    self_similarity="f8",
)


class Local(NamedTuple):
    """Settings and working memory. `models` are the one-class and the multi-class model."""

    plan: Array
    models: Array
    members: Array
    system: Array
    solved: Array
    values: Array

    @classmethod
    def sized(cls, plan: Array, models: Array, size: int, slots: int) -> "Local":
        values = np.empty(max(slots, WIDTH_PAIRS))
        return cls(plan.copy(), models.astype(MODEL), *workspace(size), values)


@entry
def local_step(
    window: Window,
    search: Search,
    chunk: Chunk,
    start: int,
    local: Local,
    learn: bool,
    scores: Array,
) -> int:
    """With no `models`, it only leaves the last query's kernel values in `local`."""
    plan, k = local.plan[0], window.header[0].k
    by_distance = ranks_by_distance(plan.kernel)
    for i in range(start, len(chunk.points)):
        if by_distance:
            look_up(window, search, chunk, i, k)
        else:
            _rank_by_affinity(window, search, plan.kernel, chunk.points[i], local.values)
        scores[i] = 0.0
        if size_of(window):
            _gather(window, search, local, chunk.points[i])
            if len(local.models):
                scores[i] = _score(local)
        if learn:
            if not by_distance:
                look_up(window, search, chunk, i, 1)
            admit(window, search, chunk, i)
    search.status[0].current = len(chunk.points) == 1 and by_distance and not learn
    return len(chunk.points)


@inner
def _rank_by_affinity(
    window: Window, search: Search, kernel: int, point: Array, values: Array
) -> None:
    """No distance orders these kernels, so scan the window. A link's distance is minus affinity."""
    found, count, near = search.found, 0, 0
    for slot in range(window.header[0].slots_used):
        if window.entries[slot].copies:
            value = -affinity(kernel, window.points[slot], point)
            values[count] = min(max(value, -LARGEST), LARGEST) if value == value else LARGEST
            put(found, count, values[count], slot, 0)
            count += 1
    if count:
        kth = kth_smallest(values[:count], min(window.header[0].k, count) - 1)
        for i in range(count):
            if found[i].distance <= kth + TIE * abs(kth):
                found[near] = found[i]
                near += 1
    sort_links(found[:near])
    search.status[0].near, search.status[0].prepared = near, 0


@inner
def _gather(window: Window, search: Search, local: Local, point: Array) -> None:
    plan, header = local.plan[0], window.header[0]
    ranked = search.found[: search.status[0].near]
    plan.members = choose_members(window, ranked, header.k, local.members)
    members, width = local.members[: plan.members], plan.width
    if width == 0 and plan.kernel in (RBF, POLY):
        if plan.natural_width_at != header.learnt:
            plan.natural_width = natural_width(window, plan.kernel, local.values)
            plan.natural_width_at = header.learnt
        width = plan.natural_width
    if width == 0:  # The window is all but constant, and only the query can give a scale.
        width = max(members[plan.members - 1].distance / 2, 1e-300) if plan.kernel == RBF else 1.0
    plan.self_similarity = fill_system(window, plan.kernel, width, members, point, local.system)


@inner
def _score(local: Local) -> float:
    plan, several_classes = local.plan[0], 0
    members = local.members[: plan.members]
    for member in members:
        several_classes |= member.group > 0
    model = local.models[several_classes]
    score = model_score(
        model.kind, model.noise, members, local.system, local.solved, plan.self_similarity
    )
    return score if score <= LARGEST else LARGEST
