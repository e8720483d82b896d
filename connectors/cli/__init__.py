"""The `streamnovelty` command."""
