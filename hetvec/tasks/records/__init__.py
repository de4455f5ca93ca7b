"""Graphs whose entities are joined only through records, such as visits, orders or papers."""
