"""The engine under every detector: it feeds chunks of queries through FAISS and a compiled step."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from streamnovelty.index.flat import FlatIndex, Screen, usable_cores
from streamnovelty.index.frame import Frame
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors import arrays
from streamnovelty.neighbors.arrays import HEADER, QUERY, UNLIMITED, Chunk, Search
from streamnovelty.neighbors.lists import refill
from streamnovelty.neighbors.state import restored_window, window_state
from streamnovelty.neighbors.update import learn_chunk

# step(window, search, chunk, start, *arguments) works through the chunk from row `start`, and
# returns the row where it stopped: the end, or one that needs the lists in `search.wanted`.
Step = Callable[..., int]

_FIRST_SLOTS = 16
_BYTES_PER_SLOT = 110
_FRAME_SAMPLE = 64
_SCREEN_CELLS = 1 << 22
_CELLS_WORTH_THREADS = 1 << 22


class Settings(NamedTuple):
    k: int
    keeps_lists: bool
    limit: int | None = None
    duration: float | None = None
    least: int = 0
    manhattan: bool = False
    index: str = "auto"


class Engine:
    def __init__(self, settings: Settings, state: dict[str, Any] | None = None) -> None:
        self.settings = settings
        header = np.zeros(1, HEADER)
        self.header = header[0]
        header["k"], header["least"] = settings.k, settings.least
        header["list_size"] = arrays.list_size_for(settings.k) if settings.keeps_lists else 0
        header["limit"], header["duration"] = (
            settings.limit or UNLIMITED,
            settings.duration or np.inf,
        )
        header["manhattan"], header["first_free"] = settings.manhattan, -1
        self.window = arrays.empty_window(header)
        if state is not None:
            self.window = restored_window(self.window, state)
        self.width = self.window.points.shape[1]
        self._index: FlatIndex | None = None
        self._unchecked = 0  # how many samples may be learnt before the next `_make_room`
        self._looked_up: bytes | None = None
        if len(self):
            self._fit_index(self.window.points[:0])

    def __len__(self) -> int:
        return int(self.header.learnt - self.header.oldest)

    @property
    def nbytes(self) -> int:
        """An estimate from the contents alone, so that it is the same however they arrived."""
        slots = min(int(self.header.limit), max(_FIRST_SLOTS, int(self.header.slots_used) * 3 // 2))
        links = min(int(self.header.list_size) * 3 // 2, slots)
        return slots * (12 * self.width + 16 * links + _BYTES_PER_SLOT) + 36 * len(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.settings, self.to_state())

    def to_state(self) -> dict[str, Any]:
        return window_state(self.window)

    def score_one(self, point: bytes, step: Step, *arguments: Any) -> None:
        """Run `step` on one packed point of the window's width, and keep its look-up."""
        self._prepare_single(point)
        while not step(self.window, self.search, self._single, 0, *arguments):
            self.refill_wanted()

    def learn_one(
        self, point: bytes, label: int, clock: float, step: Step, *arguments: Any
    ) -> None:
        """As `score_one`, for a step that admits the point."""
        if self._unchecked < 1 or len(point) != 8 * self.width:
            self._make_room(np.frombuffer(point)[None])
        self._unchecked -= 1
        self._single_clock[0], self._single_label[0] = clock, label
        self.score_one(point, step, *arguments)
        self._looked_up = None
        if (slot := self._single_placed[0]) >= 0:
            self.index.store(slot, self._single_projected)

    def learn_many(self, points: Array, labels: Array, clocks: Array) -> None:
        self.replay(points, labels, clocks, learn_chunk, lambda _: (self.settings.k,))

    def replay(
        self,
        points: Array,
        labels: Array,
        clocks: Array,
        step: Step,
        arguments: Callable[[slice], tuple[Any, ...]],
    ) -> None:
        """Run a step that admits `points`. `arguments` gives its own for a slice of them."""
        screen, done = None, 0
        while done < len(points):
            rows = slice(done, min(done + self._chunk_length(32 + self.width // 4), len(points)))
            block = points[rows]
            if self._unchecked < len(block) or block.shape[1] != self.width:
                self._make_room(block)
                screen = None
            self._unchecked -= len(block)
            if screen is None or len(screen.rows) < len(block):
                screen = Screen(self.index, len(block))
            chunk = _screened(screen, block)
            chunk.queries["label"], chunk.queries["clock"] = labels[rows], clocks[rows]
            self._finish(chunk, screen, self.search, step, arguments(rows))
            done += len(block)

    def score_many(
        self,
        points: Array,
        step: Step,
        arguments: Callable[[slice], tuple[Any, ...]],
        settle_all: Callable[[], object] | None = None,
    ) -> None:
        """Run a step that admits nothing, on all cores if that pays.

        After `settle_all` the step must only read the window, so that threads can share it.
        """

        def work(search: Search, first: int, stride: int) -> None:
            screen = Screen(self.index, min(length, len(points)))
            for start in range(first * length, len(points), stride * length):
                rows = slice(start, start + length)
                self._finish(_screened(screen, points[rows]), screen, search, step, arguments(rows))

        length = self._chunk_length(64 + self.width)
        cores = min(usable_cores(), len(points) // length)
        worthwhile = len(points) * self.index.size >= _CELLS_WORTH_THREADS
        if cores < 2 or not worthwhile or (settle_all and len(points) * 16 < len(self)):
            return work(self.search, 0, 1)
        if settle_all:
            settle_all()
        searches = [Search.for_slots(self.index.size) for _ in range(cores)]
        with ThreadPoolExecutor(cores) as pool:  # A pool that outlived the call would break forks.
            list(pool.map(work, searches, range(cores), [cores] * cores))
        return None

    def refill_wanted(self) -> None:
        """Search anew for the entries whose lists have run short."""
        status = self.search.status[0]
        wanted = self.search.wanted[: status.wanted].copy()
        status.wanted, status.current = 0, False
        length = min(self._chunk_length(64), len(wanted))
        screen = Screen(self.index, length)
        for start in range(0, len(wanted), length):
            slots = wanted[start : start + length]
            chunk = _screened(screen, self.window.points[slots])
            while needed := refill(self.window, self.search, chunk, slots):
                spare = needed + len(self.window.links) // 2
                self.window = arrays.with_spare_links(self.window, spare)

    def live_columns(self) -> Array:
        """Whether each column is other than 0 anywhere in the window."""
        used: Array = self.window.points[self.window.entries["copies"] > 0].any(axis=0)
        return used

    def keep_columns(self, columns: Array) -> None:
        """Drop the other columns, which must be 0 throughout, so that no distance changes."""
        self.window = self.window._replace(points=self.window.points.take(columns, axis=1))
        self.width, self._index, self._unchecked = len(columns), None, 0
        self._fit_index(self.window.points[:0])

    @property
    def index(self) -> FlatIndex:
        assert self._index is not None, "an empty window has nothing to search"
        return self._index

    def _finish(
        self, chunk: Chunk, screen: Screen, search: Search, step: Step, arguments: tuple[Any, ...]
    ) -> None:
        self._looked_up = None
        search.status[0].current = False
        start = 0
        while start < len(chunk.points):
            stop = step(self.window, search, chunk, start, *arguments)
            self.index.store_many(chunk.queries["placed"][start:stop], screen.projected[start:stop])
            if stop < len(chunk.points):
                self.refill_wanted()
            start = stop

    def _prepare_single(self, point: bytes) -> None:
        if point != self._looked_up:
            self._single_bytes[:] = self._looked_up = point
            self._single_current[0] = False
            self._single_screen.run(self._single.points)

    def _chunk_length(self, best: int) -> int:
        return max(8, min(best, 256, _SCREEN_CELLS // max(len(self), 1)))

    def _make_room(self, coming: Array) -> None:
        """Grow whatever `coming` and the samples after it would outgrow."""
        window, limit, size = self.window, int(self.header.limit), len(self)
        ahead = max(len(coming), min(size // 2, 256), _FIRST_SLOTS - size)
        if coming.shape[1] > self.width:
            window, self.width = arrays.with_width(window, coming.shape[1]), coming.shape[1]
        if min(size + ahead, limit) > len(window.samples):
            window = arrays.with_samples(window, min(size + ahead, limit))
        slots = min(int(self.header.slots_used) + ahead, limit)
        if slots > len(window.entries):
            # Untouched pages cost nothing, so a large window of known size is spared most copies.
            factor = 32 if self.settings.limit and len(window.entries) >= 4096 else 2
            window = arrays.with_slots(window, min(max(slots, factor * len(window.entries)), limit))
        self.window, self._unchecked = window, ahead
        self._fit_index(coming, slots)

    def _fit_index(self, coming: Array, slots: int = 0) -> None:
        window, header, index = self.window, self.header, self._index
        recent = np.arange(max(header.oldest, header.learnt - _FRAME_SAMPLE), header.learnt)
        recent = window.samples["slot"][recent & (len(window.samples) - 1)]
        frame = Frame.around(np.concatenate([window.points[recent], coming[:_FRAME_SAMPLE]]))
        slots = max(slots, int(header.slots_used))
        if index is None or len(index.frame.centre) != self.width or not index.frame.suits(frame):
            self._index = index = FlatIndex(frame, self.settings.manhattan)
            index.grow(slots)
            index.load(window.points[: header.slots_used])
            header.scale = frame.scale
        elif slots > index.size:
            index.grow(slots)
        else:
            return
        self._bind_single()

    def _bind_single(self) -> None:
        """Set up the one-row chunk, with memory views that Python reads and writes cheaply."""
        self.search = Search.for_slots(self.index.size)
        self._single_screen = screen = Screen(self.index, 1)
        queries = np.zeros(1, QUERY)
        self._single = Chunk(np.zeros((1, self.width)), screen.rows, screen.slack, queries)
        self._single_bytes = self._single.points.data.cast("B")
        self._single_projected = screen.projected[0]
        self._single_current = self.search.status["current"].data
        self._single_clock, self._single_label = queries["clock"].data, queries["label"].data
        self._single_placed = queries["placed"].data
        self._looked_up = None


def _screened(screen: Screen, points: Array) -> Chunk:
    screen.run(points)
    queries = np.zeros(len(points), QUERY)
    queries["placed"] = -1
    return Chunk(points, screen.rows, screen.slack, queries)
