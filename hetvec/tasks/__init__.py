"""Splits, metrics and baselines: how a method is judged."""
