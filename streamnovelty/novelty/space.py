"""A scale, and the window expressed in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamnovelty.errors import StateError
from streamnovelty.features.scale import AXIS, CATEGORY, LEVEL, Scale
from streamnovelty.kernels.compile import Array
from streamnovelty.kernels.tables import from_columns, to_columns
from streamnovelty.neighbors.engine import Engine, Settings
from streamnovelty.novelty.records import Records


@dataclass(slots=True)
class Space:
    """The engine's sample 0 is record `offset`."""

    scale: Scale
    engine: Engine
    offset: int

    @property
    def first(self) -> int:
        return self.offset + int(self.engine.window.header["oldest"].item())

    @property
    def stop(self) -> int:
        return self.offset + int(self.engine.window.header["learnt"].item())

    def catch_up(self, records: Records, most: int) -> None:
        rows, notes = records.take(np.arange(self.stop, min(self.stop + most, records.count)))
        self.engine.learn_many(self.scale.apply(rows), notes["label"], notes["clock"])

    def keep_columns(self, kept: Array) -> None:
        """Read raw rows that have only the `kept` columns, among which are all that are usual."""
        scale = self.scale
        for table in (scale.axes, scale.categories):
            table["source"] = np.searchsorted(kept, table["source"])
        self.scale = scale._replace(usual=scale.usual[kept[kept < len(scale.usual)]])

    def to_state(self) -> dict[str, Any]:
        scale = self.scale._asdict()
        scale |= {name: to_columns(scale[name]) for name in ("axes", "categories", "levels")}
        return {"scale": scale, "window": self.engine.to_state(), "offset": self.offset}

    @classmethod
    def from_state(cls, state: dict[str, Any], settings: Settings, raw_width: int) -> "Space":
        saved = state["scale"]
        scale = Scale(
            np.array(saved["usual"], bool).ravel(),
            float(saved["surprise"]),
            from_columns(saved["axes"], AXIS),
            from_columns(saved["categories"], CATEGORY),
            from_columns(saved["levels"], LEVEL),
            np.array(saved["donors"], float, order="C"),
        )
        engine = Engine(settings, state["window"])
        if not (_is_sound(scale, raw_width) and len(engine) and engine.width == scale.width):
            raise StateError("the saved scale is inconsistent")
        return cls(scale, engine, int(state["offset"]))


def _is_sound(scale: Scale, raw_width: int) -> bool:
    """Kernels do not check their indices."""
    sources = np.append(scale.axes["source"], scale.categories["source"])
    width = 1 + len(scale.axes)
    for category in scale.categories:
        axes = scale.levels["axis"][category.levels : category.levels_stop]
        if not (
            category.first == width < category.stop
            and 0 <= category.levels <= category.levels_stop <= len(scale.levels)
            and ((axes >= 0) & (axes < category.stop - width)).all()
        ):
            return False
        width = category.stop
    return bool(
        scale.donors.shape[1:] == (width,)
        and np.isfinite(np.append(scale.donors, scale.surprise)).all()
        and ((sources >= 0) & (sources < raw_width)).all()
    )
