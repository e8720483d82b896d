"""A streaming novelty monitor: exact LOF and local KNFST on FAISS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamnovelty.detectors.local_knfst import LocalKNFST
    from streamnovelty.detectors.lof import LOF
    from streamnovelty.detectors.novelty import NoveltyDetector
    from streamnovelty.detectors.saved import load
    from streamnovelty.schema.values import Category
    from streamnovelty.scores.models import KNFST, GPVariance

__all__ = ["KNFST", "LOF", "Category", "GPVariance", "LocalKNFST", "NoveltyDetector", "load"]

# Imported on first use, so that `--help` does not wait for numba and FAISS.
_HOMES = {
    "Category": "schema.values",
    "GPVariance": "scores.models",
    "KNFST": "scores.models",
    "LOF": "detectors.lof",
    "LocalKNFST": "detectors.local_knfst",
    "NoveltyDetector": "detectors.novelty",
    "load": "detectors.saved",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
