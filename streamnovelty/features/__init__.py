"""From raw records to scaled vectors."""
