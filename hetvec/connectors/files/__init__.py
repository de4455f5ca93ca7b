"""Graphs from files, and results to files."""

from hetvec.connectors.files.opening import open_graph
from hetvec.connectors.files.output import check_output, csv_bytes, write_table

__all__ = ["check_output", "csv_bytes", "open_graph", "write_table"]
