"""What a value is, and what role a field has. Every source is read here, and so alike."""
