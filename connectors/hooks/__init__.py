"""Alert receivers."""
