"""Everything that touches the outside. It imports the library, never the reverse."""
