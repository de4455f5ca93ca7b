"""Grale: a graph learned from features and known classes."""
