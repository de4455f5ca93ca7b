"""Embedders made of sparse products and truncated factorisations, and their engine."""
