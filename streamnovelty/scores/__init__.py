"""The published formulas: LOF, the local models and their kernel functions."""
