"""The loop from a source to sinks and hooks, with per-key models and checkpoints."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamnovelty.monitor.loop import Monitor

__all__ = ["Monitor"]


def __getattr__(name: str) -> Any:
    # Connectors import the ports alone, and should not wait for the compiled engine.
    if name == "Monitor":
        from streamnovelty.monitor.loop import Monitor

        return Monitor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
