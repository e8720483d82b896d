"""The approximate index: FAISS screens the cells' centres, and then the nearest cells' members."""

from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.index.flat import FlatIndex, PartialScreen, Screen
from streamnovelty.kernels.compile import Array
from streamnovelty.kernels.vectors import LARGEST
from streamnovelty.neighbors import arrays
from streamnovelty.neighbors.arrays import HEADER, QUERY, Chunk, Search, Window
from streamnovelty.neighbors.cells import (
    CAPACITY,
    NEARBY,
    Cells,
    dissolve,
    file_changes,
    list_candidates,
    split,
)

_LEAST_BUDGET, _MOST_BUDGET = 1024, 32768
# When half the budget misses this share of the neighbours, the whole misses about one in fifty.
_LATE_SHARE = 0.1
_ADAPTATION = 0.02


class InvertedFile:
    """`budget` is how many entries a search screens. It adapts to how hard the data is."""

    def __init__(self, k: int) -> None:
        self._least, self.most = max(_LEAST_BUDGET, 16 * k), max(_MOST_BUDGET, 64 * k)
        self.budget = float(2 * self._least)
        members, homes = np.zeros((0, CAPACITY), np.int32), np.zeros(0, np.int32)
        self.cells = Cells(arrays.empty_window(np.zeros(1, HEADER)), members, homes)
        self._header = self.cells.centres.header[0]

    def __len__(self) -> int:
        return int(self._header.slots_used)

    def fit(self, window: Window, index: FlatIndex) -> None:
        """Follow a window that has grown, widened or changed its frame."""
        centres, members, homes = self.cells
        if centres.points.shape[1] != window.points.shape[1]:
            centres = arrays.with_width(centres, window.points.shape[1])
        if len(homes) < index.size:
            homes = np.append(homes, np.full(2 * index.size - len(homes), -1, np.int32))
        self._frame, self.cells = index.frame, Cells(centres, members, homes)
        self._header.scale = index.frame.scale
        self._rebuild_index()

    def keep_columns(self, columns: Array) -> None:
        self.cells = self.cells._replace(centres=arrays.with_columns(self.cells.centres, columns))

    def follow(self, window: Window, probe: "Probe", placed: int, late_share: float) -> None:
        """File the point that `probe` looked up and `window` then admitted."""
        budget = self.budget * (1 + _ADAPTATION * (late_share - _LATE_SHARE))
        self.budget = min(max(budget, self._least), self.most)
        if is_first := not probe.candidates:
            self._header.slots_used, self.cells.centres.points[0] = 1, window.points[placed]
        home = 0 if is_first else probe.nearest_cell()
        dwindling = file_changes(window, self.cells, placed, home)
        if is_full := self._sizes[home] == CAPACITY:
            nearby = np.r_[0, 0, probe.nearby_cells()[1:]].astype(np.int64)
            split(window.points, self.cells, home, nearby)
        if dwindling >= 0 and not (is_full and dwindling == home):
            self._reload()
            probe.route_to(self.cells.centres.points[dwindling])
            dissolve(window.points, self.cells, dwindling, probe.nearby_cells())
        if is_first or is_full or dwindling >= 0:
            self._reload()

    def _reload(self) -> None:
        if len(self) < self.index.size < 2 * len(self) + 16:
            self.index.load(self.cells.centres.points[: len(self)])
        else:
            self._rebuild_index()

    def _rebuild_index(self) -> None:
        size, (centres, members, homes) = len(self) + len(self) // 32 + 8, self.cells
        if size > len(members):
            centres, members = (
                arrays.with_slots(centres, 2 * size),
                arrays.lengthened(members, 2 * size),
            )
        self.cells, self._sizes = Cells(centres, members, homes), centres.entries["copies"]
        self.index = FlatIndex(self._frame, manhattan=False)
        self.index.grow(size)
        self.index.load(centres.points[: len(self)])

    def to_state(self) -> dict[str, Any]:
        centres, members, _ = self.cells
        sizes = centres.entries["copies"][: len(self)].copy()
        return {
            "budget": float(self.budget),
            "centres": centres.points[: len(self)].copy(),
            "sizes": sizes,
            "members": members[: len(self)][np.arange(CAPACITY) < sizes[:, None]],
        }

    def salvaged_state(self, window: Window, refiles_newest: bool) -> dict[str, Any]:
        """As `to_state`, for cells that may be a step behind or ahead of `window`.

        An entry that they have no place for gets a cell of its own.
        """
        state, points, live = self.to_state(), window.points, arrays.live_slots(window)
        slots, homes = state["members"], np.repeat(np.arange(len(self)), state["sizes"])
        stays = np.isin(slots, live)
        stays[np.cumsum(state["sizes"])[state["sizes"] == CAPACITY] - 1] = False
        if refiles_newest:
            stays &= slots != arrays.held_samples(window)["slot"][-1]
        slots, sizes = slots[stays], np.bincount(homes[stays], minlength=len(self))
        centres, loose = state["centres"], np.setdiff1d(live, slots)
        if centres.shape[1] != points.shape[1]:
            members = np.split(slots, np.cumsum(sizes)[:-1])
            centres = np.array([(points[own] / max(len(own), 1)).sum(axis=0) for own in members])
        return state | {
            "centres": np.concatenate([centres, points[loose]]),
            "sizes": np.append(sizes, np.ones(len(loose), int)),
            "members": np.append(slots, loose),
        }

    def restore(self, window: Window, state: dict[str, Any]) -> None:
        points, budget = np.asarray(state["centres"], float), float(state["budget"])
        sizes, slots = np.asarray(state["sizes"], np.int32), np.asarray(state["members"], np.int32)
        if not (
            0 < budget < np.inf
            and sizes.ndim == 1
            and points.shape == (len(sizes), window.points.shape[1])
            and (np.abs(points) <= 2 * LARGEST).all()
            and ((sizes >= 0) & (sizes < CAPACITY)).all()
            and 0 < sizes.sum() == len(slots)
            and np.array_equal(np.sort(slots), arrays.live_slots(window))
        ):
            raise StateError("the saved index is inconsistent")
        centres = arrays.with_points(self.cells.centres, points)
        centres.entries["copies"] = sizes
        members = np.zeros((len(sizes), CAPACITY), np.int32)
        members[np.arange(CAPACITY) < sizes[:, None]] = slots
        homes = np.full(len(window.entries), -1, np.int32)
        homes[slots] = np.repeat(np.arange(len(sizes)), sizes)
        self.cells, self.budget = Cells(centres, members, homes), min(budget, self.most)


