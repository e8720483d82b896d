"""Opening a saved detector of any kind."""

import os
from typing import Any

from streamnovelty import storage
from streamnovelty.detectors.local_knfst import LocalKNFST
from streamnovelty.detectors.lof import LOF
from streamnovelty.detectors.novelty import NoveltyDetector
from streamnovelty.errors import StateError


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file written by a detector's `save`. Loading runs no code from the file."""
    state = storage.read(path)
    for kind in (NoveltyDetector, LOF, LocalKNFST):
        if isinstance(state, dict) and state.get("detector") == kind._saved_as():
            return kind.from_state(state)
    raise StateError(f"{path} is a streamnovelty file, but not a saved model")
