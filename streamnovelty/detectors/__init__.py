"""The River classes and the scikit-learn adapters, all over one engine."""
