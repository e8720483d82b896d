"""The engine under every detector: it feeds chunks of queries through FAISS and a compiled step."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.index.flat import Screen, usable_cores
from streamnovelty.kernels.compile import Array
from streamnovelty.neighbors import arrays
from streamnovelty.neighbors.arrays import QUERY, UNLIMITED, UNPLACED, Chunk, Search
from streamnovelty.neighbors.inverted import Probe
from streamnovelty.neighbors.lists import refill
from streamnovelty.neighbors.repairs import survey
from streamnovelty.neighbors.state import lists_state, window_state
from streamnovelty.neighbors.store import Settings, Store
from streamnovelty.neighbors.update import learn_chunk

__all__ = ["MOST_EXACT", "Engine", "Settings", "Step"]

# step(window, search, chunk, start, *arguments) works through the chunk from row `start`, and
# returns the row where it stopped: the end, or one that needs the lists in `search.wanted`.
Step = Callable[..., int]
Arguments = Callable[[slice], tuple[Any, ...]]

# Past so many distinct samples an approximate successor is filled, this many with each one learnt.
MOST_EXACT = {"exact": UNLIMITED, "auto": 100_000, "approximate": 10_000}
_HANDED_OVER_AT_ONCE = 16

_ROWS_WORTH_A_CHUNK = 8
_SCREEN_CELLS = 1 << 22
_CELLS_WORTH_THREADS = 1 << 22


class Engine(Store):
    def __init__(
        self, settings: Settings, state: dict[str, Any] | None = None, approximate: bool = False
    ) -> None:
        super().__init__(settings, state, approximate or (state is not None and "cells" in state))
        self._late_share = 0.0
        self._row_by_row = False
        self._is_filing = False  # the cells may not have followed the newest sample yet
        self._successor: Engine | None = None
        if state is not None and "successor" in state:
            successor = self._successor = Engine(settings, state["successor"], approximate=True)
            is_behind = successor.header.learnt < self.header.learnt
            if not (is_behind and successor.width == self.width and self._inverted is None):
                raise StateError("the saved window and its index do not fit together")

    @property
    def nbytes(self) -> int:
        return super().nbytes + (self._successor.nbytes if self._successor else 0)

    def salvaged(self) -> "Engine":
        """A whole engine with the same samples, wherever a call to this one was cut short.

        Only kernels change the samples and the lists, and they cannot be interrupted. A successor
        starts again.
        """
        state = window_state(self.window)
        if self._inverted is not None:
            if not self._is_filing:
                self._take_back_repairs()
            cells = self._inverted.salvaged_state(self.window, self._is_filing)
            state.update(lists=lists_state(self.window), cells=cells)
        return Engine(self.settings, state)

    def to_state(self) -> dict[str, Any]:
        successor = {"successor": self._successor.to_state()} if self._successor else {}
        return super().to_state() | successor

    def live_columns(self) -> Array:
        used = super().live_columns()
        return used | self._successor.live_columns() if self._successor else used

    def keep_columns(self, columns: Array) -> None:
        super().keep_columns(columns)
        if self._successor:
            self._successor.keep_columns(columns)

    def score_one(self, point: bytes, step: Step, *arguments: Any) -> None:
        """Run `step` on one packed point of the window's width, and keep its look-up."""
        if point != self._looked_up:
            self._bytes[:] = self._looked_up = point
            self._current[0], self._prepared[0] = False, 0
            self._screen.run(self._single.points)
            if self._inverted is not None:
                self._survey(point)
        while not step(self.window, self.search, self._single, 0, *arguments):
            self.refill_wanted()

    def forget_query(self) -> None:
        """The next `score_one` must start afresh, even on the same point."""
        self._looked_up = None

    def learn_one(
        self, point: bytes, label: int, clock: float, step: Step, *arguments: Any
    ) -> None:
        """As `score_one`, for a step that admits the point."""
        if self._unchecked < 1 or len(point) != 8 * self.width:
            self._make_room(np.frombuffer(point)[None])
        self._unchecked -= 1
        if self._row_by_row and not self._repairs.are_all_for(point):
            self._take_back_repairs()
        self._clock[0], self._label[0] = clock, label
        self._is_filing = True
        self.score_one(point, step, *arguments)
        self._looked_up = None
        if (slot := self._placed[0]) >= 0:
            self.index.store(slot, self._projected)
        if self._inverted is not None:
            self._repairs.keep()
            self._inverted.follow(self.window, self._probe, slot, self._late_share)
        elif self._row_by_row:
            self._hand_over()
        self._is_filing = False

    def learn_many(self, points: Array, labels: Array, clocks: Array) -> None:
        self.replay(points, labels, clocks, learn_chunk, lambda _: (self.settings.k,))

    def replay(
        self, points: Array, labels: Array, clocks: Array, step: Step, arguments: Arguments
    ) -> None:
        """Run a step that admits `points`. `arguments` gives its own for a slice of them."""
        screen, done, self._looked_up = None, 0, None
        while done < len(points):
            rows = slice(done, min(done + self._chunk_length(96 + self.width // 4), len(points)))
            block, done = points[rows], rows.stop
            if self._unchecked < len(block) or block.shape[1] != self.width:
                self._make_room(block)
                screen = None
            if self._row_by_row:
                for i in range(rows.start, rows.stop):
                    own = arguments(slice(i, i + 1))
                    self.learn_one(points[i].tobytes(), labels[i], clocks[i], step, *own)
                continue
            self._unchecked -= len(block)
            if screen is None or len(screen.rows) < len(block):
                screen = Screen(self.index, len(block), usable_cores())
            chunk = _screened(screen, block)
            chunk.queries["label"], chunk.queries["clock"] = labels[rows], clocks[rows]
            self._finish(chunk, screen.projected, self.search, step, arguments(rows))

    def score_many(
        self,
        points: Array,
        step: Step,
        arguments: Arguments,
        settle_all: Callable[[], object] | None = None,
        in_order: bool = False,
    ) -> None:
        """Run a step that admits nothing, on all cores if that pays and order does not matter.

        After `settle_all` the step must only read the window, so that threads can share it.
        """

        def starts(first: int, stride: int) -> Iterator[int]:
            return takewhile(lambda _: not is_abandoned, range(first, len(points), stride))

        def screen_chunks(search: Search, first: int, stride: int) -> None:
            screen = new_screen(min(length, len(points)))
            for start in starts(first * length, stride * length):
                rows = slice(start, start + length)
                chunk = _screened(screen, points[rows])._replace(may_learn=False)
                self._finish(chunk, None, search, step, arguments(rows))

        def probe_rows(search: Search, first: int, stride: int) -> None:
            probe, chunk = self._one_row(points.shape[1])
            for i in starts(first, stride):
                chunk.points[0] = points[i]
                probe.run(chunk.points)
                self._finish(chunk, None, search, step, arguments(slice(i, i + 1)))

        new_screen, is_abandoned = self._screens_for_scoring(len(points)), False
        work = screen_chunks if self._inverted is None else probe_rows
        length = self._chunk_length(64 + self.width)
        cores = 1 if in_order else min(usable_cores(), len(points) // length)
        worthwhile = len(points) * self.index.size >= _CELLS_WORTH_THREADS
        if cores < 2 or not worthwhile or (settle_all and len(points) * 16 < len(self)):
            return work(self.search, 0, 1)
        if settle_all:
            settle_all()
        searches = [Search.for_slots(self.index.size) for _ in range(cores)]
        with ThreadPoolExecutor(cores) as pool:  # A pool that outlived the call would break forks.
            try:
                list(pool.map(work, searches, range(cores), [cores] * cores))
            finally:  # Or Ctrl-C would wait for the whole batch.
                is_abandoned = True
        return None

    def refill_wanted(self, cause: bytes | None = None) -> None:
        """Search anew for the entries whose lists have run short."""
        wanted = self.search.wanted[: self._wanted[0]].copy()
        self._wanted[0], self._current[0], self._prepared[0] = 0, False, 0
        if self._inverted is not None:
            self._repairs.note(self.window, wanted, cause)
        if self._inverted is not None or len(wanted) < _ROWS_WORTH_A_CHUNK:
            one_row, chunk = self._for_refills = self._for_refills or self._one_row(self.width)
            for i, slot in enumerate(wanted.tolist()):
                chunk.points[0] = self.window.points[slot]
                one_row.run(chunk.points)
                self._refill(chunk, wanted[i : i + 1])
            return
        length = min(self._chunk_length(64), len(wanted))
        screen = Screen(self.index, length)
        for start in range(0, len(wanted), length):
            slots = wanted[start : start + length]
            self._refill(_screened(screen, self.window.points[slots]), slots)

    def _refill(self, chunk: Chunk, slots: Array) -> None:
        while needed := refill(self.window, self.search, chunk, slots):
            self.window = arrays.with_spare_links(self.window, needed + len(self.window.links) // 2)

    @property
    def _probe(self) -> Probe:
        assert isinstance(self._screen, Probe), "only an approximate window has cells"
        return self._screen

    def _survey(self, point: bytes) -> None:
        probe, inverted = self._probe, self._probe.inverted
        arguments = self._single, inverted.cells, probe.route, int(inverted.budget)
        while (late_share := survey(self.window, self.search, *arguments)) < 0:
            self.refill_wanted(point)
        self._late_share = late_share

    def _finish(
        self,
        chunk: Chunk,
        projected: Array | None,
        search: Search,
        step: Step,
        arguments: tuple[Any, ...],
    ) -> None:
        """Run `step` to the end of `chunk`. One that admits needs the `projected` points stored."""
        self._looked_up = None
        search.status["current"], search.status["prepared"] = False, 0
        start = 0
        while start < len(chunk.points):
            stop = step(self.window, search, chunk, start, *arguments)
            if projected is not None:
                self.index.store_many(
                    chunk.queries["placed"][start:stop].copy(), projected[start:stop]
                )
            if stop < len(chunk.points):
                self.refill_wanted()
            start = stop

    def _chunk_length(self, best: int) -> int:
        return max(8, min(best, 256, _SCREEN_CELLS // max(len(self), 1)))

    def _make_room(self, coming: Array) -> None:
        super()._make_room(coming)
        may_outgrow = self.index.size > MOST_EXACT[self.settings.index]
        self._row_by_row = may_outgrow or self._inverted is not None

    def _hand_over(self) -> None:
        """Fill an approximate successor, oldest sample first, and become it when that is done."""
        header, successor = self.header, self._successor
        if header.slots_used <= MOST_EXACT[self.settings.index]:
            return
        if successor is None or successor.header.learnt < header.oldest:
            successor = self._successor = Engine(self.settings, approximate=True)
            successor.header.oldest = successor.header.learnt = header.oldest
        first = successor.header.learnt
        numbers = np.arange(first, min(first + _HANDED_OVER_AT_ONCE, header.learnt))
        samples = self.window.samples[numbers & (len(self.window.samples) - 1)]
        successor.learn_many(
            self.window.points[samples["slot"]], samples["label"], samples["clock"]
        )
        if successor.header.learnt == header.learnt:
            self.__dict__ = successor.__dict__


def _screened(screen: Screen, points: Array) -> Chunk:
    screen.run(points)
    queries = np.zeros(len(points), QUERY)
    queries["placed"] = UNPLACED
    return Chunk(points, screen.rows, screen.slack, queries)
