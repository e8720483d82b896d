"""A window with its index and working memory: how they grow, and how they are saved."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.index import sketch
from streamnovelty.index.flat import FlatIndex, Screen
from streamnovelty.index.frame import Frame
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors import arrays
from streamnovelty.neighbors.arrays import HEADER, QUERY, UNLIMITED, Chunk, Search
from streamnovelty.neighbors.inverted import InvertedFile, Probe
from streamnovelty.neighbors.repairs import Repairs
from streamnovelty.neighbors.state import lists_state, restore_lists, restored_window, window_state

_FIRST_SLOTS = 16
_BYTES_PER_SLOT = 120
_LARGE, _RESERVED_BYTES = 16384, 1 << 31
_FRAME_SAMPLE = 64
# A step may read this many neighbours, whatever k is.
_NEAREST_READ = 50
# Only matrix products need a close centre, and a new frame takes long in a large window.
_EXACT_LEEWAY, _APPROXIMATE_LEEWAY = 4, 4096


class Settings(NamedTuple):
    k: int
    keeps_lists: bool
    limit: int | None = None
    duration: float | None = None
    least: int = 0
    manhattan: bool = False
    index: str = "auto"  # type: ignore[assignment]


class Store:
    def __init__(self, settings: Settings, state: dict[str, Any] | None, approximate: bool) -> None:
        self.settings = settings
        header = np.zeros(1, HEADER)
        self.header = header[0]
        header["k"], header["least"] = settings.k, settings.least
        header["list_size"] = arrays.list_size_for(settings.k) if settings.keeps_lists else 0
        header["limit"] = settings.limit or UNLIMITED
        header["duration"] = settings.duration or np.inf
        header["manhattan"], header["approximate"] = settings.manhattan, approximate
        header["first_free"] = -1
        self._oldest, self._learnt = header["oldest"], header["learnt"]
        self.window = arrays.empty_window(header)
        self._inverted = InvertedFile(settings.k) if approximate else None
        self._repairs = Repairs()
        if state is not None:
            self.window = restored_window(self.window, state)
            if self._inverted is not None:
                restore_lists(self.window, state["lists"])
                self._inverted.restore(self.window, state["cells"])
        self.width: int = self.window.points.shape[1]
        self._index: FlatIndex | None = None
        self._unchecked = 0  # how many samples may be learnt before the next `_make_room`
        self._looked_up: bytes | None = None
        self._sketches: sketch.Sketches | None = None
        self._scored, self._scored_at = 0, -1  # queries in batches, while `learnt` had this value
        if len(self):
            self._fit_index(self.window.points[:0])

    def __len__(self) -> int:
        return int(self._learnt.item() - self._oldest.item())

    @property
    def nbytes(self) -> int:
        """An estimate from the contents alone, so that it is the same however they arrived."""
        header = self.header
        slots = min(int(header.limit), max(_FIRST_SLOTS, 3 * int(header.slots_used) // 2))
        links = min(int(header.list_size) * 3 // 2, slots)
        links = arrays.fixed_room(header) if header.approximate else links
        return slots * (12 * self.width + 16 * links + _BYTES_PER_SLOT) + 36 * len(self)

    @property
    def index(self) -> FlatIndex:
        assert self._index is not None, "an empty window has nothing to search"
        return self._index

    def to_state(self) -> dict[str, Any]:
        state = window_state(self.window)
        if self._inverted is not None:
            self._take_back_repairs()
            state.update(lists=lists_state(self.window), cells=self._inverted.to_state())
        return state

    def live_columns(self) -> Array:
        """Whether each column is other than 0 anywhere in the window."""
        return np.asarray(self.window.points[arrays.live_slots(self.window)].any(axis=0))

    def keep_columns(self, columns: Array) -> None:
        """Drop the other columns, which must be 0 throughout, so that no distance changes."""
        self.window = arrays.with_columns(self.window, columns)
        if self._inverted is not None:
            self._take_back_repairs()
            self._inverted.keep_columns(columns)
        self.width, self._index, self._unchecked = len(columns), None, 0
        self._fit_index(self.window.points[:0])

    def _take_back_repairs(self) -> None:
        self._looked_up = None
        self._repairs.take_back(self.window)

    def _make_room(self, coming: Array) -> None:
        """Grow whatever `coming` and the samples after it would outgrow."""
        window, limit, size = self.window, int(self.header.limit), len(self)
        ahead = max(len(coming), min(size // 2, 256), _FIRST_SLOTS - size)
        if self.header.slots_used == limit:  # Only the frame is left to check.
            ahead = max(ahead, 1024)
        slots, width = min(int(self.header.slots_used) + ahead, limit), coming.shape[1]
        if width > self.width:
            if len(window.entries) > 2 * slots:  # What was reserved may be too much at this width.
                window = arrays.with_slots(window, 2 * slots)
            window, self.width = arrays.with_width(window, width), width
        if min(size + ahead, limit) > len(window.samples):
            window = arrays.with_samples(window, min(size + ahead, limit))
        if slots > len(window.entries):
            window = arrays.with_slots(window, min(max(slots, self._next_capacity()), limit))
        self.window, self._unchecked = window, ahead
        self._fit_index(coming, slots)

    def _next_capacity(self) -> int:
        """Untouched pages cost nothing, so a large window is spared the pauses of copying."""
        capacity, limit = len(self.window.entries), self.settings.limit
        if capacity < (_LARGE // 4 if limit else _LARGE):
            return 2 * capacity
        reserved = _RESERVED_BYTES // (8 * self.width + 24 * int(self.header.list_size) + 100)
        return limit if limit and limit <= 4 * reserved else max(2 * capacity, reserved)

    def _fit_index(self, coming: Array, slots: int = 0) -> None:
        window, header, index = self.window, self.header, self._index
        recent = np.arange(max(header.oldest, header.learnt - _FRAME_SAMPLE), header.learnt)
        recent = window.samples["slot"][recent & (len(window.samples) - 1)]
        frame = Frame.around(np.concatenate([window.points[recent], coming[:_FRAME_SAMPLE]]))
        leeway = _EXACT_LEEWAY if self._inverted is None else _APPROXIMATE_LEEWAY
        slots = max(slots, int(header.slots_used))
        if (
            not index
            or len(index.frame.centre) != self.width
            or not index.frame.suits(frame, leeway)
        ):
            self._index = index = FlatIndex(frame, self.settings.manhattan, self._inverted is None)
            index.grow(slots)
            index.load(window.points[: header.slots_used])
            header.scale, self._sketches = frame.scale, None
        elif slots > index.size:
            index.grow(slots)
        else:
            return
        self._bind_single()

    def _screens_for_scoring(self, queries: int) -> Callable[[int], Screen]:
        """What makes a screen of a given length, for `queries` that the window will not learn."""
        index, rows, learnt = self.index, int(self.header.slots_used), int(self.header.learnt)
        if self._scored_at != learnt:
            self._scored_at, self._scored, self._sketches = learnt, 0, None
        self._scored += queries
        if not (
            sketch.NARROWEST <= self.width <= sketch.WIDEST
            and rows >= sketch.FEWEST_ROWS
            and self._scored >= sketch.QUERIES_TO_PAY
            and not (index.manhattan or self.header.approximate)
        ):
            return lambda length: Screen(index, length)
        sketches = self._sketches = self._sketches or sketch.Sketches(index, rows)
        nearest = max(self.settings.k, _NEAREST_READ) + 2
        return lambda length: sketch.SketchScreen(index, length, sketches, nearest)

    def _one_row(self, width: int) -> tuple[Screen | Probe, Chunk]:
        """A chunk for one query at a time, and what screens it."""
        if self._inverted is not None:
            probe = Probe(self._inverted, self.index, width)
            return probe, probe.chunk
        screen, queries = Screen(self.index, 1), np.zeros(1, QUERY)
        return screen, Chunk(np.zeros((1, width)), screen.rows, screen.slack, queries)

    def _bind_single(self) -> None:
        """Set up the single query, with memory views that Python reads and writes cheaply."""
        if self._inverted is not None:
            self._inverted.fit(self.window, self.index)
        self.search = Search.for_slots(self.index.size)
        self._screen, self._single = self._one_row(self.width)
        self._for_refills: tuple[Screen | Probe, Chunk] | None = None
        queries, status = self._single.queries, self.search.status
        self._projected, self._bytes = self._screen.projected[0], self._single.points.data.cast("B")
        self._clock: Any = queries["clock"].data
        self._label, self._placed = queries["label"].data, queries["placed"].data
        self._current, self._prepared = status["current"].data, status["prepared"].data
        self._wanted, self._looked_up = status["wanted"].data, None