class Probe:
    """Screens the one point of `chunk` against the members of the cells nearest to it."""

    def __init__(self, inverted: InvertedFile, index: FlatIndex, width: int) -> None:
        self.inverted, self.candidates = inverted, 0
        screen = self._members = PartialScreen(index, min(inverted.most + CAPACITY, index.size))
        points, queries = np.zeros((1, width)), np.zeros(1, QUERY)
        self.chunk = Chunk(points, screen.rows, screen.slack, queries, slots=screen.slots)
        self.projected = screen.projected
        self._bind()

    def run(self, points: Array) -> None:
        """`points` must be the chunk's own."""
        self._list_candidates()
        self._members.run(points, self.candidates)

    def route_to(self, point: Array) -> None:
        """Only rank the cells."""
        self.chunk.points[0] = point
        self._list_candidates()

    def nearest_cell(self) -> int:
        return int(self._ranked[0])

    def nearby_cells(self) -> Array:
        cells: Array = self._ranked[: min(self.route.status[0].near, NEARBY)].astype(np.int64)
        return cells

    def _list_candidates(self) -> None:
        inverted = self.inverted
        if self._index is not inverted.index:
            self._bind()
        self._centres.run(self.chunk.points)
        arguments = inverted.cells, self.route, self._to_centres, self.chunk, int(inverted.budget)
        self.candidates = list_candidates(*arguments)

    def _bind(self) -> None:
        self._index = self.inverted.index
        screen = self._centres = Screen(self._index, 1)
        self._to_centres = Chunk(self.chunk.points, screen.rows, screen.slack, self.chunk.queries)
        self.route = Search.for_slots(self._index.size)
        self._ranked = self.route.found["slot"]
