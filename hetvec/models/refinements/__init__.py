"""Shallow methods that refine skip-gram or suit one kind of graph, and HNE."""
