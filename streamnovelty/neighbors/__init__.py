"""The window and its neighbour lists, kept current under insert and evict."""
